import { t } from "../i18n.js";
import { PROMPTS, SAMPLERS } from "./instructions.js";
import { itemScreen, readItem } from "./item.js";

export default async function presetScreen(id) {
  const layout = [{ name: "name", label: t("Name") }, ...PROMPTS, SAMPLERS];
  return itemScreen("presets", await readItem("presets", id), layout);
}
