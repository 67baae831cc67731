import { everything, put } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { nameOf, startChat } from "../library/shelves.js";
import { button } from "../ui/buttons.js";
import { field } from "../ui/fields.js";
import { toast } from "../ui/toast.js";
import { PROMPTS } from "./instructions.js";
import { itemScreen, pictureChooser, readItem } from "./item.js";

const area = (name, label, hint) => ({ name, label, hint, type: "area" });

const LAYOUT = [
  {
    columns: [
      { name: "name", label: t("Name") },
      { name: "nickname", label: t("Name in the chat"), placeholder: t("The same") },
    ],
  },
  area("description", t("Description"), t("Write {{char}} for the character and {{user}} for the player.")),
  area("personality", t("Personality")),
  area("scenario", t("Situation")),
  {
    name: "greetings",
    label: t("Greetings"),
    type: "areas",
    each: (number) => t("Greeting {number}", { number }),
    add: t("Add a greeting"),
  },
  area("examples", t("Example dialogue"), t("Begin each example with <START>.")),
  {
    fold: t("Instructions for the model"),
    fields: [
      ...PROMPTS,
      area("depth_prompt.text", t("Character’s note"), t("The model reads it near the end of every prompt.")),
    ],
  },
  {
    fold: t("About this card"),
    fields: [
      area("creator_notes", t("Notes for players")),
      { columns: [{ name: "creator", label: t("Creator") }, { name: "version", label: t("Version") }] },
      { name: "tags", label: t("Tags"), type: "commas" },
    ],
  },
];

export default async function cardScreen(id) {
  const [stored, books] = await Promise.all([readItem("characters", id), everything("worldbooks")]);
  const { item } = stored;
  const chooseBook = async (book) => {
    await put(`/characters/${id}/book`, { book });
    toast(t("Saved"));
  };
  const options = [[null, t("None")], ...books.map((book) => [book.id, nameOf(book)])];
  const before = () =>
    h("div.columns", pictureChooser("characters", item), field({ label: t("Own book"), options }, item.book_id, chooseBook));
  const tools = button(t("Play"), () => startChat({ character: id }));
  return itemScreen("characters", stored, LAYOUT, { before, tools });
}
