import { h } from "../dom.js";
import { t } from "../i18n.js";
import { tag } from "../ui/parts.js";

export function drawRoll({ name, dice, bonuses, total, difficulty, passed }) {
  return h(
    "div.roll",
    { role: "group", "aria-label": t("The roll") },
    h("strong", name),
    dice.map((face) => h("span.die", String(face))),
    bonuses.map(([reason, add]) => h("span", `${add < 0 ? "−" : "+"}${Math.abs(add)} ${reason}`)),
    h("span", t("{total} against {difficulty}", { total, difficulty })),
    passed ? tag(t("Success"), "good") : tag(t("Failure"), "bad"),
  );
}
