// English text is its own key. zh.js has the Chinese for each.

export const language = document.documentElement.lang;

const phrases = language.startsWith("zh") ? (await import("./zh.js")).default : {};

export function t(english, values = {}) {
  const phrase = Object.hasOwn(phrases, english) ? phrases[english] : english;
  return phrase.replace(/\{(\w+)\}/g, (mark, name) => {
    const value = values[name] ?? mark;
    return typeof value === "number" ? number(value) : value;
  });
}

const numbers = new Intl.NumberFormat(language, { maximumFractionDigits: 1 });
export const number = (value) => numbers.format(value);

export function money(dollars) {
  const digits = dollars < 1 ? { maximumSignificantDigits: 2 } : {};
  const style = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
  return dollars.toLocaleString(language, { ...style, ...digits });
}

const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
const SPANS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };

export function ago(epochSeconds) {
  const seconds = Date.now() / 1000 - epochSeconds;
  const [unit, span] = Object.entries(SPANS).find(([, span]) => seconds >= span) ?? [];
  return unit ? relative.format(-Math.floor(seconds / span), unit) : t("just now");
}
