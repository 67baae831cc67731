// One labelled control. A spec has `label`, and may have `type`, `hint`, `options`, `placeholder`.

import { fill, h, uniqueId } from "../dom.js";
import { t } from "../i18n.js";
import { button, iconButton } from "./buttons.js";
import { icon } from "./icons.js";

const split = (text, separator) => text.split(separator).map((part) => part.trim()).filter(Boolean);

/** By type: the element, the value as text, and the text as a value. */
const TYPED = {
  text: ["input", String, String],
  password: ["input", String, String],
  area: ["textarea", String, String],
  number: ["input", String, (text) => (text === "" ? null : Number(text))],
  commas: ["input", (list) => list.join(", "), (text) => split(text, /[,，、]/)],
  lines: ["textarea", (list) => list.join("\n"), (text) => split(text, "\n")],
  pairs: [
    "textarea",
    (pairs) => Object.entries(pairs).map((pair) => pair.join(" = ")).join("\n"),
    (text) => Object.fromEntries(split(text, "\n").map((line) => [...split(line, /=(.*)/), ""])),
  ],
};

export function field(spec, value, changed) {
  const type = spec.type ?? (spec.options ? "select" : "text");
  const id = uniqueId();
  const hint = spec.hint && h("p.quiet", { id: `${id}-hint` }, spec.hint);
  const named = { id, "aria-describedby": hint ? hint.id : null, disabled: spec.disabled };
  if (type === "check") return h("div.field", checkbox(spec.label, value, changed, named), hint);
  if (type === "several" || type === "areas") {
    const group = type === "several" ? several : areas;
    return h("fieldset.field", h("legend", spec.label), group(spec, value ?? [], changed), hint);
  }
  const control = type === "select" ? select : typed;
  const label = h("label", { for: id }, spec.label);
  return h(`div.field.${type}`, label, control(spec, value, changed, named, type), hint);
}

function typed({ placeholder, list }, value, changed, named, type) {
  const [tag, asText, asValue] = TYPED[type];
  const kind = { number: { type, step: "any" }, password: { type, autocomplete: "new-password" } }[type];
  const oninput = (event) => changed(asValue(event.target.value));
  return h(tag, { ...named, ...kind, placeholder, list, value: value == null ? "" : asText(value), oninput });
}

/** `options` are `[value, label]`, with values of any type. */
function select({ options }, value, changed, named) {
  const listed = options.map(([own, label]) => h("option", { selected: own === (value ?? null) }, label));
  const onchange = (event) => changed(options[event.target.selectedIndex][0]);
  return h("select", { ...named, onchange }, listed);
}

function checkbox(label, checked, changed, named = {}) {
  const onchange = (event) => changed(event.target.checked);
  return h("label.check", h("input", { ...named, type: "checkbox", checked: Boolean(checked), onchange }), label);
}

function several({ options }, value, changed) {
  const chosen = new Set(value);
  const toggle = (own) => (on) => {
    chosen[on ? "add" : "delete"](own);
    changed([...chosen]);
  };
  return h("div.several", options.map(([own, label]) => checkbox(label, chosen.has(own), toggle(own))));
}

/** A list of long texts, such as greetings. `each(number)` labels one. */
function areas({ each, add }, value, changed) {
  const texts = [...value];
  const node = h("div.stack");
  const change = (edit) => () => {
    edit();
    changed([...texts]);
    draw();
    (node.querySelector(".spread:last-of-type textarea") ?? node.lastChild).focus();
  };
  const one = (text, at) => {
    const oninput = (event) => {
      texts[at] = event.target.value;
      changed([...texts]);
    };
    return h(
      "div.spread",
      h("textarea", { "aria-label": each(at + 1), value: text, oninput }),
      iconButton("close", t("Remove {name}", { name: each(at + 1) }), change(() => texts.splice(at, 1))),
    );
  };
  const draw = () => fill(node, texts.map(one), button([icon("add"), add], change(() => texts.push("")), "plain"));
  return draw();
}
