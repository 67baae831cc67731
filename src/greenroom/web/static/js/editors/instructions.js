// The fields that a preset and a chat have in common.

import { t } from "../i18n.js";

const sampler = (name, label) => ({ name: `samplers.${name}`, label, type: "number", placeholder: t("Default") });

export const SAMPLERS = {
  columns: [
    { name: "reply_tokens", label: t("Longest reply, in tokens"), type: "number", placeholder: t("Default") },
    sampler("temperature", t("Temperature")),
    sampler("top_p", "Top P"),
    sampler("top_k", "Top K"),
    sampler("min_p", "Min P"),
    sampler("repetition_penalty", t("Repetition penalty")),
    sampler("frequency_penalty", t("Frequency penalty")),
    sampler("presence_penalty", t("Presence penalty")),
    sampler("seed", t("Seed")),
  ],
};

export const PROMPTS = [
  {
    name: "system_prompt",
    label: t("System prompt"),
    type: "area",
    hint: t("It replaces the usual one. Write {{original}} to keep that too."),
  },
  { name: "post_history_instructions", label: t("Instructions after the history"), type: "area" },
];
