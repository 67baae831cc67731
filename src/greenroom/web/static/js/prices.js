import { get } from "./api.js";
import { money } from "./i18n.js";

/** The prices by model; or null where the model runs on this computer, and costs nothing. */
export async function readPrices() {
  const [{ prices }, { provider, presets }] = await Promise.all([get("/prices"), get("/connection")]);
  const isLocal = presets.find(({ name }) => name === provider)?.local ?? true;
  return isLocal && !Object.keys(prices).length ? null : prices;
}

/** In dollars, or null where the model has no price. */
export function costOf({ input_tokens: input, output_tokens: output, cached_tokens: cached }, price) {
  if (price?.input == null || price.output == null) return null;
  return ((input - cached) * price.input + cached * (price.cached ?? price.input) + output * price.output) / 1e6;
}

/** A sum that lacks some model's price is marked as a lower bound. */
export function totalCost(lines, prices) {
  const costs = lines.map((line) => costOf(line, prices?.[line.model]));
  if (costs.every((cost) => cost === null)) return null;
  return (costs.includes(null) ? "≥ " : "") + money(costs.reduce((sum, cost) => sum + cost, 0));
}
