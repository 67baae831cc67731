// Kept in cookies, which the server reads to draw the page right from its first paint.

import { h } from "../dom.js";
import { language, t } from "../i18n.js";
import { field } from "../ui/fields.js";

const YEAR = 365 * 24 * 3600;

function remember(name, value) {
  document.cookie = `greenroom_${name}=${value}; path=/; max-age=${YEAR}; samesite=lax`;
}

export default function appearanceSection() {
  const { dataset } = document.documentElement;
  const look = (name, label, options) =>
    field({ label, options }, dataset[name], (value) => remember(name, (dataset[name] = value)));
  const languages = [["en", "English"], ["zh-Hans", "简体中文"]];
  const speak = (chosen) => {
    remember("language", chosen);
    location.reload();
  };
  return h(
    "section.stack",
    h("h2", t("Appearance")),
    h(
      "div.columns",
      look("theme", t("Theme"), [["", t("As the device")], ["light", t("Light")], ["dark", t("Dark")]]),
      look("size", t("Text size"), [["small", t("Small")], ["", t("Medium")], ["large", t("Large")]]),
      field({ label: t("Language"), options: languages }, language, speak),
    ),
  );
}
