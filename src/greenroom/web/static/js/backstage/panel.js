import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { authorTab } from "../story/author.js";
import { memoryTab, stateTab } from "./notes.js";
import { turnTab } from "./turn.js";
import { workTab } from "./work.js";

/** `subject` is a turn's id, or "work". */
export default async function backstagePanel(play, signal, subject) {
  let turn = subject === "work" ? null : subject;
  const tabs = {
    turn: [t("Turn"), () => turnTab(play, turn)],
    state: [t("State"), () => stateTab(play, () => draw())],
    memory: [t("Memory"), () => memoryTab(play, () => draw())],
    work: [t("Work"), () => workTab(play, () => draw())],
    ...(play.isStory && { author: [t("Author"), () => authorTab(play)] }),
  };
  let current = subject === "work" ? "work" : "turn";
  let drawing = 0;
  const body = h("div", { tabindex: -1 });
  const buttons = Object.entries(tabs).map(([name, [title]]) => h("button", { value: name, onclick: () => name === current || show(name) }, title));

  function showNewest() {
    turn = null;
    return draw();
  }

  function show(name) {
    current = name;
    return draw();
  }

  async function draw(holdBack) {
    const mine = holdBack ? drawing : ++drawing;
    const content = await tabs[current][1]();
    if (mine !== drawing || signal.aborted || holdBack?.()) return;
    const hadFocus = body.contains(document.activeElement);
    for (const tab of buttons) tab.ariaCurrent = tab.value === current || null;
    fill(body, content);
    if (hadFocus) body.focus({ preventScroll: true });
  }

  // News from the background must not pull away what the player is typing or reading.
  const inUse = () => current === "author" || body.querySelector("form, details[open], :popover-open");
  const settled = () => buttons.some((tab) => tab.ariaCurrent && tab.value === current);
  play.on("worked", () => settled() && !inUse() && draw(inUse), signal);
  play.on("change", showNewest, signal);
  await draw();
  return h("div.backstage", h("nav.tabs", { "aria-label": t("Backstage") }, buttons), body);
}
