// A message as a book would set it: speech and action apart, and data folded away.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { fold, verbatim } from "../ui/parts.js";

const QUOTES = new Map(['""', "“”", "「」", "『』", "«»", "„“"].map((pair) => [...pair]));
const MARKS = /(`[^`\n]{1,500}`|\*{1,3}|_{1,2}|["“”„「」『』«»])/;
const WORD = /[\p{Script=Latin}\p{Script=Cyrillic}\d]/u;
const OPENING_TAG = /^\s*<([\p{L}_][\p{L}\d_-]{0,40})[\s>]/u;

export function prose(text) {
  const lines = text.split("\n");
  const lastClosing = closingLines(lines);
  const blocks = [];
  for (let at = 0; at < lines.length; at++) {
    const data = dataBlock(lines, at, lastClosing);
    if (data) {
      const source = lines.slice(at, data.end + 1).join("\n");
      blocks.push(fold(data.name || t("Data"), () => verbatim(source), "details.fold.data"));
      at = data.end;
    } else if (lines[at].trim()) {
      blocks.push(paragraph(lines[at].trim()));
    }
  }
  return blocks;
}

/** By tag: the last line that closes it. Unclosed tags then cost no search. */
function closingLines(lines) {
  const found = new Map();
  lines.forEach((line, at) => {
    for (const [, name] of line.matchAll(/<\/([^\s<>]{1,41})>/g)) found.set(name, at);
  });
  return found;
}

/** A code fence, or lines wrapped in a tag, such as a card's status panel. */
function dataBlock(lines, start, lastClosing) {
  const endAt = (from, mark) => {
    let end = from;
    while (end < lines.length - 1 && !lines[end].includes(mark)) end++;
    return end;
  };
  const fence = lines[start].match(/^\s*```([^`]*)$/);
  if (fence) return { name: fence[1].trim().slice(0, 40), end: endAt(start + 1, "```") };
  const name = lines[start].match(OPENING_TAG)?.[1];
  if (!(lastClosing.get(name) > start)) return null;
  const end = endAt(start, `</${name}>`);
  return end > start ? { name, end } : null;
}

function paragraph(line) {
  if (/^(-{3,}|\*{3,}|_{3,}|\* \* \*)$/.test(line)) return h("hr");
  const [mark] = line.match(/^(#{1,6}|>|[-*](?!.*\*$)) /) ?? [""];
  const kind = { "#": "heading", ">": "quoted", "-": "listed", "*": "listed" }[mark[0]] ?? "";
  return h(`p.${kind}`, { dir: "auto" }, runs(line.slice(mark.length)));
}

/** A mark that is never closed holds to the end of its line, so a streaming reply does not jump. */
function runs(line) {
  const style = { emphasis: false, strong: false, closingQuote: null };
  const pieces = line.split(MARKS);
  return pieces.map((piece, at) => {
    if (at % 2 === 0) return piece && styled(piece, style);
    if (piece[0] === "`") return h("code", piece.slice(1, -1));
    const before = (pieces[at - 1] || pieces[at - 2] || " ").at(-1);
    const after = (pieces[at + 1] || pieces[at + 2] || " ")[0];
    const read = "*_".includes(piece[0]) ? emphasise : quote;
    return read(piece, style, before, after);
  });
}

function emphasise(mark, style, before, after) {
  const kinds = [["emphasis"], ["strong"], ["emphasis", "strong"]][mark.length - 1];
  const closes = kinds.every((kind) => style[kind]);
  const opens = after.trim() && !WORD.test(before);
  // Small models often close an action that they never opened.
  const stray = mark[0] === "*" && /\p{P}/u.test(before);
  if (!closes && !opens) return stray ? null : styled(mark, style);
  for (const kind of kinds) style[kind] = !closes;
  return null;
}

function quote(mark, style, before) {
  const closes = mark === style.closingQuote;
  const inches = mark === '"' && /\d/.test(before);
  if (!style.closingQuote && !inches) style.closingQuote = QUOTES.get(mark);
  const shown = mark !== '"' || !style.closingQuote ? mark : closes ? "”" : "“";
  const node = styled(shown, style);
  if (closes) style.closingQuote = null;
  return node;
}

function styled(text, style) {
  let node = style.emphasis ? h("em", text) : text;
  if (style.strong) node = h("strong", node);
  return style.closingQuote ? h("span.speech", node) : node;
}

/** One line of a message, with no marks, for a list. */
export function excerpt(text, length = 140) {
  const plain = text.slice(0, length * 2).replace(/[*`]/g, "").replace(/\s+/g, " ").trim();
  return plain.length > length ? `${plain.slice(0, length).trimEnd()}…` : plain;
}
