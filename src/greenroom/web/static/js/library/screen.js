import { everything, post } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { modelStatus } from "../model-status.js";
import { button } from "../ui/buttons.js";
import { icon } from "../ui/icons.js";
import { menuButton } from "../ui/menu.js";
import { portrait, searchBox } from "../ui/parts.js";
import { isDoomed } from "../ui/undo.js";
import { importButton } from "./importing.js";
import { erase, isBundled, nameOf, SHELVES, startChat } from "./shelves.js";

const AT_HOME = { chats: 5, characters: 12, stories: 6 };
const AT_A_TIME = 60;

/** `only` names one shelf. Without it, this is the home page. A search looks on every shelf. */
export default async function libraryScreen(only, signal) {
  const held = {};
  const load = () =>
    Promise.all(Object.keys(SHELVES).map(async (kind) => (held[kind] = await everything(kind))));
  const shelves = h("div.shelves");
  const draw = () => {
    const words = search.value.trim().toLowerCase();
    const present = (kind) => held[kind].filter((item) => !isDoomed(`/${kind}/${item.id}`));
    if (words) fill(shelves, found(words, present, reload));
    else if (only) fill(shelves, shelf(only, present(only), AT_A_TIME, reload));
    else fill(shelves, home(present, reload));
  };
  const reload = () => signal.aborted || load().then(draw);
  const search = searchBox(t("Search the library"), draw);
  await load();
  draw();
  const status = modelStatus(signal, () => !only && !held.chats.length);
  const node = h("div.page", masthead(search), tabs(only), h("main.stack", status.node, shelves));
  return { title: SHELVES[only]?.title, node };
}

function masthead(search) {
  return h(
    "header.masthead",
    h("h1", h("img", { src: "/static/icon.svg", alt: "" }), "Greenroom"),
    search,
    h("div.row", importButton(), h("a.button", { href: "/settings" }, icon("sliders"), t("Settings"))),
  );
}

function tabs(only) {
  const tab = (kind, title) =>
    h("a", { href: `/${kind}`, "aria-current": kind === only ? "page" : null }, title);
  const others = Object.entries(SHELVES).map(([kind, { title }]) => tab(kind, title));
  return h("nav.tabs", { "aria-label": t("Library") }, tab("", t("Home")), others);
}

function home(present, reload) {
  const shelves = Object.entries(AT_HOME)
    .filter(([kind]) => present(kind).length)
    .map(([kind, most]) => shelf(kind, present(kind), most, reload));
  return [!present("chats").length && welcome(), shelves];
}

function welcome() {
  const playSample = async () => startChat({ character: (await post("/import/sample")).id });
  return h(
    "section.welcome",
    h("p.speaker", t("A story to begin with")),
    h("h2", t("The North Tower")),
    h("p.prose", t("You borrowed the key, and promised it back by dawn. Now it is nearly midnight, and a green light is burning where nobody has been for a year.")),
    h("div.row", button(t("Play the sample"), playSample, "primary"), h("span.quiet", t("or drop a character card anywhere on this page"))),
  );
}

function found(words, present, reload) {
  const matches = (item) => `${nameOf(item)} ${item.character_name ?? ""}`.toLowerCase().includes(words);
  const shelves = Object.keys(SHELVES)
    .map((kind) => [kind, present(kind).filter(matches)])
    .filter(([, items]) => items.length)
    .map(([kind, items]) => shelf(kind, items, AT_A_TIME, reload));
  return shelves.length ? shelves : h("p.empty", { role: "status" }, t("Nothing in the library has that name."));
}

function shelf(kind, items, most, reload) {
  const { title, create, empty, play } = SHELVES[kind];
  const ordered = items.toSorted((a, b) => (b.updated ?? 0) - (a.updated ?? 0));
  const list = h(play ? `ul.covers.${kind}` : "ul.rows");
  const showMore = (count) => {
    const from = list.children.length;
    list.append(...ordered.slice(from, from + count).map((item) => entry(kind, item, reload)));
    more.hidden = list.children.length === items.length;
  };
  const more = button(t("Show more"), () => showMore(AT_A_TIME), "plain");
  showMore(most);
  const add = create && h("a.button.plain", { href: `/${kind}/new` }, icon("add"), create);
  return h("section", h("div.spread", h("h2", title), add), items.length ? list : h("p.empty", empty), more);
}

function entry(kind, item, reload) {
  const { picture, detail, play, actions } = SHELVES[kind];
  const name = nameOf(item);
  const face = [
    picture && portrait(item.character_name ?? name, ...picture(item)),
    h("span.label", h("span.name", name), detail && h("span.quiet", detail(item))),
  ];
  const opener = play ? button(face, () => play(item), "opener") : h("a.opener", { href: `/${kind}/${item.id}` }, face);
  if (play) opener.ariaLabel = t("Play {name}", { name });
  const remove = !isBundled(item) && { label: t("Delete"), danger: true, run: () => erase(kind, item, reload) };
  return h("li", opener, menuButton(t("More for {name}", { name }), () => [...actions(item), remove]));
}
