// What the player should know, or be asked, before a chat's first turn.

import { get, patch, post, put } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { modelStatus } from "../model-status.js";
import { notice } from "../ui/parts.js";

const NAMELESS = "User";

/** A model that is not ready is shown in any chat, however far it has come. */
export async function advise(play, node) {
  const fresh = () => !play.transcript.messages.some((message) => message.role === "user");
  const warn = (warnings) => warnings.map((warning) => notice("warn", warning));
  const status = modelStatus(play.signal, fresh);
  const notes = h("div.stack", warn(play.chat.warnings));
  fill(node, fresh() && play.chat.persona.name === NAMELESS && askName(play), status.node, notes);
  const ready = await status.ready;
  const clear = () => fresh() || fill(node);
  play.on("busy", clear);
  play.on("change", clear);
  if (ready && fresh()) fill(notes, warn((await get(`${play.path}/advice`)).warnings));
}

/** The answer becomes the persona of new chats too, so that it is asked once. */
function askName(play) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const persona = { ...play.chat.persona, name: box.value };
    play.chat = await patch(play.path, { persona });
    node.remove();
    play.composer.focus();
    await put("/personas/default", { id: (await post("/personas", persona)).id });
    await play.changedInPlace();
  };
  const box = h("input", { id: "own-name", required: true, autocomplete: "off" });
  const question = h("label", { for: box.id }, t("What is your name in this story?"));
  const node = h("form.notice.question", { onsubmit }, question, h("div.spread", box, h("button.button", t("Save"))));
  play.on("busy", () => node.remove());
  return node;
}
