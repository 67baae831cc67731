// The receipt of one turn.

import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { readPrices } from "../prices.js";
import { drawRoll } from "../story/roll.js";
import { notice, section } from "../ui/parts.js";
import { costTable, timeline } from "./calls.js";
import { loreReport } from "./lore.js";
import { plainName } from "./names.js";
import { promptSection } from "./prompt.js";
import { recalled } from "./recalled.js";

/** `turn` is null for the newest reply. */
export async function turnTab(play, turn) {
  const { messages } = await get(`${play.path}/messages`, { limit: 4 });
  const newest = messages.findLast((message) => message.turn)?.turn;
  const wanted = turn ?? newest;
  if (!wanted) return h("p.empty", t("Play a turn, and this shows what went into it."));
  const [receipt, state, { spent }, prices] = await Promise.all([
    get(`${play.path}/turns/${wanted}/receipt`),
    get(`${play.path}/state`),
    get(`${play.path}/spent`),
    readPrices(),
  ]);
  const { worldbook, memory, story, director } = receipt.modules;
  return h(
    "div.parts",
    wanted !== newest && notice("", t("This is an earlier turn.")),
    receipt.error && notice("bad", receipt.error),
    receipt.warnings.map((warning) => notice("warn", warning)),
    receipt.sections.length > 0 && promptSection(play, receipt),
    story?.roll && section(t("The roll"), drawRoll(story.roll)),
    worldbook && section(t("Lore"), loreReport(worldbook)),
    memory && section(t("Memories"), await recalled(play, memory, state)),
    director && wanted === newest && section(t("Experts’ advice"), advice(state.director)),
    receipt.calls.length > 0 && section(t("Model calls"), timeline(receipt.calls)),
    section(t("Cost"), costTable([[t("This turn"), receipt.calls], [t("This chat"), spent]], prices)),
  );
}

function advice({ direction, last_run: run } = {}) {
  const line = ({ expert, reason, advice }) =>
    h("li", h("strong", plainName(expert)), h("p.quiet", reason), h("p", advice || t("It gave no answer.")));
  return [
    direction && h("p", h("strong", t("Direction")), ` ${direction}`),
    run?.consultations.length ? h("ul.lines", run.consultations.map(line)) : h("p.quiet", t("The director has not consulted an expert yet.")),
    run?.faults.map((fault) => notice("warn", fault)),
  ];
}
