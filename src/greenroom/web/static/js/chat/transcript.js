// A window onto the kept path. However long the chat, only a few pages are ever in the document.

import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { iconButton } from "../ui/buttons.js";
import { isDoomed } from "../ui/undo.js";

const FIRST_PAGE = 12;
const PAGE = 20;
const MOST_SHOWN = 100;
const LOOK_AHEAD = 1500;
const NEAR_THE_END = 60;

export class Transcript {
  messages = [];
  #nodes = new Map();
  #atStart = false;
  #atEnd = true;
  #following = true;
  #paging = false;
  #generation = 0;
  #lastTop = 0;
  #list = h("div");

  /** `draw(message, isLast)` makes a message's element. */
  constructor(path, draw) {
    this.path = path;
    this.draw = draw;
    /** What follows the last message: the reply in progress, errors and choices. */
    this.foot = h("div.foot");
    const column = h("div.column", this.#list, this.foot);
    const region = { role: "region", "aria-label": t("The story so far"), tabindex: 0 };
    this.scroller = h("div.transcript", { ...region, onscroll: () => this.#scrolled() }, column);
    this.jump = iconButton("down", t("Go to the latest"), () => this.showEnd(), { hidden: true });
    const resizes = new ResizeObserver(() => this.#following && this.#toBottom());
    resizes.observe(column);
    resizes.observe(this.scroller);
  }

  get last() {
    return this.#atEnd ? this.messages.at(-1) : undefined;
  }

  nodeOf(id) {
    return this.#nodes.get(id)?.node;
  }

  async showEnd() {
    this.#following = true;
    await (this.last ? this.#toBottom() : this.reload());
  }

  /** Reads the end of the kept path again. Messages that have not changed keep their elements. */
  async reload(beforeShowing) {
    const generation = ++this.#generation;
    const limit = this.#following ? FIRST_PAGE : MOST_SHOWN;
    const page = await this.#page({ limit });
    if (generation !== this.#generation) return;
    const joint = this.messages.findIndex((message) => message.id === page[0]?.parent);
    if (joint < 0) this.#atStart = page.length < limit;
    this.#atEnd = true;
    beforeShowing?.();
    this.#show([...this.messages.slice(0, joint + 1), ...page], "start");
  }

  /** Reads what is shown again, after a change to it, and stays in the same place. */
  async reloadInPlace() {
    const generation = ++this.#generation;
    const parent = this.messages[0]?.parent;
    const limit = this.messages.length + PAGE;
    const page = await this.#page(this.#atEnd || !parent ? { limit } : { limit, after: parent });
    if (generation !== this.#generation) return;
    const from = this.messages[0]?.id;
    this.#atStart = !page[0]?.parent;
    if (!this.#atEnd && !parent) return this.showAround(from);
    this.#atEnd ||= page.length < limit;
    this.#show(page, "start");
  }

  async showAround(id) {
    const generation = ++this.#generation;
    const [before, found, after] = await Promise.all([
      this.#page({ before: id, limit: PAGE }),
      get(`${this.path}/messages/${id}`),
      this.#page({ after: id, limit: PAGE }),
    ]);
    if (generation !== this.#generation) return;
    [this.#atStart, this.#atEnd] = [before.length < PAGE, after.length < PAGE];
    this.#following = false;
    this.#show([...before, found, ...after]);
    this.nodeOf(id)?.scrollIntoView({ block: "center" });
    return this.nodeOf(id);
  }

  /** Shows the path up to a message that is being answered, or nothing. */
  endAt(tip) {
    this.#generation++;
    const known = this.messages.findIndex((message) => message.id === tip?.id);
    const parent = this.messages.findIndex((message) => message.id === tip?.parent);
    if (known < 0 && parent < 0) this.#atStart = !tip?.parent;
    this.#atEnd = this.#following = true;
    const added = tip ? [{ swipes: [tip.id], ...tip }] : [];
    const earlier = this.messages.slice(0, (known < 0 ? parent : known) + 1);
    this.#show(known < 0 ? [...earlier, ...added] : earlier, "start");
  }

  /** What followed a deleted message moves up. */
  forget({ id, parent }) {
    const rest = this.messages.filter((message) => message.id !== id);
    this.#show(rest.map((message) => (message.parent === id ? { ...message, parent } : message)));
  }

  async #page(query) {
    return (await get(`${this.path}/messages`, query)).messages;
  }

  /** `trim` names the side that gives way when there are too many. */
  #show(messages, trim) {
    if (messages.length > MOST_SHOWN) {
      if (trim === "start") [messages, this.#atStart] = [messages.slice(-MOST_SHOWN), false];
      else [messages, this.#atEnd] = [messages.slice(0, MOST_SHOWN), false];
    }
    this.messages = messages;
    const old = this.#nodes;
    const shown = messages.filter(({ id }) => !isDoomed(`${this.path}/messages/${id}`));
    this.#nodes = new Map();
    for (const message of shown) {
      const isLast = this.#atEnd && message === shown.at(-1);
      const key = JSON.stringify([message, isLast]);
      const same = old.get(message.id)?.key === key;
      this.#nodes.set(message.id, same ? old.get(message.id) : { key, node: this.draw(message, isLast) });
    }
    this.#inPlace(() => this.#arrange([...this.#nodes.values()].map(({ node }) => node)));
  }

  /** Elements that stay are not moved, so that they keep their focus and open folds. */
  #arrange(nodes) {
    const staying = new Set(nodes);
    for (const child of [...this.#list.children]) if (!staying.has(child)) child.remove();
    let next = this.#list.firstChild;
    for (const node of nodes) {
      if (node === next) next = next.nextSibling;
      else this.#list.insertBefore(node, next);
    }
    this.foot.hidden = !this.#atEnd;
  }

  /** Safari has no scroll anchoring, so the reader's place is kept by hand. */
  #inPlace(change) {
    const anchor = [...this.#nodes.values()].find(({ node }) => node.isConnected)?.node;
    const top = anchor?.offsetTop;
    change();
    if (!this.scroller.isConnected) return;
    if (this.#following) this.#toBottom();
    else if (anchor && anchor.offsetTop !== top) this.scroller.scrollTop += anchor.offsetTop - top;
  }

  #toBottom() {
    this.scroller.scrollTop = this.scroller.scrollHeight;
    this.#scrolled();
  }

  async #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (!clientHeight) return;
    const below = scrollHeight - scrollTop - clientHeight;
    // Text that grows moves the end away too, so only scrolling up stops the following.
    if (below < NEAR_THE_END) this.#following = this.#atEnd;
    else if (scrollTop < this.#lastTop || !this.#atEnd) this.#following = false;
    this.#lastTop = scrollTop;
    this.jump.hidden = this.#following;
    const older = scrollTop < (this.#following ? 1 : LOOK_AHEAD) && !this.#atStart;
    const newer = below < LOOK_AHEAD && !this.#atEnd;
    if (this.#paging || !this.messages.length || !(older || newer)) return;
    this.#paging = true;
    await this.#extend(older).finally(() => (this.#paging = false));
    this.#scrolled();
  }

  async #extend(older) {
    const generation = this.#generation;
    const edge = older ? { before: this.messages[0].id } : { after: this.messages.at(-1).id };
    const page = await this.#page({ ...edge, limit: PAGE });
    if (generation !== this.#generation) return;
    if (older) this.#atStart = page.length < PAGE;
    else this.#atEnd = page.length < PAGE;
    if (older) this.#show([...page, ...this.messages], "end");
    else this.#show([...this.messages, ...page], "start");
  }
}
