// One message, with what the player can do to it.

import { get, patch, post } from "../api.js";
import { fill, h } from "../dom.js";
import { dropDraft, keepDraft, readDraft } from "../drafts.js";
import { t } from "../i18n.js";
import { go } from "../router.js";
import { button, iconButton } from "../ui/buttons.js";
import { openDialog } from "../ui/dialog.js";
import { menuButton } from "../ui/menu.js";
import { fold, tag, verbatim } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { deleteWithUndo } from "../ui/undo.js";
import { prose } from "./prose.js";

export function drawMessage(play, message, isLast) {
  const path = `${play.path}/messages/${message.id}`;
  const text = h("div.prose", prose(message.text));
  const edit = () => node.querySelector(".editor") ?? startEditing(play, message, path, text);
  const node = h(
    `article.message.${message.role}.${isLast ? "last" : ""}.${message.hidden ? "muted" : ""}`,
    { "aria-label": message.name, tabindex: -1, onedit: edit },
    h(
      "header",
      h("span.speaker", message.name),
      message.incomplete && tag(t("Incomplete"), "warn"),
      message.hidden && tag(t("Hidden from the model")),
    ),
    message.reasoning && fold(t("Reasoning"), () => h("div.reasoning", message.reasoning)),
    text,
    h(
      "div.tools",
      swipes(play, message),
      isLast && message.role === "assistant" && iconButton("again", t("Another reply"), () => play.regenerate()),
      iconButton("edit", t("Edit"), edit),
      menuButton(t("More for this message"), () => actions(play, message, path, isLast, edit)),
    ),
  );
  if (readDraft(path) !== null) edit();
  return node;
}

function swipes(play, message) {
  const [at, count] = [message.swipes.indexOf(message.id), message.swipes.length];
  const step = (name, label, by, disabled) =>
    iconButton(name, label, () => play.swipe(message, by), { disabled });
  return (
    count > 1 &&
    h(
      "span.swipes",
      step("previous", t("Previous version"), -1, at === 0),
      h("span", `${at + 1} / ${count}`),
      step("next", t("Next version"), 1, at === count - 1),
    )
  );
}

function actions(play, message, path, isLast, edit) {
  const isReply = message.role === "assistant";
  const hide = async () => {
    await patch(path, { hidden: !message.hidden });
    await play.changedInPlace();
  };
  const fork = async () => {
    const chat = await post(`${play.path}/fork`, { message: message.id });
    await go(`/chats/${chat.id}`);
  };
  const showRaw = async () => {
    const { raw, text } = await get(path);
    openDialog(t("Raw output"), verbatim(raw || text));
  };
  const erased = (gone) => {
    if (gone) play.transcript.forget(message);
    return play.changedInPlace();
  };
  const erase = () => deleteWithUndo(t("Message deleted."), [path], erased);
  return [
    { label: t("Edit"), run: edit },
    isLast && isReply && { label: t("Continue"), keys: "Alt C", run: () => play.continueReply() },
    message.turn && { label: t("How this was made"), run: () => play.openPanel("backstage", message.turn) },
    isReply && { label: t("Raw output"), run: showRaw },
    !isLast && { label: t("Rewind to here"), run: () => rewind(play, message) },
    { label: t("Fork from here"), run: fork },
    { label: message.hidden ? t("Show to the model") : t("Hide from the model"), run: hide },
    { label: t("Delete"), danger: true, run: erase },
  ];
}

async function rewind(play, message) {
  const { leaf } = await get(play.path);
  await play.select(message.id);
  const action = { label: t("Undo"), run: () => play.select(leaf) };
  toast(t("Rewound. Nothing was deleted."), { action });
}

function startEditing(play, message, path, text) {
  const close = () => {
    dropDraft(path);
    fill(text, prose(message.text));
    text.parentNode.focus({ preventScroll: true });
  };
  const save = async () => {
    if (box.value !== message.text) await patch(path, { text: box.value });
    close();
    await play.changedInPlace();
  };
  const saveAndAnswer = () =>
    play.turns.run("regenerate", { message: message.id, text: box.value }, { accepted: close });
  const onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") close();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
    event.stopPropagation();
  };
  const box = h("textarea", {
    "aria-label": t("Message text"),
    value: readDraft(path) ?? message.text,
    oninput: () => keepDraft(path, box.value),
    onkeydown,
  });
  const buttons = h(
    "div.row",
    button(t("Save"), save, "primary"),
    message.role === "user" && button(t("Save and get a new reply"), saveAndAnswer),
    button(t("Cancel"), close, "plain"),
  );
  fill(text, h("div.editor.stack", box, buttons));
  box.focus();
}
