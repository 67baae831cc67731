// The worldbook editor, with a tester that answers as the author types.

import { get, patch, post } from "../api.js";
import { loreReport } from "../backstage/lore.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { newestAnswer } from "../timing.js";
import { button } from "../ui/buttons.js";
import { openDialog } from "../ui/dialog.js";
import { field } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { notice } from "../ui/parts.js";
import { deleteWithUndo, isDoomed } from "../ui/undo.js";
import { ENTRY_LAYOUT, yesOrNo } from "./entry-fields.js";
import { EntryList, titleOf } from "./entry-list.js";
import { itemScreen, pageTitle } from "./item.js";

const FIRST_BATCH = 40;
const BATCH = 1000;

const BOOK_LAYOUT = [
  { name: "name", label: t("Name") },
  { name: "description", label: t("Description"), type: "area" },
  {
    columns: [
      { name: "scan_depth", label: t("Messages to scan"), type: "number", placeholder: t("Default") },
      yesOrNo("recursive", t("Entries can fire each other")),
    ],
  },
];

export default async function bookScreen(id, signal) {
  if (id === "new") return itemScreen("worldbooks", { value: {} }, BOOK_LAYOUT);
  const editor = new BookEditor(id, signal);
  const [{ worldbooks }] = await Promise.all([get("/worldbooks"), editor.load(FIRST_BATCH)]);
  const title = worldbooks.find((book) => book.id === id)?.name || t("Untitled");
  const wanted = new URLSearchParams(location.search).get("entry");
  const shown = () => editor.start(wanted === null ? null : Number(wanted));
  return { title, node: editor.draw(title), shown };
}

/** Empty conditions always hold, which would make an entry with no keys fire on every turn. */
function withoutEmptyConditions(changes) {
  const isEmpty = changes.when && Object.values(changes.when).every((part) => !Object.keys(part).length);
  return isEmpty ? { ...changes, when: null } : changes;
}

class BookEditor {
  #entries = new Map();
  #loaded = 0;
  #detail = h("section.detail.stack", { "aria-label": t("Entry") });
  #result = h("div.stack", { "aria-live": "polite" });
  #trial = "";

  constructor(id, signal) {
    this.path = `/worldbooks/${id}`;
    this.signal = signal;
    const present = () => [...this.#entries.values()].filter(({ uid }) => !isDoomed(this.#pathOf(uid)));
    this.list = new EntryList(present, (uid) => this.open(uid));
  }

  /** Resolves to whether there may be more. */
  async load(limit) {
    const { entries } = await get(`${this.path}/entries`, { offset: this.#loaded, limit });
    for (const entry of entries) if (!this.#entries.has(entry.uid)) this.#entries.set(entry.uid, entry);
    this.#loaded += entries.length;
    this.list.draw();
    return entries.length === limit;
  }

  async start(uid) {
    if (uid === null) this.#close();
    else await this.open(uid);
    while (!this.signal.aborted && (await this.load(BATCH)));
  }

  draw(title) {
    this.header = pageTitle("worldbooks", title, button(t("Book settings"), () => this.#editBook()));
    const add = button([icon("add"), t("New entry")], () => this.#add());
    const tried = (text) => {
      this.#trial = text;
      return this.#test();
    };
    const box = field({ label: t("Try a message"), type: "area", placeholder: t("Type what a player might say") }, "", tried);
    const tester = h("section.aside.stack", h("h2", t("What fires")), box, this.#result);
    this.bench = h("main.bench", h("div.contents.stack", add, this.list.node), this.#detail, tester);
    return h("div.page.wide", this.header, this.bench);
  }

  async open(uid) {
    const path = this.#pathOf(uid);
    const entry = this.#entries.get(uid) ?? (await get(path));
    const heading = h("h2", { tabindex: -1 }, titleOf(entry));
    const save = async (changes) => {
      const saved = await patch(path, withoutEmptyConditions(changes));
      this.#entries.set(uid, saved);
      heading.textContent = titleOf(saved);
      this.list.draw();
      this.#test();
    };
    const back = h("span.narrow-only", button([icon("back"), t("All entries")], () => this.#close(), "plain"));
    const erase = button(t("Delete"), () => this.#delete(entry), "danger");
    const fields = form({ layout: ENTRY_LAYOUT, value: entry, draft: path, save });
    fill(this.#detail, back, h("div.spread", heading, erase), fields);
    this.bench.classList.add("opened");
    this.list.select(uid);
    heading.focus();
    this.#test();
  }

  #close() {
    fill(this.#detail, h("p.empty", t("Pick an entry, or add one.")));
    this.bench.classList.remove("opened");
    this.list.select(null);
  }

  #pathOf(uid) {
    return `${this.path}/entries/${uid}`;
  }

  async #add() {
    const entry = await post(`${this.path}/entries`, {});
    this.#entries.set(entry.uid, entry);
    await this.open(entry.uid);
  }

  #delete(entry) {
    this.#close();
    const changed = (gone) => {
      if (gone && this.#entries.delete(entry.uid)) this.#loaded--;
      this.list.draw();
    };
    return deleteWithUndo(t("Deleted {name}.", { name: titleOf(entry) }), [this.#pathOf(entry.uid)], changed);
  }

  async #editBook() {
    const { value } = await get(this.path);
    const save = async (changes) => {
      this.header.querySelector("h1").textContent = (await patch(this.path, changes)).name;
      dialog.close();
    };
    const cancel = () => dialog.close();
    const dialog = openDialog(t("Book settings"), form({ layout: BOOK_LAYOUT, value, draft: this.path, save, cancel }));
  }

  #test = newestAnswer(
    () => this.#trial.trim() && post(`${this.path}/try`, { text: this.#trial, entry: this.list.selected }),
    (report) => {
      if (!report) return fill(this.#result);
      const { asked, fired } = report;
      const missed = asked && !fired.some((line) => line.uid === asked.uid);
      const why = missed && notice("", t("The open entry does not fire. {reason}", { reason: asked.reason }));
      return fill(this.#result, why, loreReport(report, (line) => this.open(line.uid)));
    },
  );
}
