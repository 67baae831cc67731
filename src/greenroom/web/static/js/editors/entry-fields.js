// The form of one worldbook entry: the usual fields first, and the rest folded away.

import { t } from "../i18n.js";

const check = (name, label) => ({ name, label, type: "check" });
const count = (name, label, placeholder) => ({ name, label, placeholder, type: "number" });
const commas = (name, label) => ({ name, label, type: "commas" });
const choice = (name, label, options) => ({ name, label, options: Object.entries(options) });

export const yesOrNo = (name, label) => ({
  name,
  label,
  options: [[null, t("Default")], [true, t("Yes")], [false, t("No")]],
});

export const ENTRY_LAYOUT = [
  { name: "title", label: t("Title") },
  { name: "keys", label: t("Keys"), type: "lines", hint: t("One on each line: a word, a phrase or a /regular expression/i.") },
  { name: "content", label: t("Content"), type: "area" },
  {
    columns: [
      check("enabled", t("Switched on")),
      check("constant", t("Always included")),
      check("semantic", t("Match by meaning")),
    ],
  },
  {
    fold: t("Matching"),
    fields: [
      { name: "secondary_keys", label: t("Secondary keys"), type: "lines" },
      check("use_secondary_keys", t("Use the secondary keys")),
      {
        columns: [
          choice("logic", t("Of those, it needs"), {
            and_any: t("Any"),
            and_all: t("All"),
            not_any: t("None"),
            not_all: t("Not all"),
          }),
          count("scan_depth", t("Messages to scan"), t("Default")),
          yesOrNo("case_sensitive", t("Match letter case")),
          yesOrNo("whole_words", t("Whole words only")),
        ],
      },
      {
        ...choice("also_scan", t("Also scan"), {
          persona: t("Persona"),
          description: t("Description"),
          personality: t("Personality"),
          scenario: t("Situation"),
          depth_prompt: t("Character’s note"),
          creator_notes: t("Notes for players"),
        }),
        type: "several",
      },
      check("exclude_recursion", t("Other entries cannot fire it")),
      check("prevent_recursion", t("It fires no other entry")),
      count("delay_until_recursion", t("Wait for this level of recursion")),
    ],
  },
  {
    fold: t("Conditions"),
    fields: [
      commas("when.places", t("Only in these places")),
      { columns: [commas("when.present", t("Who must be there")), commas("when.absent", t("Who must be away"))] },
      { name: "when.facts", label: t("Facts that must hold"), type: "pairs", hint: t("One on each line: name = value.") },
      {
        columns: [
          commas("character_filter.names", t("Only these characters")),
          commas("character_filter.tags", t("Only these tags")),
        ],
      },
      check("character_filter.exclude", t("All but those")),
      {
        ...choice("triggers", t("Only on these turns"), {
          normal: t("Send"),
          swipe: t("Another reply"),
          continue: t("Continue"),
          impersonate: t("Draft my line"),
        }),
        type: "several",
      },
    ],
  },
  {
    fold: t("Chance and timing"),
    fields: [
      check("use_probability", t("Leave it to chance")),
      {
        columns: [
          count("probability", t("Chance, in per cent")),
          count("sticky", t("Messages that it stays")),
          count("cooldown", t("Messages that it rests")),
          count("delay", t("Messages before it starts")),
        ],
      },
      { ...commas("groups", t("Groups")), hint: t("Only one entry of a group fires.") },
      { columns: [count("group_weight", t("Weight in its group")), yesOrNo("group_scoring", t("Best match wins"))] },
      check("group_override", t("It wins in its group")),
    ],
  },
  {
    fold: t("Place in the prompt"),
    fields: [
      {
        columns: [
          count("order", t("Order")),
          count("priority", t("Priority"), t("The same")),
          choice("position", t("Position"), {
            before_char: t("Before the card"),
            after_char: t("After the card"),
            before_examples: t("Before the examples"),
            after_examples: t("After the examples"),
            note_top: t("Before the note"),
            note_bottom: t("After the note"),
            depth: t("In the history"),
            outlet: t("In an outlet"),
          }),
          count("depth", t("Depth")),
          choice("role", t("Role"), { system: t("System"), user: t("Player"), assistant: t("Character") }),
        ],
      },
      check("ignore_budget", t("Keep it even over the budget")),
    ],
  },
];
