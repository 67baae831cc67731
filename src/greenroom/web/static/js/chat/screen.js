import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { chatExports } from "../library/shelves.js";
import { backLink, button } from "../ui/buttons.js";
import { menuButton } from "../ui/menu.js";
import { portrait } from "../ui/parts.js";
import { watchBackground } from "./background.js";
import { advise } from "./opening.js";
import { fitsBeside } from "./panels.js";
import { Play } from "./play.js";
import { listenForShortcuts, showShortcuts } from "./shortcuts.js";

export default async function chatScreen(id, signal) {
  const play = new Play(id, signal);
  await play.load();
  const { chat, transcript, turns, composer, panels } = play;
  const story = play.isStory && (await import("../story/choices.js")).default(play);
  const advice = h("div.stack");
  transcript.foot.append(turns.node, unanswered(play), story || "", advice);
  const main = h("main.reading", header(play), transcript.scroller, h("div.desk", transcript.jump, composer.node));
  const node = h("div.chat", main, panels.node);
  play.on("busy", () => node.classList.toggle("busy", turns.busy));

  const shown = () => {
    transcript.showEnd();
    composer.fit();
    composer.focus();
    listenForShortcuts(play);
    turns.rejoin();
    advise(play, advice);
    transcript.foot.append(watchBackground(play));
    if (story && fitsBeside()) panels.open("world", null, { focus: false });
    document.addEventListener("visibilitychange", () => document.hidden || catchUp(play), { signal });
  };
  return { title: chat.title, node, shown };
}

function header(play) {
  const { chat, panels } = play;
  const title = h("h1", chat.title);
  play.on("change", () => (title.textContent = play.chat.title));
  const more = () => [
    { label: t("Search"), keys: "Alt K", run: () => panels.open("search") },
    { label: t("Branches"), keys: "Alt M", run: () => panels.open("branches") },
    ...chatExports(chat),
    { label: t("Keyboard shortcuts"), keys: "Alt /", run: showShortcuts },
  ];
  return h(
    "header.bar",
    backLink("/", t("Library")),
    portrait(chat.character_name, "characters", chat.character),
    title,
    h("span.wide-only", panels.button("search"), panels.button("branches")),
    panels.button("settings"),
    play.isStory && panels.button("world", { named: true }),
    panels.button("backstage", { named: true }),
    menuButton(t("More for this chat"), more),
  );
}

/** After a failure, a rewind or an import, the last word can be the player's. */
function unanswered(play) {
  const node = h("div.unanswered", button(t("Get a reply"), () => play.regenerate()));
  const update = () => (node.hidden = play.turns.busy || play.transcript.last?.role === "assistant");
  play.on("busy", update);
  play.on("change", update);
  update();
  return node;
}

/** The chat may have gone on elsewhere, such as on the phone, while this tab was hidden. */
async function catchUp(play) {
  const { last } = play.transcript;
  const chat = await get(play.path).catch(() => null);
  if (!chat || !last || play.turns.busy) return;
  if (chat.leaf !== last.id) await play.changedInPlace();
  await play.turns.rejoin();
}
