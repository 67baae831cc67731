// The simulation as a chart: for each thing, the turns between which it came about.

import { h } from "../dom.js";
import { language, t } from "../i18n.js";

const percent = (share) => share.toLocaleString(language, { style: "percent" });

export function pacingChart(pacing, story) {
  const groups = [
    [t("Endings"), pacing.endings, story.endings],
    [t("Places"), pacing.places, story.places],
    [t("Clues"), pacing.clues],
    [t("Hints"), pacing.hints],
    [t("Reveals"), pacing.reveals],
    [t("Beats"), pacing.beats.map((beat) => beat.done)],
  ].filter(([, timings]) => timings.length);
  const span = Math.ceil(Math.max(pacing.turns.latest, 1) / 4) * 4;
  const ticks = () => [0, 1, 2, 3, 4].map((quarter) => h("span", String((span * quarter) / 4)));
  const summary = t("In {runs} simulated plays, a story took about {turns} turns, and {unfinished} reached no ending.", {
    runs: pacing.runs,
    turns: pacing.turns.median,
    unfinished: percent(pacing.unfinished),
  });
  const table = ([title, timings, parts]) =>
    h(
      "table.pacing",
      h("thead", h("tr", h("th", title), h("th", h("div.axis", ticks())), h("th", t("Plays")))),
      h("tbody", timings.toSorted(byMedian).map((timing) => row(timing, parts?.[timing.id]?.name ?? timing.id, span))),
    );
  const key = t("A bar runs from the earliest turn to the latest, and its dot is the median.");
  return h("div.stack", h("p", summary), h("p.quiet", key), groups.map(table));
}

const byMedian = (a, b) => (a.median ?? 1e9) - (b.median ?? 1e9);

function row({ share, earliest, median, latest }, name, span) {
  const label = t("Turns {earliest} to {latest}, usually {median}", { earliest, median, latest });
  const style = { "--from": earliest / span, "--to": latest / span, "--median": median / span };
  const bar = share ? h("div.span", { role: "img", "aria-label": label, title: label, style }) : h("span.danger", t("Never"));
  return h("tr", h("th", { scope: "row" }, name), h("td", bar), h("td", percent(share)));
}
