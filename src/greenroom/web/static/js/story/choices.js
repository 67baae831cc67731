// Under the last reply of a story: what has just happened, and what the player can do next.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { button } from "../ui/buttons.js";
import { notice, tag } from "../ui/parts.js";
import { drawRoll } from "./roll.js";

const NEWS = { item: t("Item"), clue: t("Clue"), hint: t("Hint"), reveal: t("Secret"), goal: t("Goal") };

export default function storyFoot(play) {
  const node = h("div.stack");
  const draw = async () => {
    const { story } = await get(`${play.path}/state`);
    fill(node, story?.error ? notice("bad", story.error) : story && situation(play, story));
  };
  play.on("change", draw);
  play.on("busy", () => (node.hidden = play.turns.busy));
  draw();
  return node;
}

function situation(play, { place, time, roll, surfacing, choices, ending, rewind_to: rewindTo }) {
  const news = surfacing.filter(({ kind }) => kind in NEWS);
  const choose = ({ id, text }) =>
    button(text, () => {
      play.composer.focus();
      return play.turns.run("turns", { choice: id });
    });
  const changed = t("An earlier message was changed, and the world does not follow that change.");
  return [
    roll && drawRoll(roll),
    news.map(({ kind, text }) => h("p.news", tag(NEWS[kind], "good"), text)),
    rewindTo && notice("warn", changed, button(t("Rewind to it"), () => play.select(rewindTo))),
    ending
      ? h("section.ending", h("p.speaker", t("The end")), h("h2", ending.name), h("p.prose", ending.description))
      : [
          h("p.whereabouts", [place.name, time].filter(Boolean).join(" · ")),
          h("div.choices", { role: "group", "aria-label": t("Choices") }, choices.map(choose)),
        ],
  ];
}
