// Shows the screen for the address. A screen is `async (id, signal) => ({title, node, shown})`,
// and its signal is aborted when the player leaves it.

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./i18n.js";

let findScreen;
let visit = new AbortController();

export function startRouter(find) {
  findScreen = find;
  addEventListener("popstate", refresh);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/']:not([download], [target])");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
  return refresh();
}

export function go(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", path);
  return refresh();
}

export async function refresh() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, kind, id] = location.pathname.split("/");
  const screen = await findScreen(kind, id)
    .then((make) => make(id, signal))
    .catch(failed);
  if (signal.aborted) return;
  document.title = screen.title ? `${screen.title} · Greenroom` : "Greenroom";
  fill(document.getElementById("screen"), screen.node);
  scrollTo(0, 0);
  const heading = screen.node.querySelector("h1");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  screen.shown?.();
}

function failed(error) {
  if (!(error instanceof Problem)) reportError(error);
  const node = h(
    "main.door",
    h("h1", t("This page cannot be shown")),
    h("p", { role: "alert" }, error.message),
    h(
      "div.row",
      h("button.button.primary", { onclick: () => location.reload() }, t("Try again")),
      h("a.button", { href: "/" }, t("Library")),
    ),
  );
  return { node };
}
