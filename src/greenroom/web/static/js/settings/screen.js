import { h } from "../dom.js";
import { t } from "../i18n.js";
import { backLink } from "../ui/buttons.js";
import appearanceSection from "./appearance.js";
import connectionSection from "./connection.js";
import phoneSection from "./phone.js";

export default async function settingsScreen(_, signal) {
  const sections = await Promise.all([connectionSection(signal), phoneSection(signal), appearanceSection()]);
  const docs = h("p.quiet", h("a", { href: "/docs", target: "_blank" }, t("The HTTP API, for developers")));
  const header = h("header.page-title", backLink("/", t("Library")), h("h1", t("Settings")));
  return { title: t("Settings"), node: h("div.page.narrow", header, h("main.settings", sections, docs)) };
}
