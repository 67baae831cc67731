// Plays one turn at a time, and shows it as it happens.

import { get, post, Problem } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { pause } from "../timing.js";
import { button } from "../ui/buttons.js";
import { notice } from "../ui/parts.js";
import { LiveReply } from "./live.js";
import { excerpt } from "./prose.js";
import { turnEvents } from "./stream.js";

const LONG_SILENCE = 4000;
const FIXED_IN_SETTINGS = /^(setup|key_refused|model_unreachable|model_timeout|provider|prompt_too_large)$/;

export class Turns {
  busy = false;
  #stage = h("div");
  #outcome = h("div.stack");
  #unheard = null;
  node = h("div", this.#stage, this.#outcome);

  constructor(play) {
    this.play = play;
  }

  /** `accepted` is called once the server has the player's words. */
  async run(route, body = {}, { accepted } = {}) {
    if (this.busy) return;
    // The same key after a lost request means that the turn is played once at most.
    const asked = JSON.stringify([route, body, this.play.transcript.last?.id]);
    if (this.#unheard?.asked !== asked) this.#unheard = { asked, key: randomKey() };
    const headers = { "Idempotency-Key": this.#unheard.key };
    const path = `${this.play.path}/${route}`;
    const opening = { method: "POST", path, body: { ...body, stream: true }, headers };
    this.#setBusy(true);
    await this.#follow(opening, accepted);
  }

  /** Picks up a turn that was started before a reload, or on another device. */
  async rejoin() {
    if (!this.busy) await this.#follow(null);
  }

  stop() {
    return post(`${this.play.path}/stop`);
  }

  clearOutcome() {
    fill(this.#outcome);
  }

  async #follow(opening, accepted) {
    const turn = { text: "", reasoning: "" };
    let outcome;
    try {
      for await (const [name, data] of turnEvents(this.play.path, opening, this.play.signal)) {
        if (name === "start" && !turn.id) {
          if (!opening && this.busy) return;
          this.#unheard = null;
          accepted?.();
          this.#begin(turn, data);
        }
        this.#hear(turn, name, data);
      }
      if (!turn.id || this.play.signal.aborted) return;
      turn.receipt ??= await get(`${this.play.path}/turns/${turn.id}/receipt`).catch(() => ({}));
      if (turn.receipt.error) throw new Problem(turn.receipt.error);
      outcome = this.#report(turn);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!turn.id && !opening) return;
      outcome = this.#failure(error, turn);
    }
    await this.#end(turn, outcome);
  }

  #begin(turn, { turn: id, kind, answers }) {
    const { transcript, chat } = this.play;
    Object.assign(turn, { id, kind });
    this.#setBusy(true);
    if (kind === "impersonate") {
      this.play.composer.beginDraft();
      return;
    }
    const continued = kind === "continue" ? transcript.last : null;
    turn.joinedLate = continued?.turn === id;
    turn.live = new LiveReply(this.play.speaker ?? chat.character_name, continued?.text);
    transcript.endAt(answers);
    fill(this.#stage, turn.live.node);
    this.#explainSilence(turn);
  }

  /** A local model may finish a helper's job first, which can take a while. */
  async #explainSilence(turn) {
    const silent = () => turn.live.node.isConnected && !turn.text && !turn.reasoning;
    for (await pause(LONG_SILENCE); silent(); await pause(LONG_SILENCE)) {
      const work = await get(`${this.play.path}/background`).catch(() => null);
      if (work && silent()) turn.live.status = work.running.length ? t("Finishing its notes…") : t("Reading the story…");
    }
  }

  #hear(turn, name, data) {
    if (turn.live) turn.live.status = name === "lost" ? t("Connection lost. Reconnecting…") : "";
    if (name === "start") turn.text = turn.reasoning = "";
    if (name === "done") Object.assign(turn, { receipt: data.receipt, text: data.text });
    if (name !== "delta") return;
    turn.text = (data.restart ? "" : turn.text) + (data.text ?? "");
    turn.reasoning += data.reasoning ?? "";
    if (turn.joinedLate) turn.live.discount(turn.text);
    turn.joinedLate = false;
    if (turn.live) turn.live.show(turn.text, turn.reasoning);
    else this.play.composer.showDraft(turn.text);
  }

  #report({ id, kind, text, receipt }) {
    if (kind === "impersonate") this.play.composer.showDraft(text);
    announce(excerpt(text, 5000));
    const why = () => button(t("Backstage"), () => this.play.openPanel("backstage", id), "plain");
    const notes = receipt.warnings?.map((warning) => notice("warn", warning, why())) ?? [];
    const cutShort = receipt.finish === "length" && kind !== "impersonate";
    const more = cutShort && h("div.row", button(t("Continue"), () => this.play.continueReply()));
    return [notes, more];
  }

  #failure(error, turn) {
    const again = { impersonate: () => this.play.impersonate(), continue: () => this.play.continueReply() };
    const retry = turn.id && button(t("Try again"), again[turn.kind] ?? (() => this.play.regenerate()));
    const settings =
      FIXED_IN_SETTINGS.test(error.code) && h("a.button", { href: "/settings" }, t("Model settings"));
    return [notice("bad", error.message, retry, settings)];
  }

  /** The outcome's buttons start a turn, so they appear only once one can be started. */
  async #end(turn, outcome) {
    try {
      if (turn.live) await this.play.transcript.reload(() => fill(this.#stage));
    } finally {
      fill(this.#stage);
      fill(this.#outcome, ...outcome);
      this.#setBusy(false);
    }
    if (turn.id) this.play.emit("change");
  }

  #setBusy(busy) {
    if (busy) this.clearOutcome();
    this.busy = busy;
    this.play.emit("busy");
  }
}

/** `crypto.randomUUID` is missing on a phone, which has no secure context. */
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
