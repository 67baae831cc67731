// The map of branches: each place where the story could go more than one way, and its forks.

import { everything, get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { section, tag } from "../ui/parts.js";
import { excerpt } from "./prose.js";

export default async function branchesPanel(play, signal) {
  const node = h("div.stack");
  const draw = async () => {
    const [{ branches }, chats] = await Promise.all([get(`${play.path}/branches`), everything("chats")]);
    const splits = [...Map.groupBy(branches, (branch) => branch.parent).values()];
    const kept = (split) => split.some((branch) => branch.kept);
    const map = (some) => h("ol.branch-map", some.toSorted((a, b) => a[0].position - b[0].position).map((split) => drawSplit(play, split)));
    const elsewhere = splits.filter((split) => !kept(split));
    const { id, forked_from: origin } = play.chat;
    const forks = chats.filter((chat) => chat.forked_from === id || chat.id === origin);
    const fork = (chat) => h("li.spread", h("a", { href: `/chats/${chat.id}` }, chat.title), chat.id === origin && tag(t("Original")));
    fill(
      node,
      splits.length ? map(splits.filter(kept)) : h("p.empty", t("The story has gone only one way. Another reply, or a rewind, makes a branch.")),
      elsewhere.length > 0 && section(t("Off the present path"), map(elsewhere)),
      forks.length > 0 && section(t("Forks"), h("ul.lines", forks.map(fork))),
    );
  };
  play.on("change", draw, signal);
  await draw();
  return node;
}

function drawSplit(play, split) {
  const follow = async ({ id, kept }) => {
    if (play.turns.busy) return;
    if (!kept) await play.select(id, { follow: true });
    await play.reveal(id);
  };
  const option = (branch) =>
    h(
      "li",
      h(
        "button",
        { "aria-current": branch.kept || null, onclick: () => follow(branch) },
        excerpt(branch.text, 110),
        branch.played_on && !branch.kept && [" ", tag(t("Goes on"))],
      ),
    );
  const [{ position, name }] = split;
  return h("li", h("p.quiet", t("Message {number}", { number: position + 1 }), ` · ${name}`), h("ul", split.map(option)));
}
