import { h } from "../dom.js";
import { icon } from "./icons.js";

/** `kind` is "primary", "plain" or "danger". */
export function button(label, action, kind = "") {
  return h(`button.button.${kind}`, { type: "button", onclick: oneAtATime(action) }, label);
}

export function iconButton(name, label, action, attributes = {}) {
  const named = { type: "button", "aria-label": label, title: label };
  return h("button.tool", { ...named, onclick: action, ...attributes }, icon(name));
}

export function backLink(href, label) {
  return h("a.tool", { href, "aria-label": label, title: label }, icon("back"));
}

/** A double click must not start two chats. Disabling the button would drop the focus. */
function oneAtATime(action) {
  return async (event) => {
    const pressed = event.currentTarget;
    if (pressed.ariaDisabled) return;
    pressed.ariaDisabled = "true";
    try {
      await action(event);
    } finally {
      pressed.ariaDisabled = null;
    }
  };
}
