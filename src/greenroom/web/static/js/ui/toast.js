import { h } from "../dom.js";
import { t } from "../i18n.js";
import { button, iconButton } from "./buttons.js";

const SHOWN_FOR = 8000;

/** Errors stay until dismissed; others wait while the pointer or the focus is on them. */
export function toast(text, { bad = false, action, closed } = {}) {
  const shelf = document.getElementById("toasts");
  const close = () => {
    clearInterval(timer);
    node.remove();
  };
  const dismiss = () => {
    close();
    return closed?.();
  };
  const act = () => {
    close();
    return action.run();
  };
  const node = h(
    bad ? "div.toast.bad" : "div.toast",
    h("p", text),
    action && button(action.label, act, "plain"),
    iconButton("close", t("Dismiss"), dismiss),
  );
  const timer = setInterval(() => bad || node.matches(":hover, :focus-within") || dismiss(), SHOWN_FOR);
  for (const old of shelf.querySelectorAll(".bad")) if (old.textContent === text) old.remove();
  shelf.append(node);
  return close;
}
