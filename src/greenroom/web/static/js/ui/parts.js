// Small pieces that many screens share.

import { h } from "../dom.js";

/** `kind` is "bad" for an error and "warn" for a warning. */
export function notice(kind, text, ...actions) {
  const role = kind === "bad" ? "alert" : null;
  return h(`div.notice.${kind}`, h("p", { role }, text), actions);
}

export const tag = (text, kind = "") => h(`span.tag.${kind}`, text);

/** Its content is only built when it is first opened. */
export function fold(summary, content, selector = "details.fold") {
  let built = false;
  const ontoggle = async () => {
    if (built) return;
    built = true;
    try {
      node.append(await content());
    } catch (error) {
      built = node.open = false;
      throw error;
    }
  };
  const node = h(selector, { ontoggle: () => node.open && ontoggle() }, h("summary", summary));
  return node;
}

export const section = (title, ...content) => h("section.part", h("h3", title), content);

/** Text exactly as it is. It can be scrolled, so the keyboard must be able to reach it. */
export const verbatim = (text) => h("pre", { tabindex: 0 }, text);

export function searchBox(label, oninput) {
  return h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

/** The picture covers the initial once it has loaded. */
export function portrait(name, shelf, id) {
  const letters = [...name.replace(/^the\s+/i, "")];
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  const source = { src: `/api/portraits/${shelf}/${id}`, alt: "" };
  const picture = id && h("img", { loading: "lazy", ...source, onerror: () => picture.remove() });
  // The initial is drawn by CSS, so that it is no part of the label of a button around it.
  return h("span.portrait", { "aria-hidden": true, "data-initial": letters[0], style: { "--hue": hue } }, picture);
}
