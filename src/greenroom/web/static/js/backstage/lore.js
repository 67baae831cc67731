// Which lore fired or was left out, and why.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { fold, notice } from "../ui/parts.js";

const MOST_LISTED = 5;

/** `open(line)` makes the title a button. Without it, the title links to the book's editor. */
export function loreReport({ fired, dropped, more_dropped: more = 0, warnings = [] }, open) {
  const line = (entry) => {
    const title = entry.title || t("Entry {number}", { number: entry.uid });
    const link = open
      ? h("button.link", { onclick: () => open(entry) }, title)
      : h("a", { href: `/worldbooks/${entry.book}?entry=${entry.uid}` }, title);
    const size = entry.tokens > 0 && h("span.quiet", t("{count} tokens", { count: entry.tokens }));
    return h("li", h("div.spread", link, size), h("p.quiet", entry.reason));
  };
  const list = (entries) => h("ul.lines", entries.map(line));
  const rest = fired.length > MOST_LISTED + 1 ? fired.slice(MOST_LISTED) : [];
  return [
    warnings.map((warning) => notice("warn", warning)),
    fired.length ? list(fired.slice(0, fired.length - rest.length)) : h("p.quiet", t("No entry fires.")),
    rest.length > 0 && fold(t("{count} more", { count: rest.length }), () => list(rest)),
    dropped.length > 0 && fold(t("Left out ({count})", { count: dropped.length + more }), () => list(dropped)),
  ];
}
