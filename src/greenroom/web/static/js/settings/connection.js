// Picking a provider and its models, testing them, and saving the choice.

import { get, post, Problem, put } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { modelStatus } from "../model-status.js";
import { button } from "../ui/buttons.js";
import { field } from "../ui/fields.js";
import { notice, tag } from "../ui/parts.js";
import { Pricing } from "./pricing.js";

const PROVIDERS = {
  builtin: t("The built-in model"),
  openrouter: "OpenRouter",
  openai: "OpenAI",
  anthropic: "Anthropic",
  gemini: "Google Gemini",
  deepseek: "DeepSeek",
  ollama: "Ollama",
  lmstudio: "LM Studio",
  koboldcpp: "KoboldCpp",
  vllm: "vLLM",
  generic: t("Another OpenAI-compatible server"),
};
const CHECKS = {
  connection: t("Connection"),
  window: t("Window"),
  streaming: t("Streaming"),
  json: "JSON",
  tools: t("Tools"),
};
const LABELS = {
  GREENROOM_MODEL_URL: t("Address"),
  GREENROOM_MODEL_KEY: t("Key"),
  GREENROOM_MODEL: t("Actor"),
  GREENROOM_HELPER_MODEL: t("Helper"),
  GREENROOM_CONTEXT_TOKENS: t("Window"),
};

export default async function connectionSection(signal) {
  const [saved, prices] = await Promise.all([get("/connection"), get("/prices")]);
  return new ConnectionForm(saved, new Pricing(prices), signal).node;
}

class ConnectionForm {
  #server = h("div.form");
  #models = h("div.form");
  #listed = h("datalist", { id: "listed-models" });
  #outcome = h("div.stack", { "aria-live": "polite" });
  #test = button(t("Test"), () => this.#attempt(t("Testing…"), () => this.#runTest()));

  constructor(saved, pricing, signal) {
    Object.assign(this, { saved, pricing, signal });
    const names = new Set([...Object.keys(PROVIDERS), ...saved.presets.map(({ name }) => name)]);
    const order = [...names].toSorted((a, b) => (a === "generic") - (b === "generic"));
    const options = order.map((name) => [name, PROVIDERS[name] ?? name]);
    const overridden = t("The environment sets {names}, which wins over this page.", { names: saved.overridden.join(", ") });
    const save = button(t("Save"), () => this.#attempt(t("Saving…"), () => this.#save()), "primary");
    this.node = h(
      "section.form",
      h("h2", t("Model")),
      saved.overridden.length > 0 && notice("warn", overridden),
      field({ label: t("Provider"), options }, saved.provider, (provider) => this.#choose(provider)),
      [this.#server, this.#models, this.#listed, pricing.node],
      h("div.row", save, this.#test),
      this.#outcome,
    );
    this.#choose(saved.provider);
  }

  #choose(provider) {
    const preset = this.saved.presets.find(({ name }) => name === provider);
    const blank = { url: preset?.url ?? "", model: "", helper_model: "", context_tokens: null };
    const { url, model, helper_model, context_tokens } = provider === this.saved.provider ? this.saved : blank;
    this.choice = { provider, url, model, helper_model, context_tokens };
    this.preset = preset;
    this.#test.hidden = this.#models.hidden = !preset;
    fill(this.#outcome);
    fill(this.#listed);
    const builtin = t("A small starter model that runs on this computer, free and private. It is downloaded once.");
    fill(this.#server, preset ? this.#serverFields() : h("p.quiet", builtin));
    this.#drawModels();
  }

  #serverFields() {
    const { saved, choice, preset } = this;
    const stored = () => saved.has_key && choice.provider === saved.provider && choice.url === saved.url;
    const placeholder = () => (stored() ? t("Saved. Type to replace it.") : preset.needs_key ? "" : t("Only if the server needs one"));
    const hint = t("It is kept on this computer, and sent only to that address.");
    const key = field({ label: t("Key"), type: "password", placeholder: placeholder(), hint }, "", (typed) => {
      choice.key = typed || null;
    });
    const address = field({ label: t("Address"), placeholder: "http://127.0.0.1:8080/v1" }, choice.url, (typed) => {
      choice.url = typed;
      key.querySelector("input").placeholder = placeholder();
    });
    const find = button(t("Find models"), () => this.#attempt(t("Asking the server…"), () => this.#list()));
    return [address, key, h("div.row", find)];
  }

  #drawModels() {
    const price = () => this.pricing.show(this.preset && !this.preset.local && this.choice.model, this.choice.helper_model);
    const input = (name, spec) =>
      field(spec, this.choice[name], (value) => {
        this.choice[name] = value;
        price();
      });
    const list = this.#listed.id;
    fill(
      this.#models,
      h(
        "div.columns",
        input("model", { label: t("Actor"), list, hint: t("It writes every reply.") }),
        input("helper_model", { label: t("Helper"), list, placeholder: t("The same"), hint: t("It keeps notes and summaries. A cheaper model will do.") }),
      ),
      input("context_tokens", { label: t("Window"), type: "number", placeholder: t("Ask the server"), hint: t("In tokens. Set it only if the test cannot find it.") }),
    );
    price();
  }

  async #attempt(waiting, action) {
    fill(this.#outcome, h("p.quiet", waiting));
    try {
      fill(this.#outcome, await action());
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      fill(this.#outcome, notice("bad", error.code === "conflict" ? error.message : inThisPagesWords(error.message)));
    }
  }

  async #list() {
    const { models } = await post("/connection/models", this.choice);
    const cost = ({ input, output }) => `$${input} / $${output}`;
    fill(this.#listed, models.map(({ name, price }) => h("option", { value: name, label: price && `${name} · ${cost(price)}` })));
    this.pricing.learn(models);
    if (models.length === 1) this.choice.model ||= models[0].name;
    this.#drawModels();
    this.#models.querySelector("input").focus();
    return notice("", models.length ? t("Models found: {count}. Type in the Actor box to pick one.", { count: models.length }) : t("The server lists no models. Type the name of one."));
  }

  async #runTest() {
    const { reports } = await post("/connection/test", this.choice);
    const line = ({ name, ok, required, detail }) => [
      h("dt", tag(`${ok ? "✓" : "✕"} ${CHECKS[name]}`, ok ? "good" : required ? "bad" : "warn")),
      h("dd", inThisPagesWords(detail)),
    ];
    return reports.map(({ model, ok, checks }) => [
      h("h3", ok ? t("{model} is ready to play.", { model }) : t("{model} cannot be played yet.", { model })),
      h("dl.fields", checks.flatMap(line)),
    ]);
  }

  async #save() {
    this.saved = await put("/connection", { ...this.choice, prices: this.pricing.chosen });
    this.#choose(this.choice.provider);
    const status = modelStatus(this.signal, () => false);
    return [notice("good", t("Saved. The next turn uses it.")), status.node];
  }
}

/** The engine names its settings by their variables, and here they are boxes. */
const inThisPagesWords = (text) => text.replace(/GREENROOM_\w+/g, (name) => (LABELS[name] ? `“${LABELS[name]}”` : name));
