import { h, uniqueId } from "../dom.js";
import { t } from "../i18n.js";
import { button, iconButton } from "./buttons.js";

export function openDialog(title, ...content) {
  const id = uniqueId();
  const dialog = h(
    "dialog.stack",
    { "aria-labelledby": id, onclose: () => dialog.remove() },
    h("div.spread", h("h2", { id }, title), iconButton("close", t("Close"), () => dialog.close())),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to whether the player agreed. */
export function ask(title, text, agreement) {
  const answers = h(
    "div.row",
    button(agreement, () => dialog.close("yes"), "primary"),
    button(t("Cancel"), () => dialog.close()),
  );
  const dialog = openDialog(title, h("p", text), answers);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}
