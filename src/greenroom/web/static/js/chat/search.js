import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, t } from "../i18n.js";
import { newestAnswer } from "../timing.js";
import { searchBox } from "../ui/parts.js";
import { excerpt } from "./prose.js";

const MOST_EXACT = 50;
const LEAD = 60;

/** Those very words first, then what the memory search takes to be about the same. */
export default function searchPanel(play) {
  const results = h("div.stack");
  const ask = async () => {
    const q = box.value.trim().slice(0, 1000);
    if (!q) return null;
    const { messages } = await get(`${play.path}/search`, { q, limit: MOST_EXACT });
    const { hits } = messages.length < MOST_EXACT ? await get(`${play.path}/recall`, { q }) : { hits: [] };
    return { q, messages, related: hits.filter((hit) => !messages.some(({ id }) => id === hit.message)) };
  };
  const hit = (id, ...content) => h("li", h("button", { onclick: () => play.reveal(id) }, content));
  const show = (found) => {
    if (!found) return fill(results);
    const { q, messages, related } = found;
    const exact = ({ id, name, text, created }) => hit(id, h("span.quiet", `${name} · ${ago(created)}`), marked(text, q));
    const count = messages.length < MOST_EXACT ? t("Matches: {count}", { count: messages.length }) : t("The newest {count} matches", { count: MOST_EXACT });
    return fill(
      results,
      h("p.quiet", { role: "status" }, count),
      h("ul.outline.hits", messages.map(exact)),
      related.length > 0 && [h("h3", t("Related")), h("ul.outline.hits", related.map((one) => hit(one.message, excerpt(one.text))))],
    );
  };
  const box = searchBox(t("Search this chat"), newestAnswer(ask, show));
  return h("div.stack", box, results);
}

function marked(text, words) {
  const at = text.toLowerCase().indexOf(words.toLowerCase());
  if (at < 0) return h("span", excerpt(text));
  const end = at + words.length;
  const plain = (from, to) => text.slice(Math.max(from, 0), to).replaceAll("*", "");
  const rest = [plain(end, end + 2 * LEAD), end + 2 * LEAD < text.length && "…"];
  return h("span", at > LEAD && "…", plain(at - LEAD, at), h("mark", text.slice(at, end)), rest);
}
