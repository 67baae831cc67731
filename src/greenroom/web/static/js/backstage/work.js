// Work in the background: what runs, what failed, what an import's past would cost.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { money, t } from "../i18n.js";
import { costOf, readPrices } from "../prices.js";
import { button } from "../ui/buttons.js";
import { notice, section } from "../ui/parts.js";
import { costTable } from "./calls.js";
import { plainName } from "./names.js";

export async function workTab(play, redraw) {
  const [{ running, failures }, backfill, { spent }, prices, status] = await Promise.all([
    ...["background", "backfill", "spent"].map((route) => get(`${play.path}/${route}`)),
    readPrices(),
    get("/status"),
  ]);
  const catchUp = async () => {
    await post(`${play.path}/wait`);
    play.emit("retried");
    await redraw();
  };
  const failed = Object.entries(failures).map(([chore, why]) => notice("bad", `${plainName(chore)}: ${why}`));
  const doing = running.length ? t("Working on: {names}", { names: running.map(plainName).join(", ") }) : t("Nothing is running.");
  const byPurpose = [...Map.groupBy(spent, ({ purpose }) => plainName(purpose))];
  return h(
    "div.parts",
    section(t("Background work"), h("p", doing), failed, h("div.row", button(failed.length ? t("Try again") : t("Catch up now"), catchUp))),
    backfill.calls > 0 && section(t("The imported past"), quote(play, backfill, prices?.[status.helper_model], redraw)),
    spent.length > 0 && section(t("This chat"), costTable([...byPurpose, [t("Total"), spent]], prices)),
  );
}

function quote(play, { calls, tokens, confirmed }, price, redraw) {
  const cost = costOf({ input_tokens: tokens, output_tokens: 0, cached_tokens: 0 }, price);
  const toggle = () => post(`${play.path}/backfill`, { confirmed: !confirmed }).then(redraw);
  return [
    h("p", t("Summarising all of it takes about {calls} helper calls and {tokens} tokens.", { calls, tokens })),
    cost !== null && h("p", t("That is at least {cost}.", { cost: money(cost) })),
    h("div.row", button(confirmed ? t("Pause") : t("Go ahead"), toggle)),
  ];
}
