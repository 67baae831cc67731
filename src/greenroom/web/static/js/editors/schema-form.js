// Forms made from the story format's JSON Schema, so that the editor never lags behind it.
// They write straight into the object that they are given, and then call `changed`.

import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { button } from "../ui/buttons.js";
import { field } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

const LONGEST_LINE = 2000;
const AT_A_TIME = 100;

export const labelOf = (name) => t(name[0].toUpperCase() + name.slice(1).replaceAll("_", " "));

export class SchemaForm {
  /** `wanted` is a path, such as ["places", "hall"], whose folds start open. */
  constructor(definitions, changed, wanted = []) {
    this.definitions = definitions;
    this.changed = changed;
    this.wanted = wanted.join(".");
  }

  /** The richest of the shapes that a field may take, with its description. */
  resolve(schema) {
    if (schema.$ref) return { ...this.definitions[schema.$ref.split("/").pop()], ...schema, $ref: null };
    if (!schema.anyOf) return schema;
    const options = schema.anyOf.map((option) => this.resolve(option)).filter(({ type }) => type !== "null");
    return { ...(options.find(({ type }) => type !== "string") ?? options[0]), ...schema, anyOf: null };
  }

  fields(schema, owner, path, names = Object.keys(schema.properties)) {
    const controls = names.map((name) => this.control(schema.properties[name], owner, name, [...path, name]));
    return h("div.form", controls);
  }

  control(given, owner, name, path) {
    const schema = this.resolve(given);
    const spec = { label: labelOf(name), hint: schema.description && t(schema.description) };
    if (this.#holdsParts(schema)) return this.#group(spec, () => this.collection(schema, owner, name, path), path);
    if (schema.properties) return this.#group(spec, () => this.#nested(schema, owner, name, path), path);
    if (schema.additionalProperties === true) return null;
    if (schema.propertyNames?.enum) {
      const each = schema.propertyNames.enum.map((key) => [key, schema.additionalProperties]);
      const table = { properties: Object.fromEntries(each), default: {} };
      return this.#group(spec, () => this.#nested(table, owner, name, path), path);
    }
    return field({ ...spec, ...this.#kind(schema) }, owner[name] ?? schema.default, (value) => {
      const blank = value === null || value.length === 0;
      if (blank) delete owner[name];
      else owner[name] = value;
      this.changed();
    });
  }

  /** A list of parts, or a table of them by id. */
  collection(schema, owner, name, path) {
    const isList = schema.type === "array";
    const shape = this.resolve(isList ? schema.items : schema.additionalProperties);
    const node = h("div.stack");
    let most = Math.max(AT_A_TIME, Number(this.wanted.split(".")[path.length]) + 1 || 0);
    const replace = (entries, opened) => {
      owner[name] = isList ? entries.map(([, part]) => part) : Object.fromEntries(entries);
      if (opened !== undefined) this.wanted = [...path, opened].join(".");
      this.changed();
      draw();
    };
    const entry = ([key, part], _, entries) => {
      const remove = () => {
        replace(entries.filter(([other]) => other !== key));
        toast(t("Deleted {name}.", { name: captionOf(part, key) }), { action: { label: t("Undo"), run: () => replace(entries) } });
      };
      const content = () => [this.fields(shape, part, [...path, key]), h("div.row", button(t("Delete"), remove, "danger"))];
      const caption = [captionOf(part, isList ? Number(key) + 1 : key), !isList && h("code", key)];
      return this.#fold("details.part-fold", caption, content, [...path, key]);
    };
    const draw = () => {
      const entries = Object.entries(owner[name] ?? {});
      const shown = entries.map((pair, at) => (at < most || !isList) && entry(pair, at, entries));
      const showMore = () => {
        most += AT_A_TIME;
        draw();
      };
      const add = (key = entries.length) => {
        most = Math.max(most, entries.length + 1);
        replace([...entries, [key, {}]], key);
        node.querySelector(":scope > details:last-of-type :is(input, textarea)")?.focus();
      };
      const adder = isList ? button([icon("add"), t("Add")], () => add(), "plain") : idAdder(owner[name] ?? {}, add);
      return fill(node, shown, isList && entries.length > most && button(t("Show more"), showMore, "plain"), adder);
    };
    return draw();
  }

  #holdsParts(schema) {
    const inner = schema.type === "array" ? schema.items : schema.additionalProperties;
    return typeof inner === "object" && Boolean(this.resolve(inner).properties);
  }

  #kind({ type, items, enum: words, maxLength = 0 }) {
    const named = (list) => list.map((word) => [word, labelOf(word)]);
    if (words) return { options: named(words) };
    if (items?.enum) return { type: "several", options: named(items.enum) };
    if (type === "string") return { type: maxLength > LONGEST_LINE ? "area" : "text" };
    return { type: { array: "lines", boolean: "check", integer: "number" }[type] };
  }

  /** An optional part exists only while it has a field. */
  #nested(schema, owner, name, path) {
    const part = owner[name] ?? {};
    const inner = new SchemaForm(this.definitions, () => {
      if (Object.keys(part).length) owner[name] = part;
      else delete owner[name];
      this.changed();
    });
    inner.wanted = this.wanted;
    return inner.fields(schema, part, path);
  }

  #group({ label, hint }, content, path) {
    return this.#fold("details.fold", label, () => [hint && h("p.quiet", hint), content()], path);
  }

  #fold(selector, caption, content, path) {
    const body = h("div.form");
    const build = () => body.firstChild || fill(body, content());
    const open = `${this.wanted}.`.startsWith(`${path.join(".")}.`);
    if (open) build();
    return h(selector, { open, ontoggle: build }, h("summary", caption), body);
  }
}

function captionOf(part, otherwise) {
  const words = ["name", "title", "label", "topic", "to", "text", "task", "secret", "tell"];
  return String(words.map((word) => part[word]).find(Boolean) ?? otherwise).slice(0, 90);
}

function idAdder(table, add) {
  const fault = h("div.stack");
  const onsubmit = (event) => {
    event.preventDefault();
    const id = box.value.trim().toLowerCase().replace(/\s+/g, "_");
    if (Object.hasOwn(table, id)) fill(fault, notice("bad", t("That id is taken. Choose another.")));
    else add(id);
  };
  const box = h("input", { required: true, "aria-label": t("New id"), placeholder: t("A short id, such as north_door") });
  return h("form.stack", { onsubmit }, h("div.spread", box, h("button.button.fixed", icon("add"), t("Add"))), fault);
}
