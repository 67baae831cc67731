import { t } from "../i18n.js";
import { itemScreen, pictureChooser, readItem } from "./item.js";

const LAYOUT = [
  { name: "name", label: t("Name") },
  { name: "description", label: t("Description"), type: "area", hint: t("What the characters know about you.") },
];

export default async function personaScreen(id) {
  const stored = await readItem("personas", id);
  return itemScreen("personas", stored, LAYOUT, { before: () => pictureChooser("personas", stored.item) });
}
