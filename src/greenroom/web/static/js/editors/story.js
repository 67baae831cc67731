// The story editor. Every change is checked, and kept as a draft until it is saved.

import { get, patch, post, Problem } from "../api.js";
import { fill, h } from "../dom.js";
import { dropDraft, keepDraft, readDraft } from "../drafts.js";
import { t } from "../i18n.js";
import { isBundled, startChat } from "../library/shelves.js";
import { go, refresh } from "../router.js";
import { newestAnswer } from "../timing.js";
import { button } from "../ui/buttons.js";
import { fold, notice } from "../ui/parts.js";
import { pageTitle, readItem } from "./item.js";
import { pacingChart } from "./pacing.js";
import { labelOf, SchemaForm } from "./schema-form.js";

const CHAPTERS = ["places", "cast", "items", "clues", "clocks", "undercurrents", "actions", "events", "goals", "objectives", "directions", "truths", "endings", "background"];
const MOST_PROBLEMS = 30;

const blankStory = () => ({
  greenroom_story: 1,
  name: t("New story"),
  start: "start",
  places: { start: { name: t("Where it begins") } },
});

export default async function storyScreen(id) {
  const [{ item, value }, format] = await Promise.all([readItem("stories", id), get("/story-drafts/format")]);
  const editor = new StoryEditor(id, item, item ? value : blankStory(), format);
  return { title: editor.story.name, node: editor.draw() };
}

class StoryEditor {
  #contents = h("ul.outline.chapters");
  #detail = h("section.detail.stack", { "aria-labelledby": "chapter" });
  #problems = h("div.stack", { "aria-live": "polite" });
  #state = h("span.quiet", { role: "status" });
  #discard = button(t("Discard changes"), () => this.#forget(), "plain");

  constructor(id, item, stored, format) {
    Object.assign(this, { item, format, path: `/stories/${id}` });
    this.schema = format.json_schema;
    this.story = readDraft(this.path) ?? stored;
  }

  draw() {
    const saving = this.item && isBundled(this.item) ? t("Save as a copy") : t("Save");
    const play = button(t("Play"), async () => startChat({ story: await this.#stored() }));
    const save = button(saving, () => this.#saveAndStay(), "primary");
    const checks = h("section.aside.stack", h("h2", t("Problems")), this.#problems, this.#grammar());
    const contents = h("nav.contents", { "aria-label": t("Parts of the story") }, this.#contents);
    this.#show(["overview"]);
    this.#showState();
    this.#check();
    const header = pageTitle("stories", this.story.name, h("div.row", this.#state, this.#discard, play, save));
    return h("div.page.wide", header, h("main.bench.story", contents, this.#detail, checks));
  }

  #show(path) {
    const chapter = [...CHAPTERS, "pacing"].includes(path[0]) ? path[0] : "overview";
    const form = new SchemaForm(this.schema.$defs, () => this.#changed(), path);
    const heading = h("h2", { id: "chapter", tabindex: -1 }, labelOf(chapter));
    this.chapter = chapter;
    fill(this.#detail, heading, this.#content(chapter, form));
    this.#drawContents();
    heading.focus();
  }

  #content(chapter, form) {
    if (chapter === "pacing") return this.#pacing();
    if (chapter !== "overview") {
      const schema = form.resolve(this.schema.properties[chapter]);
      const { description } = form.resolve(schema.items ?? schema.additionalProperties);
      return [description && h("p.quiet", t(description)), form.collection(schema, this.story, chapter, [chapter])];
    }
    const elsewhere = [...CHAPTERS, "greenroom_story", "$schema"];
    const names = Object.keys(this.schema.properties).filter((name) => !elsewhere.includes(name));
    return form.fields(this.schema, this.story, [], names);
  }

  #drawContents() {
    const link = (chapter) => {
      const count = Object.keys(this.story[chapter] ?? {}).length;
      const attributes = { "aria-current": chapter === this.chapter || null, onclick: () => this.#show([chapter]) };
      return h("li", h("button.spread", attributes, labelOf(chapter), count > 0 && h("span.quiet", String(count))));
    };
    fill(this.#contents, ["overview", "pacing", ...CHAPTERS].map(link));
  }

  #pacing() {
    const node = h("div", h("p.quiet", { role: "status" }, t("Playing it through…")));
    post("/story-drafts/pacing", this.story).then(
      (pacing) => fill(node, pacingChart(pacing, this.story)),
      (error) => (error instanceof Problem ? fill(node, notice("bad", error.message)) : reportError(error)),
    );
    return node;
  }

  #grammar() {
    const verbs = (table) =>
      h("dl.fields", Object.entries(table).map(([verb, takes]) => [h("dt", h("code", verb)), h("dd", h("code", takes))]));
    const rule = t("Write one on each line, such as “has key”. All must hold. “not” and “or” work too.");
    return [
      fold(t("Conditions"), () => h("div.stack", h("p.quiet", rule), verbs(this.format.conditions))),
      fold(t("Effects"), () => verbs(this.format.effects)),
    ];
  }

  #changed() {
    keepDraft(this.path, this.story);
    this.dirty = true;
    this.#showState();
    this.#drawContents();
    this.#check();
  }

  #showState(text = "") {
    this.dirty ??= readDraft(this.path) !== null;
    this.#state.textContent = this.dirty ? t("Not saved yet") : text;
    this.#discard.hidden = !this.dirty;
  }

  #check = newestAnswer(
    () => post("/story-drafts/review", this.story),
    ({ problems }) => {
      const line = ({ severity, field, message }) => {
        const where = h("button.link", { onclick: () => this.#show(field.split(".")) }, field || t("Overview"));
        return h(`div.notice.${severity === "error" ? "bad" : "warn"}`, where, h("p", message));
      };
      const more = problems.length - MOST_PROBLEMS;
      fill(
        this.#problems,
        problems.length ? problems.slice(0, MOST_PROBLEMS).map(line) : h("p.notice.good", t("Nothing is wrong.")),
        more > 0 && h("p.quiet", t("{count} more", { count: more })),
      );
    },
    300,
  );

  #forget() {
    dropDraft(this.path);
    return refresh();
  }

  /** The id of a stored story that is as the editor shows it. */
  #stored() {
    return this.item && !this.dirty ? this.item.id : this.#save();
  }

  async #save() {
    const sent = JSON.stringify(this.story);
    // A field that was emptied goes back to its default, which a patch has to spell out.
    const defaults = Object.entries(this.schema.properties).filter(([, part]) => "default" in part);
    const whole = { ...Object.fromEntries(defaults.map(([name, part]) => [name, part.default])), ...this.story };
    const own = this.item && !isBundled(this.item);
    const saved = await (own ? patch(this.path, whole) : post("/stories", whole));
    this.dirty = sent !== JSON.stringify(this.story);
    if (!this.dirty) dropDraft(this.path);
    this.#showState(t("Saved"));
    return saved.id;
  }

  async #saveAndStay() {
    const id = await this.#save();
    if (id !== this.item?.id) await go(`/stories/${id}`, { replace: true });
  }
}
