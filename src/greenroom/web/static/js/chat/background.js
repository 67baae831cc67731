// Watches the helpers after a change, so that their failures are never silent.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { pause } from "../timing.js";
import { button } from "../ui/buttons.js";
import { notice } from "../ui/parts.js";

const INTERVAL = 2000;
const IDLE_LOOKS = 4; // Helpers start a few seconds after a reply.

/** Emits "worked" when the work in the background has moved on. */
export function watchBackground(play) {
  const node = h("div.stack");
  let [looksLeft, seen] = [1, JSON.stringify({ running: [], failures: {} })];
  const look = async () => {
    const work = await get(`${play.path}/background`).catch(() => null);
    looksLeft = work?.running.length ? IDLE_LOOKS : looksLeft - 1;
    // Work may have begun and ended between two looks, so the last look always counts.
    if (!work || (JSON.stringify(work) === seen && looksLeft > 0)) return;
    seen = JSON.stringify(work);
    const text = t("Some background work failed. The story goes on with the last good notes.");
    const details = button(t("See why"), () => play.openPanel("backstage", "work"), "plain");
    fill(node, Object.keys(work.failures).length > 0 && notice("warn", text, details));
    play.emit("worked");
  };
  const watch = async () => {
    while (!play.signal.aborted) {
      if (looksLeft > 0 && !document.hidden && !play.turns.busy) await look();
      await pause(INTERVAL);
    }
  };
  play.on("change", () => (looksLeft = IDLE_LOOKS));
  play.on("retried", look);
  watch();
  return node;
}
