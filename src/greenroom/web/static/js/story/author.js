// Everything, secrets included. Nothing is fetched until the player asks for it.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { labelOf } from "../editors/schema-form.js";
import { t } from "../i18n.js";
import { button } from "../ui/buttons.js";
import { notice, section, tag } from "../ui/parts.js";
import { dial } from "./dial.js";
import { listed } from "./world.js";

export function authorTab(play) {
  const reveal = async () => {
    fill(node, secrets(await get(`${play.path}/author-view`)));
    node.focus({ preventScroll: true });
  };
  const warning = t("The author’s view shows every secret of this story, and will spoil it.");
  const node = h("div.parts", { tabindex: -1 }, notice("warn", warning, button(t("Show the secrets"), reveal)));
  return node;
}

function secrets({ beat, truths, undercurrents, objectives, cast, clues, clocks, items }) {
  const marked = (text, word, good) => h("div.spread", h("span", text), tag(word, good ? "good" : ""));
  const member = ({ name, place, secret, lies }) => [
    marked(h("strong", name), place ?? t("Nowhere")),
    secret && h("p", secret),
    lies.map((lie) => h("p.quiet", t("Lies: {text}", { text: lie }))),
  ];
  return [
    section(t("The beat"), marked(beat.task || t("None"), labelOf(beat.phase)), beat.directions.map((text) => h("p.quiet", text))),
    listed(t("Truths"), truths, ({ text }) => text),
    listed(t("Undercurrents"), undercurrents, ({ secret, visibility }) => marked(secret, labelOf(visibility), visibility === "revealed")),
    listed(t("Objectives"), objectives, ({ task, status }) => marked(task, labelOf(status), status === "done")),
    listed(t("Cast"), cast, member),
    listed(t("Clues"), clues, ({ text, known }) => marked(text, known ? t("Known") : t("Hidden"), known)),
    listed(t("Items"), items, ({ name, holder }) => marked(name, holder ?? t("Nowhere"))),
    clocks.length > 0 && section(t("Clocks"), h("div.dials", clocks.map(dial))),
  ];
}
