import { everything, get, patch } from "../api.js";
import { fill, h } from "../dom.js";
import { PROMPTS, SAMPLERS } from "../editors/instructions.js";
import { t } from "../i18n.js";
import { nameOf } from "../library/shelves.js";
import { refresh } from "../router.js";
import { field } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { notice } from "../ui/parts.js";

const SCENARIOS = {
  direct: t("Direct: the Actor alone"),
  classic: t("Classic: memory and summaries"),
  agentic: t("Directed: a director, memory and summaries"),
  "agentic-worldbook": t("Directed, with books"),
  story: t("Story: rules, dice and secrets"),
};

export default async function settingsPanel(play) {
  const [chat, { scenarios }, books, personas, presets] = await Promise.all([
    get(play.path),
    get("/scenarios"),
    ...["worldbooks", "personas", "presets"].map((kind) => everything(kind)),
  ]);
  const own = chat.character && (await get(`/characters/${chat.character}`)).item.book_id;
  const named = (items) => items.map((item) => [item.id, nameOf(item)]);
  const ownBook = books.find((book) => book.id === own);
  const warnings = h("div.stack");
  const warn = () => fill(warnings, play.chat.warnings.map((text) => notice("warn", text)));
  const save = async (changes) => {
    const before = play.chat;
    play.chat = await patch(play.path, changes);
    warn();
    await (before.scenario !== play.chat.scenario ? refresh() : play.changedInPlace());
  };
  const layout = [
    { name: "title", label: t("Title") },
    { name: "note", label: t("Author’s note"), type: "area", hint: t("The Actor reads it on every turn.") },
    { name: "scenario", label: t("Scenario"), options: scenarios.map(({ name }) => [name, SCENARIOS[name] ?? name]) },
    warnings,
    books.length > 0 && {
      name: "worldbooks",
      label: t("Books"),
      type: "several",
      options: named(books.filter((book) => book !== ownBook)),
      hint: ownBook && t("The character’s own book, {name}, is always used.", { name: nameOf(ownBook) }),
    },
    personas.length > 0 && personaPicker(named(personas)),
    { name: "persona.name", label: t("Your name") },
    { name: "persona.description", label: t("About you"), type: "area" },
    { fold: t("Samplers"), fields: [{ name: "preset", label: t("Preset"), options: [[null, t("None")], ...named(presets)] }, SAMPLERS] },
    {
      fold: t("Instructions for the model"),
      fields: [
        ...PROMPTS,
        { name: "speak_for_player", label: t("The Actor may write my lines"), type: "check" },
        { name: "name_speakers", label: t("Put each speaker’s name before their text"), type: "check" },
      ],
    },
  ];
  const node = h("div.flush", form({ layout, value: chat, draft: `${play.path}/settings`, save }));
  warn();
  return node;
}

/** Copies a persona from the library into the two fields that follow it. */
function personaPicker(options) {
  const picker = field({ label: t("Play as"), options: [[null, t("Pick a persona…")], ...options] }, null, async (id) => {
    if (!id) return;
    const { value } = await get(`/personas/${id}`);
    const name = picker.nextElementSibling;
    for (const [holder, text] of [[name, value.name], [name.nextElementSibling, value.description]]) {
      const control = holder.querySelector("input, textarea");
      control.value = text;
      control.dispatchEvent(new Event("input"));
    }
  });
  return picker;
}
