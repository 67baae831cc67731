// What the memory search found for a turn, and why each find is in or out.

import { get, patch, remove } from "../api.js";
import { excerpt } from "../chat/prose.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { menuButton } from "../ui/menu.js";
import { fold } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

const REASONS = {
  recalled: t("Recalled"),
  "barred by the player": t("You barred it"),
  "already in the prompt": t("Already in the prompt"),
  "no room": t("No room"),
};

export async function recalled(play, { hits = [], diary = [], pinned = [], table }, state) {
  const line = async ({ message, entry, score, why }) => {
    const found = message
      ? await get(`${play.path}/messages/${message}`).catch(() => null)
      : state.memory?.diary?.find(({ id }) => id === entry);
    const text = found ? excerpt(found.text) : t("It is no longer in the chat.");
    const reason = h("p.quiet", `${REASONS[why] ?? why} · ${t("score {score}", { score: score.toFixed(2) })}`);
    return h("li.spread", h("div", h("p", text), reason), message && found && tools(play, message));
  };
  const list = async (some) => h("ul.lines", await Promise.all(some.map(line)));
  const [used, left] = [true, false].map((included) => hits.filter((hit) => hit.included === included));
  const counts = { diary: diary.length, pinned: pinned.length, rows: table?.shown ?? 0 };
  return [
    used.length ? await list(used) : h("p.quiet", t("No old message was recalled. Memory is searched once the chat outgrows the prompt.")),
    Object.values(counts).some(Boolean) && h("p.quiet", t("Also in the prompt: diary entries {diary}, table rows {rows}, pins {pinned}.", counts)),
    left.length > 0 && fold(t("Left out ({count})", { count: left.length }), () => list(left)),
  ];
}

function tools(play, message) {
  const path = `${play.path}/state/memories/${message}`;
  const saved = () => toast(t("Saved"));
  return menuButton(t("More for this memory"), () => [
    { label: t("Show in the chat"), run: () => play.reveal(message) },
    { label: t("Always remember"), run: () => patch(path, { pinned: true }).then(saved) },
    { label: t("Never recall"), run: () => remove(path).then(saved) },
  ]);
}
