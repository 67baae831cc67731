// The prompt as a bar of sections, with the part that was cached marked beneath it.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number, t } from "../i18n.js";
import { fold, section, verbatim } from "../ui/parts.js";
import { plainName } from "./names.js";

const HUES = { prefix: 155, history: 85, tail: 20 };

export function promptSection(play, receipt) {
  const parts = joined(receipt.sections);
  const total = receipt.prompt_tokens;
  let exact;
  const withText = async () => (exact ??= await get(`${play.path}/turns/${receipt.turn}/receipt`, { text: true }));
  const textOf = async ({ indexes }) => {
    const { sections } = await withText();
    return verbatim(indexes.map((at) => sections[at].text).join("\n\n"));
  };
  const segment = (part) => h("span", { title: part.name, style: { ...part.style, "flex-grow": part.tokens } });
  const line = (part) =>
    fold([h("span.swatch", { style: part.style }), part.name, h("span.figure", number(part.tokens))], () => textOf(part), "details.legend");
  const whole = async () => {
    const { system, messages, prefill } = (await withText()).prompt;
    const turns = [["system", system], ...messages.map(({ role, before, text, after }) => [role, before + text + after]), ["prefill", prefill]];
    return verbatim(turns.filter(([, text]) => text).map(([role, text]) => `[${role}]\n${text}`).join("\n\n"));
  };
  const size = t("{count} of {budget} tokens", { count: total, budget: receipt.budget });
  return section(
    [t("The prompt"), h("span.quiet", size)],
    h("div.prompt-bar", { role: "img", "aria-label": size }, parts.map(segment)),
    cachedPart(receipt),
    h("div", parts.map(line)),
    fold(t("The exact prompt"), whole),
  );
}

/** Neighbours with the same name are one part. Its hue tells how often it changes. */
function joined(sections) {
  const parts = [];
  sections.forEach(({ name, place, tokens }, at) => {
    if (!tokens) return;
    if (parts.at(-1)?.name !== plainName(name)) {
      const shade = parts.filter((part) => part.place === place).length % 5;
      const style = { "--tint": `oklch(${52 + shade * 7}% 0.085 ${HUES[place] + shade * 9})` };
      parts.push({ name: plainName(name), place, tokens: 0, indexes: [], style });
    }
    parts.at(-1).tokens += tokens;
    parts.at(-1).indexes.push(at);
  });
  return parts;
}

function cachedPart({ calls }) {
  const reply = calls.findLast(({ purpose }) => purpose === "act" || purpose === "impersonate");
  if (!reply?.cached_tokens) return h("p.quiet", t("The provider reports no cached tokens for this turn."));
  const share = Math.min(reply.cached_tokens / reply.input_tokens, 1);
  const text = t("Cached: {count} tokens, {percent}%", { count: reply.cached_tokens, percent: Math.round(share * 100) });
  return h("p.cached.quiet", { style: { "--share": share } }, text);
}
