// The player's view of a story's world. It holds no secret.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { notice, section, tag } from "../ui/parts.js";
import { dial } from "./dial.js";
import { drawMap } from "./map.js";

export default async function worldPanel(play, signal) {
  const node = h("div.parts");
  const draw = async () => {
    const { story } = await get(`${play.path}/state`);
    fill(node, story?.error ? notice("bad", story.error) : story && world(story));
  };
  play.on("change", draw, signal);
  await draw();
  return node;
}

export const listed = (title, items, line) =>
  items.length > 0 && section(title, h("ul.plain-list", items.map((item) => h("li", line(item)))));

function world({ place, time, present, items, inventory, clocks, goals, known, heard, map }) {
  const thing = ({ name, description }) => [h("strong", name), description && h("p.quiet", description)];
  const marks = { done: tag(t("Done"), "good"), failed: tag(t("Failed"), "bad") };
  const goal = ({ text, status }) => h("div.spread", h(`span.${status}`, text), marks[status]?.cloneNode(true));
  const around = [[t("Here"), present.map(({ name }) => name)], [t("In sight"), items]].filter(([, names]) => names.length);
  return [
    h(
      "section.part",
      h("div.spread", h("h3.place", place.name), time && h("span.time", time)),
      h("p", place.description),
      around.length > 0 && h("dl.fields", around.map(([label, names]) => [h("dt", label), h("dd", names.join(", "))])),
    ),
    clocks.length > 0 && section(t("Clocks"), h("div.dials", clocks.map(dial))),
    listed(t("Goals"), goals, goal),
    listed(t("Inventory"), inventory, thing),
    section(t("Map"), drawMap(map)),
    listed(t("What you know"), known, (text) => text),
    listed(t("What you were told"), heard, ({ who, text }) => [h("strong", who), h("p", text)]),
  ];
}
