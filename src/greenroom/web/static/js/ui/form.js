// A form over a stored value. What is typed is kept as a draft until the server has accepted it.

import { Problem } from "../api.js";
import { fill, h } from "../dom.js";
import { dropDraft, keepDraft, readDraft } from "../drafts.js";
import { t } from "../i18n.js";
import { button } from "./buttons.js";
import { field } from "./fields.js";
import { notice } from "./parts.js";

/**
 * `layout` holds fields, whose `name` may be dotted; `{columns}`; `{fold, fields}`; and elements.
 * `save` is given the top-level fields that were touched.
 */
export function form({ layout, value, draft, save, cancel, label = t("Save") }) {
  let edits = readDraft(draft) ?? {};
  const fields = h("div.form");
  const state = h("span.quiet", { role: "status" });
  const fault = h("div.stack");
  const discard = button(cancel ? t("Cancel") : t("Discard changes"), () => reset(cancel ?? draw), "plain");

  const showState = (text = "") => {
    const dirty = Object.keys(edits).length > 0;
    state.textContent = dirty && !cancel ? t("Not saved yet") : text;
    discard.hidden = !dirty && !cancel;
  };
  const reset = (then, text) => {
    edits = {};
    dropDraft(draft);
    fill(fault);
    showState(text);
    then?.();
  };
  const part = (spec) => {
    if (spec instanceof Node || !spec) return spec;
    if (spec.columns) return h("div.columns", spec.columns.map(part));
    if (spec.fold) return h("details.fold", h("summary", spec.fold), h("div.form", spec.fields.map(part)));
    const stored = stepsOf(spec).reduce((inner, step) => inner?.[step], value);
    const key = JSON.stringify(stepsOf(spec));
    return field(spec, key in edits ? edits[key] : (stored ?? spec.usual), (typed) => {
      edits = { ...edits, [key]: typed };
      keepDraft(draft, edits);
      showState();
    });
  };
  const draw = () => fill(fields, layout.map(part));
  const submit = button(label, async () => {
    const [sent, changes] = [edits, applied(value, edits)];
    try {
      // The draft goes first, since saving may draw this form anew.
      dropDraft(draft);
      await save(changes);
      value = { ...value, ...changes };
      if (sent === edits) reset(null, t("Saved"));
    } catch (error) {
      keepDraft(draft, edits);
      if (!(error instanceof Problem)) throw error;
      fill(fault, notice("bad", error.message));
    }
  }, "primary");
  submit.type = "submit";

  draw();
  showState();
  const end = h("div.form-end.stack", fault, h("div.row", submit, discard, state));
  return h("form.form", { novalidate: true, onsubmit: (event) => event.preventDefault() }, fields, end);
}

const stepsOf = ({ name }) => (Array.isArray(name) ? name : name.split("."));

function applied(value, edits) {
  const changes = {};
  for (const [key, typed] of Object.entries(edits)) {
    const [top, inner] = JSON.parse(key);
    changes[top] = inner ? { ...value[top], ...changes[top], [inner]: typed } : typed;
  }
  return changes;
}
