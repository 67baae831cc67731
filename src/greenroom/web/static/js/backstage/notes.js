// What the director and the memory keep, as kinds of collection.

import { get } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { notice } from "../ui/parts.js";
import { collection } from "./collection.js";

const TEXT = { name: "text", label: t("Text"), type: "area" };
const KNOWN_BY = { name: "known_by", label: t("Known by"), type: "commas", placeholder: t("Anyone") };
const FACT_KINDS = { fact: t("Fact"), secret: t("Secret"), lie: t("Lie"), guess: t("Guess") };
const OUTCOMES = { open: t("Still open"), kept: t("Kept"), broken: t("Broken"), released: t("Released"), lapsed: t("Lapsed") };
const STEERS = { active: t("Waiting"), taken_up: t("Taken up"), lapsed: t("Lapsed") };

const told = (text, ...details) => [h("p.kept-lines", text), h("p.quiet", details.filter(Boolean).join(" · "))];
const knownBy = ({ known_by: names = [] }) => names.length > 0 && t("Known by {names}", { names: names.join(", ") });
const covering = ({ text, first, last }) => told(text, t("Messages {first} to {last}", { first: first + 1, last: last + 1 }));
const pairs = (rows) => h("dl.fields", rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));
const plain = (name, title, rest) => ({ name, title, layout: [TEXT], show: ({ text }) => told(text), ...rest });

const DIRECTOR = [
  {
    name: "scene",
    title: t("Scene"),
    layout: [
      { columns: [{ name: "place", label: t("Place") }, { name: "time", label: t("Time") }] },
      { name: "present", label: t("Present"), type: "commas" },
    ],
    show: ({ place, time, present }) => pairs([[t("Place"), place || t("Not known yet")], [t("Time"), time], [t("Present"), present.join(", ")]]),
  },
  plain("steering", t("Your wishes"), {
    blank: {},
    empty: t("Tell the director, out of character, what you would like to happen."),
    show: ({ text, status }) => told(text, STEERS[status]),
  }),
  plain("commitments", t("Promises"), {
    blank: {},
    layout: [
      TEXT,
      { columns: [{ name: "who", label: t("Who") }, { name: "to", label: t("To whom") }] },
      { columns: [{ name: "due", label: t("Due") }, { name: "status", label: t("Outcome"), options: Object.entries(OUTCOMES) }] },
      KNOWN_BY,
    ],
    show: (item) => told(item.text, OUTCOMES[item.status], [item.who, item.to].filter(Boolean).join(" → "), item.due, knownBy(item)),
  }),
  plain("facts", t("Facts"), {
    empty: t("The director notes them as you play."),
    blank: {},
    layout: [TEXT, { columns: [{ name: "kind", label: t("Kind"), options: Object.entries(FACT_KINDS) }, KNOWN_BY] }],
    show: (item) => told(item.text, item.kind !== "fact" && FACT_KINDS[item.kind], knownBy(item)),
  }),
  plain("relationships", t("Relationships"), {
    blank: {},
    layout: [{ columns: [{ name: "who", label: t("Who") }, { name: "towards", label: t("Towards") }] }, TEXT],
    show: ({ text, who, towards }) => told(text, `${who} → ${towards}`),
  }),
];

const sheetKind = ({ name, columns }) => ({
  name: "table",
  title: t(name),
  blank: { table: name },
  layout: [{ columns: columns.map((column) => ({ name: ["cells", column], label: t(column) })) }],
  show: ({ cells }) => pairs(columns.map((column) => [t(column), cells[column]])),
});

const faults = (state) => Object.values(state).map((module) => module.error && notice("bad", module.error));
const unused = () => h("p.empty", t("This chat’s scenario keeps none of this. Choose another in the chat’s settings."));

export async function stateTab(play, redraw) {
  const state = await get(`${play.path}/state`);
  const { director, story } = state;
  const one = (kind, items) => items && collection(play, kind, items, redraw);
  if (!director && !story) return unused();
  const plans = story && (await get(`${play.path}/state/story_plans`)).items;
  return h(
    "div.parts",
    faults(state),
    director?.withheld && notice("warn", t("An earlier message changed. These notes are held back until they are repaired.")),
    director?.scene && DIRECTOR.map((kind) => one(kind, [director[kind.name]].flat())),
    one(plain("story_journal", t("Journal"), { blank: {}, empty: t("What has happened is noted here as you play.") }), story?.journal),
    one(plain("story_plans", t("Plans"), { empty: t("Nothing has been planned beyond what the author wrote.") }), plans),
  );
}

export async function memoryTab(play, redraw) {
  const state = await get(`${play.path}/state`);
  const { memory, compact } = state;
  const one = (kind, items) => items && collection(play, kind, items, redraw);
  if (!memory && !compact) return unused();
  const pins = { blank: {}, empty: t("What you add or pin here is in every prompt.") };
  const diary = { show: covering, empty: t("Entries are written as the chat grows.") };
  const summaries = { show: covering, empty: t("They are written when the chat outgrows the prompt.") };
  return h(
    "div.parts",
    faults(state),
    one(plain("memories", t("Pinned memories"), pins), memory?.memories),
    one(plain("summaries", t("Summaries"), summaries), compact?.summaries?.toReversed()),
    one(plain("diary", t("Diary"), diary), memory?.diary?.toReversed()),
    memory?.sheets && h("h3.speaker", t("Table")),
    memory?.sheets?.map((sheet) => one(sheetKind(sheet), memory.table.filter((row) => row.table === sheet.name))),
  );
}
