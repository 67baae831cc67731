// One open chat: what its parts share, and what the player can ask of it.
// It emits "busy" when a turn starts or ends, and "change" when the kept path has changed.

import { get, post } from "../api.js";
import { Composer } from "./composer.js";
import { drawMessage } from "./message.js";
import { Panels } from "./panels.js";
import { Transcript } from "./transcript.js";
import { Turns } from "./turns.js";

const PLAIN_SCENARIOS = ["direct", "classic", "agentic", "agentic-worldbook"];

export class Play {
  #events = new EventTarget();
  #stale = false;

  constructor(id, signal) {
    this.path = `/chats/${id}`;
    this.signal = signal;
    this.transcript = new Transcript(this.path, (...shown) => drawMessage(this, ...shown));
    this.turns = new Turns(this);
    this.composer = new Composer(this);
    this.panels = new Panels(this);
    this.on("busy", () => this.#stale && this.changedInPlace());
  }

  async load() {
    [this.chat] = await Promise.all([get(this.path), this.transcript.reload()]);
  }

  /** A chat keeps its story while it is played in another scenario. */
  get isStory() {
    return Boolean(this.chat.story) && !PLAIN_SCENARIOS.includes(this.chat.scenario);
  }

  get speaker() {
    return this.transcript.messages.findLast((message) => message.role === "assistant")?.name;
  }

  on(name, listener, signal = this.signal) {
    this.#events.addEventListener(name, listener, { signal });
  }

  emit(name) {
    this.#events.dispatchEvent(new Event(name));
  }

  regenerate() {
    return this.turns.run("regenerate");
  }

  async continueReply() {
    await this.transcript.showEnd();
    await this.turns.run("continue");
  }

  impersonate() {
    return this.turns.run("impersonate");
  }

  async swipe(message, by) {
    const other = message.swipes[message.swipes.indexOf(message.id) + by];
    if (!other || this.turns.busy) return;
    const { activeElement: pressed } = document;
    const hadFocus = this.transcript.nodeOf(message.id)?.contains(pressed);
    await this.select(other, { follow: true });
    const node = this.transcript.nodeOf(other) ?? (await this.transcript.showAround(other));
    if (!hadFocus) return;
    const again = [...node.querySelectorAll(":enabled")].find((tool) => tool.title === pressed.title);
    (again ?? node).focus({ preventScroll: true });
  }

  async select(message, { follow = false } = {}) {
    await post(`${this.path}/select`, { message, follow });
    this.turns.clearOutcome();
    await this.transcript.reload();
    this.emit("change");
  }

  /** During a turn, it waits for the turn's end. */
  async changedInPlace() {
    this.#stale = this.turns.busy;
    if (this.signal.aborted || this.#stale) return;
    await this.transcript.reloadInPlace();
    this.emit("change");
  }

  /** Scrolls to a kept message, however far back it is. */
  async reveal(id) {
    this.panels.makeRoom();
    const node = await this.transcript.showAround(id);
    node?.classList.add("found");
    node?.focus({ preventScroll: true });
  }

  openPanel(name, subject) {
    return this.panels.open(name, subject);
  }
}
