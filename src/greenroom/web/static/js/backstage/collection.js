// Derived items, which the player can correct, pin, delete and add to in place.

import { patch, post } from "../api.js";
import { fill, h } from "../dom.js";
import { readDraft } from "../drafts.js";
import { t } from "../i18n.js";
import { button, iconButton } from "../ui/buttons.js";
import { form } from "../ui/form.js";
import { menuButton } from "../ui/menu.js";
import { section, tag } from "../ui/parts.js";
import { deleteWithUndo, isDoomed } from "../ui/undo.js";

const AT_A_TIME = 20;

/** A kind has `name`, `title`, `layout` and `show(item)`; `blank` if it can be added to. */
export function collection(play, kind, items, redraw) {
  const path = `${play.path}/state/${kind.name}`;
  const present = items.filter(({ id }) => !isDoomed(`${path}/${id}`));
  const list = h("ul.lines");
  const showMore = () => {
    const from = list.children.length;
    list.append(...present.slice(from, from + AT_A_TIME).map((item) => line(play, kind, item, `${path}/${item.id}`, redraw)));
    more.hidden = list.children.length === present.length;
  };
  const more = button(t("Show more"), showMore, "plain");
  showMore();

  const adding = h("div.stack");
  const draft = `${path}/new/${kind.title}`;
  const add = () => {
    const save = (changes) => post(path, { ...kind.blank, ...changes }).then(() => redraw());
    fill(adding, form({ layout: kind.layout, value: kind.blank, draft, save, cancel: () => fill(adding) }));
  };
  const addAndFocus = () => {
    add();
    adding.querySelector("input, textarea").focus();
  };
  if (readDraft(draft)) add();
  const adder = kind.blank && iconButton("add", t("Add to {name}", { name: kind.title }), addAndFocus);
  const node = section([kind.title, adder], adding, present.length ? list : kind.empty && h("p.quiet", kind.empty), more);
  node.ariaLabel = kind.title;
  return node;
}

function line(play, kind, item, path, redraw) {
  const node = h("li");
  const change = (call) => () => call().then(() => redraw());
  const edit = () => {
    const save = (changes) => patch(path, changes).then(() => redraw());
    fill(node, form({ layout: kind.layout, value: item, draft: path, save, cancel: show }));
    node.querySelector("input, textarea").focus();
  };
  const isMessage = /^(?!setting$|summary$)./.test(item.message ?? "");
  const actions = () => [
    { label: item.pinned ? t("Unpin") : t("Pin"), run: change(() => patch(path, { pinned: !item.pinned })) },
    isMessage && { label: t("Show in the chat"), run: () => play.reveal(item.message) },
    (item.corrected || item.barred) && { label: t("Take back my change"), run: change(() => post(`${path}/restore`)) },
    { label: t("Delete"), danger: true, run: () => deleteWithUndo(t("Note deleted."), [path], () => redraw()) },
  ];
  const marks = [item.pinned && tag(t("Pinned"), "good"), item.corrected && tag(t("Yours")), item.barred && tag(t("You barred it"))];
  const show = () => {
    const tools = h("div.fixed", iconButton("edit", t("Correct"), edit), menuButton(t("More for this note"), actions));
    fill(node, h("div.note", h("div", kind.show(item), marks), tools));
  };
  if (readDraft(path)) edit();
  else show();
  return node;
}
