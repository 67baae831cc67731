// Model calls in time, and what they cost.

import { h } from "../dom.js";
import { number, t } from "../i18n.js";
import { totalCost } from "../prices.js";
import { plainName } from "./names.js";

const sum = (lines, name) => lines.reduce((total, line) => total + line[name], 0);

export function timeline(calls) {
  const start = Math.min(...calls.map((call) => call.started));
  const span = Math.max(...calls.map((call) => call.started + call.seconds)) - start || 1;
  const row = (call) => {
    const style = { "--from": (call.started - start) / span, "--to": (call.started + call.seconds - start) / span };
    const tokens = t("{input} in, {output} out", { input: call.input_tokens, output: call.output_tokens });
    return h(
      "li",
      h("div.spread", plainName(call.purpose), h("span.figure", t("{count} s", { count: call.seconds }))),
      h(`div.span.${call.error ? "failed" : ""}`, { style }),
      h("p.quiet", `${call.model} · ${call.estimated ? "≈ " : ""}${tokens}`),
      call.error && h("p.danger", call.error),
    );
  };
  return h("ol.timeline", calls.map(row));
}

/** `rows` are `[label, lines]`, where a line has a model and its tokens. */
export function costTable(rows, prices) {
  const priced = rows.some(([, lines]) => totalCost(lines, prices));
  const headings = [t("Tokens"), t("Input"), t("Cached"), t("Output"), priced && t("Cost")];
  const row = ([label, lines]) =>
    h(
      "tr",
      h("th", { scope: "row" }, label),
      ["input_tokens", "cached_tokens", "output_tokens"].map((name) => h("td", number(sum(lines, name)))),
      priced && h("td", totalCost(lines, prices) ?? "–"),
    );
  return [
    h("table.figures", h("thead", h("tr", headings.map((text) => text && h("th", text)))), h("tbody", rows.map(row))),
    !priced && prices && h("p.quiet", h("a", { href: "/settings" }, t("Enter prices to see the cost"))),
  ];
}
