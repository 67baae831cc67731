// What the library holds, and what can be done with each kind of thing.

import { everything, post, put } from "../api.js";
import { ago, t } from "../i18n.js";
import { go, refresh } from "../router.js";
import { ask } from "../ui/dialog.js";
import { deleteWithUndo } from "../ui/undo.js";

export async function startChat(subject) {
  const chat = await post("/chats", subject);
  await go(`/chats/${chat.id}`);
}

export const chatExports = ({ id }) => [
  { label: t("Export for SillyTavern"), download: `/chats/${id}/export?format=jsonl` },
  { label: t("Export as Markdown"), download: `/chats/${id}/export?format=md` },
];

const edit = (kind, item) => ({ label: t("Edit"), run: () => go(`/${kind}/${item.id}`) });

function forNewChats(item, path, body) {
  const label = item.is_default ? t("Stop using for new chats") : t("Use for new chats");
  return { label, run: () => put(path, body).then(refresh) };
}

const makeDefault = (kind, item) => forNewChats(item, `/${kind}/default`, { id: item.is_default ? null : item.id });

const changed = (item) => (item.is_default ? t("Used for new chats") : ago(item.updated));

export const SHELVES = {
  chats: {
    title: t("Chats"),
    empty: t("No chats yet. Pick a character or a story to begin one."),
    picture: (chat) => ["characters", chat.character],
    detail: (chat) =>
      [
        chat.character_name !== chat.title && chat.character_name,
        chat.scenario === "story" && t("Story"),
        chat.length === 1 ? t("1 message") : t("{count} messages", { count: chat.length }),
        ago(chat.updated),
      ]
        .filter(Boolean)
        .join(" · "),
    actions: chatExports,
  },
  characters: {
    title: t("Characters"),
    empty: t("No characters yet. Drop a card anywhere on this page, or write one."),
    create: t("New character"),
    picture: (item) => ["characters", item.id],
    play: (item) => startChat({ character: item.id }),
    actions: (item) => [
      edit("characters", item),
      { label: t("Export as PNG"), download: `/characters/${item.id}/export?format=png` },
      { label: t("Export as JSON"), download: `/characters/${item.id}/export?format=json` },
      { label: t("Export as CHARX"), download: `/characters/${item.id}/export?format=charx` },
    ],
  },
  stories: {
    title: t("Stories"),
    empty: t("No stories yet. Drop a story file anywhere on this page, or write one."),
    create: t("New story"),
    picture: () => [],
    play: (item) => startChat({ story: item.id }),
    actions: (item) => [edit("stories", item), { label: t("Export"), download: `/stories/${item.id}/export` }],
  },
  worldbooks: {
    title: t("Books"),
    empty: t("A book holds lore that comes up when it is mentioned. Drop one here, or write one."),
    create: t("New book"),
    detail: changed,
    actions: (item) => [
      forNewChats(item, `/worldbooks/${item.id}/default`, { on: !item.is_default }),
      { label: t("Export"), download: `/worldbooks/${item.id}/export` },
    ],
  },
  personas: {
    title: t("Personas"),
    empty: t("A persona is who you are in a story: a name, and what others know of you."),
    create: t("New persona"),
    picture: (item) => ["personas", item.id],
    detail: changed,
    actions: (item) => [makeDefault("personas", item)],
  },
  presets: {
    title: t("Presets"),
    empty: t("A preset holds instructions and samplers to use in many chats."),
    create: t("New preset"),
    detail: changed,
    actions: (item) => [makeDefault("presets", item)],
  },
};

/** The bundled stories, which cannot be changed, are at version 0. */
export const isBundled = (item) => item.version === 0;

export const nameOf = (item) => item.title || item.name || t("Untitled");

/** Chats cannot outlive their character or story, so they go with it if the player agrees. */
export async function erase(kind, item, redraw) {
  const name = nameOf(item);
  const owner = { characters: "character", stories: "story" }[kind];
  const chats = owner ? (await everything("chats")).filter((chat) => chat[owner] === item.id) : [];
  const warning = t("Its chats ({count}) will be deleted too.", { count: chats.length });
  if (chats.length && !(await ask(t("Delete {name}?", { name }), warning, t("Delete all")))) return;
  const paths = [...chats.map((chat) => `/chats/${chat.id}`), `/${kind}/${item.id}`];
  await deleteWithUndo(t("Deleted {name}.", { name }), paths, redraw);
}
