// The side of the chat. A panel is `async (play, signal, subject) => element`.

import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { iconButton } from "../ui/buttons.js";

const PANELS = {
  world: { icon: "map", title: t("World"), load: () => import("../story/world.js") },
  search: { icon: "search", title: t("Search"), load: () => import("./search.js") },
  branches: { icon: "branches", title: t("Branches"), load: () => import("./branches.js") },
  settings: { icon: "sliders", title: t("Chat settings"), load: () => import("./settings.js") },
  backstage: { icon: "backstage", title: t("Backstage"), load: () => import("../backstage/panel.js") },
};

/** Otherwise a panel covers the story. It matches the width in chat.css. */
export const fitsBeside = () => matchMedia("(min-width: 60rem)").matches;

export class Panels {
  current = null;
  node = h("aside.panel", { hidden: true, "aria-labelledby": "panel-title" });
  #visit = new AbortController();
  #buttons = new Map();

  constructor(play) {
    this.play = play;
    play.signal.addEventListener("abort", () => this.#visit.abort());
  }

  /** `named` writes its title beside the icon, where there is room. */
  button(name, { named = false } = {}) {
    const { icon, title } = PANELS[name];
    const button = iconButton(icon, title, () => this.toggle(name), { "aria-expanded": false });
    if (named) button.append(h("span.tool-name", title));
    this.#buttons.set(name, button);
    return button;
  }

  toggle(name) {
    return this.current === name ? this.close() : this.open(name);
  }

  async open(name, subject, { focus = true } = {}) {
    this.#visit.abort();
    const { signal } = (this.#visit = new AbortController());
    const content = await (await PANELS[name].load()).default(this.play, signal, subject);
    if (signal.aborted) return;
    const title = h("h2", { id: "panel-title", tabindex: -1 }, PANELS[name].title);
    const close = iconButton("close", t("Close"), () => this.close());
    fill(this.node, h("div.spread", title, close), h("div.panel-body", { tabindex: 0 }, content));
    this.#mark(name);
    if (focus) (content.querySelector("[type=search]") ?? title).focus();
  }

  close() {
    const opener = this.#buttons.get(this.current);
    this.#visit.abort();
    this.#mark(null);
    fill(this.node);
    opener?.focus();
  }

  makeRoom() {
    if (!fitsBeside()) this.close();
  }

  #mark(name) {
    this.current = name;
    this.node.hidden = !name;
    for (const [own, button] of this.#buttons) button.ariaExpanded = String(own === name);
  }
}
