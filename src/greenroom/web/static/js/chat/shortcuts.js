import { h } from "../dom.js";
import { t } from "../i18n.js";
import { openDialog } from "../ui/dialog.js";

/** By the key's place on the keyboard, since Option changes the letter on a Mac. */
const WITH_ALT = {
  KeyR: [t("Another reply"), (play) => play.regenerate()],
  KeyC: [t("Continue"), (play) => play.continueReply()],
  KeyI: [t("Draft my line"), (play) => play.impersonate()],
  KeyK: [t("Search"), (play) => play.panels.toggle("search")],
  KeyM: [t("Branches"), (play) => play.panels.toggle("branches")],
  KeyS: [t("Chat settings"), (play) => play.panels.toggle("settings")],
  KeyB: [t("Backstage"), (play) => play.panels.toggle("backstage")],
  Slash: [t("Keyboard shortcuts"), showShortcuts],
};

export function listenForShortcuts(play) {
  const onkeydown = (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (document.querySelector("dialog[open]")) return;
    const action = event.altKey ? withAlt(event) : plain(play, event);
    if (!action) return;
    event.preventDefault();
    action(play);
  };
  addEventListener("keydown", onkeydown, { signal: play.signal });
}

/** Option with a letter types ç or ß on a Mac, and the player's text comes first. */
function withAlt({ code, key, target }) {
  const types = target.value && (key === "Dead" || /^[^\0-\x7f]$/u.test(key) && /\p{Script=Latin}/u.test(key));
  return !types && WITH_ALT[code]?.[1];
}

function plain(play, { key, target }) {
  if (key === "Escape" && play.panels.node.contains(target)) return () => play.panels.close();
  if (key === "Escape") return () => (play.turns.busy ? play.turns.stop() : play.panels.close());
  const { last, messages } = play.transcript;
  if (target !== play.composer.box || target.value || !last || play.turns.busy) return null;
  const own = messages.findLast((message) => message.role === "user");
  return {
    ArrowLeft: () => play.swipe(last, -1),
    ArrowRight: () => play.swipe(last, 1),
    ArrowUp: () => play.transcript.nodeOf(own?.id)?.dispatchEvent(new Event("edit")),
  }[key];
}

export function showShortcuts() {
  const rows = [
    ["Enter", t("Send")],
    ["Shift Enter", t("New line")],
    ["Esc", t("Stop the reply, or close the panel")],
    ["← →", t("Other versions of the reply, when the box is empty")],
    ["↑", t("Edit your last message, when the box is empty")],
    ["Ctrl Enter", t("Save an edit")],
    ...Object.entries(WITH_ALT).map(([code, [label]]) => [`Alt ${code === "Slash" ? "/" : code.at(-1)}`, label]),
  ];
  const list = rows.map(([keys, label]) => [h("dt", h("kbd", keys)), h("dd", label)]);
  openDialog(t("Keyboard shortcuts"), h("dl.fields", list));
}
