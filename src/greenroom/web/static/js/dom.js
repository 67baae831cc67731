// The only way in which the app makes elements. Strings always become text nodes, never markup.

const PROPERTIES = new Set(["value", "checked"]);

/** `h("p.quiet", {title: "…"}, "text", child)`. Null, undefined and false children are skipped. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
  return element;
}

function build(element, classes, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  for (const child of flatten(content)) element.append(child);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((p) => element.style.setProperty(...p));
    else if (PROPERTIES.has(name)) element[name] = value;
    else if (typeof value !== "boolean" || name.startsWith("aria-")) element.setAttribute(name, value);
    else element.toggleAttribute(name, value);
  }
  return element;
}

function flatten(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

let ids = 0;
export const uniqueId = () => `id${++ids}`;

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
