// Where the player writes. The text stays in the browser's storage until the server has it.

import { h } from "../dom.js";
import { dropDraft, keepDraft, readDraft } from "../drafts.js";
import { t } from "../i18n.js";
import { iconButton } from "../ui/buttons.js";

const hasKeyboard = () => matchMedia("(hover: hover)").matches;

export class Composer {
  #own = "";

  constructor(play) {
    this.play = play;
    this.box = h("textarea", {
      rows: 1,
      "aria-label": t("Your message"),
      placeholder: t("What do you say or do?"),
      value: readDraft(play.path) ?? "",
      oninput: () => this.#set(this.box.value),
      onkeydown: (event) => this.#pressed(event),
    });
    const draft = iconButton("quill", t("Draft my line"), () => play.impersonate());
    const send = iconButton("send", t("Send"), () => this.send());
    const stop = iconButton("stop", t("Stop"), () => play.turns.stop(), { hidden: true });
    for (const main of [send, stop]) main.classList.add("primary");
    this.node = h("div.composer", draft, this.box, send, stop);
    play.on("busy", () => {
      const { busy } = play.turns;
      const focused = [send, stop].includes(document.activeElement);
      [send.hidden, stop.hidden, draft.disabled] = [busy, !busy, busy];
      if (!busy) this.box.readOnly = false;
      if (focused) this.focus();
    });
  }

  focus() {
    if (hasKeyboard()) this.box.focus();
  }

  async send() {
    const text = this.box.value;
    if (!text.trim()) return;
    // Whatever has been typed since the click is the start of the next message.
    const accepted = () => this.#set(this.box.value.replace(text, ""));
    await this.play.turns.run("turns", { text }, { accepted });
  }

  /** A drafted line goes after what the player has written, never over it. */
  beginDraft() {
    this.#own = this.box.value.trim();
    this.box.readOnly = true;
  }

  showDraft(text) {
    this.#set([this.#own, text].filter(Boolean).join("\n\n"));
  }

  #set(text) {
    if (this.box.value !== text) this.box.value = text;
    if (text) keepDraft(this.play.path, text);
    else dropDraft(this.play.path);
    this.fit();
  }

  fit() {
    if (CSS.supports("field-sizing", "content")) return;
    this.box.style.height = "auto";
    this.box.style.height = `${this.box.scrollHeight}px`;
  }

  #pressed(event) {
    // An input method's Enter picks a word. Safari marks it only by this key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    if (!hasKeyboard() && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.send();
  }
}
