// The prices of the chosen models, and what a turn comes to.

import { fill, h } from "../dom.js";
import { money, t } from "../i18n.js";
import { costOf } from "../prices.js";
import { field } from "../ui/fields.js";

export class Pricing {
  #estimate = h("div.notice", { role: "status" });
  #fields = h("div.form");
  #fold = h("details.fold", h("summary", t("Prices, in dollars for a million tokens")), this.#fields);
  node = h("div.stack", this.#estimate, this.#fold);

  constructor({ prices, turn }) {
    this.prices = new Map(Object.entries(prices));
    this.turn = turn;
  }

  learn(models) {
    for (const { name, price } of models) if (price) this.prices.set(name, price);
  }

  /** What to save. */
  get chosen() {
    const whole = (price) => (price?.input == null || price.output == null ? null : price);
    return Object.fromEntries(this.names.map((name) => [name, whole(this.prices.get(name))]));
  }

  show(actor, helper) {
    [this.actor, this.helper] = [actor, helper || actor];
    this.names = [...new Set([this.actor, this.helper].filter(Boolean))];
    this.node.hidden = !actor;
    fill(this.#fields, this.names.map((name) => this.#priceFields(name)));
    this.#fold.open = !this.#update();
  }

  #priceFields(name) {
    const kinds = { input: t("Input"), cached: t("Cached input"), output: t("Output") };
    const one = ([kind, label]) =>
      field({ label, type: "number" }, this.prices.get(name)?.[kind], (value) => {
        this.prices.set(name, { ...this.prices.get(name), [kind]: value });
        this.#update();
      });
    return h("fieldset.field", h("legend.quiet", name), h("div.columns.tight", Object.entries(kinds).map(one)));
  }

  /** Returns whether the prices are known. */
  #update() {
    const { actor, helpers, measured } = this.turn;
    const costs = [costOf(actor, this.prices.get(this.actor)), costOf(helpers, this.prices.get(this.helper))];
    if (costs.includes(null)) {
      fill(this.#estimate, h("p", t("Enter the provider’s prices to see what a turn costs.")));
      return false;
    }
    const tokens = { actor: actor.input_tokens + actor.output_tokens, helpers: helpers.input_tokens + helpers.output_tokens };
    const basis = measured
      ? t("Your recent turns took {actor} tokens for the Actor and {helpers} for helpers.", tokens)
      : t("This assumes {actor} tokens for the Actor and {helpers} for helpers, with nothing cached.", tokens);
    const total = h("strong", t("About {cost} a turn.", { cost: money(costs[0] + costs[1]) }));
    fill(this.#estimate, h("p", total, " ", basis));
    return true;
  }
}
