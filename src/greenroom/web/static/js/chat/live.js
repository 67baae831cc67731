// The reply that is being written.

import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { prose } from "./prose.js";

export class LiveReply {
  #frame = 0;
  #status = h("span.quiet");
  #thoughts = h("div.reasoning");
  #fold = h("details.fold", { hidden: true }, h("summary", t("Reasoning")), this.#thoughts);
  #prose = h("div.prose");

  /** `continued` is the stored text that it extends, if any. */
  constructor(name, continued = "") {
    this.continued = continued;
    const header = h("header", h("span.speaker", name), this.#status);
    const attributes = { "aria-label": name, "aria-busy": true };
    this.node = h("article.message.assistant.live", attributes, header, this.#fold, this.#prose);
    this.show("", "");
  }

  set status(text) {
    this.#status.textContent = text;
  }

  /** However fast the parts come, it is drawn once a frame. */
  show(text, reasoning) {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      this.#fold.hidden = !reasoning;
      this.#thoughts.textContent = reasoning;
      const blocks = prose(this.continued + text);
      fill(this.#prose, blocks.length ? blocks : h("p"));
    });
  }

  /** Joining late, the stored text already ends with some of what is streamed again. */
  discount(streamed) {
    let length = Math.min(streamed.length, this.continued.length);
    while (length && !this.continued.endsWith(streamed.slice(0, length))) length--;
    this.continued = this.continued.slice(0, this.continued.length - length);
  }
}
