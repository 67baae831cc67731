// A book's entries, searched in memory and shown a page at a time.

import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { iconButton } from "../ui/buttons.js";
import { searchBox, tag } from "../ui/parts.js";

const PAGE = 40;

export const titleOf = (entry) => entry.title || entry.keys[0] || t("Entry {number}", { number: entry.uid });

const searchable = new WeakMap();

function holds(entry, words) {
  if (!searchable.has(entry)) {
    searchable.set(entry, [entry.title, ...entry.keys, entry.content].join("\n").toLowerCase());
  }
  return searchable.get(entry).includes(words);
}

export class EntryList {
  selected = null;
  #page = 0;
  #list = h("ul.outline");
  #range = h("span.quiet", { role: "status" });
  #back = iconButton("previous", t("Previous page"), () => this.#turnTo(this.#page - 1));
  #forward = iconButton("next", t("Next page"), () => this.#turnTo(this.#page + 1));
  #search = searchBox(t("Search the entries"), () => this.#turnTo(0));
  node = h("div.stack", this.#search, h("div.spread", this.#range, h("span", this.#back, this.#forward)), this.#list);

  /** `entries()` gives them all, and `open(uid)` is called for the one that is picked. */
  constructor(entries, open) {
    this.entries = entries;
    this.open = open;
  }

  select(uid) {
    this.selected = uid;
    const at = this.#matching().findIndex((entry) => entry.uid === uid);
    if (at >= 0) this.#page = Math.floor(at / PAGE);
    this.draw();
  }

  draw() {
    const matching = this.#matching();
    const lastPage = Math.max(Math.ceil(matching.length / PAGE) - 1, 0);
    this.#page = Math.min(this.#page, lastPage);
    const from = this.#page * PAGE;
    const shown = matching.slice(from, from + PAGE);
    const range = { from: from + 1, to: from + shown.length, count: matching.length };
    this.#range.textContent = shown.length ? t("{from}–{to} of {count}", range) : t("No entries");
    [this.#back.disabled, this.#forward.disabled] = [!this.#page, this.#page === lastPage];
    this.#back.hidden = this.#forward.hidden = !lastPage;
    fill(this.#list, shown.map((entry) => this.#row(entry)));
  }

  #matching() {
    const words = this.#search.value.trim().toLowerCase();
    return words ? this.entries().filter((entry) => holds(entry, words)) : this.entries();
  }

  #turnTo(page) {
    this.#page = page;
    this.draw();
    this.#list.scrollTop = 0;
  }

  #row(entry) {
    const attributes = { "aria-current": entry.uid === this.selected || null, onclick: () => this.open(entry.uid) };
    const mark = entry.enabled ? entry.constant && tag(t("Always"), "good") : tag(t("Off"));
    const keys = h("span.quiet", entry.keys.slice(0, 8).join(", "));
    return h("li", h("button", attributes, h("span.spread", h("span", titleOf(entry)), mark), keys));
  }
}
