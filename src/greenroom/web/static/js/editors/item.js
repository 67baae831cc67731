// The page on which one library item is made or changed.

import { get, patch, post, upload } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { SHELVES } from "../library/shelves.js";
import { go } from "../router.js";
import { backLink, button } from "../ui/buttons.js";
import { form } from "../ui/form.js";
import { portrait } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

export function pageTitle(kind, title, ...tools) {
  return h("header.page-title", backLink(`/${kind}`, SHELVES[kind].title), h("h1", title), tools);
}

export const readItem = (kind, id) => (id === "new" ? { value: {} } : get(`/${kind}/${id}`));

/** `before()` and `tools` are shown only once the item exists. */
export function itemScreen(kind, { item, value }, layout, { before, tools } = {}) {
  const title = item?.name ?? SHELVES[kind].create;
  const header = pageTitle(kind, title, item && tools);
  const save = async (changes) => {
    if (item) {
      const saved = await patch(`/${kind}/${item.id}`, changes);
      header.querySelector("h1").textContent = saved.name;
      return;
    }
    const made = await post(`/${kind}`, { name: "", ...changes });
    toast(t("Created {name}.", { name: made.name }));
    await go(`/${kind}/${made.id}`, { replace: true });
  };
  const draft = `/${kind}/${item?.id ?? "new"}`;
  const fields = form({ layout, value, draft, save, label: item ? t("Save") : t("Create") });
  return { title, node: h("div.page.narrow", header, h("main.form", item && before?.(), fields)) };
}

export function pictureChooser(kind, item) {
  const shown = h("span.chosen-picture", portrait(item.name, kind, item.id));
  const onchange = async () => {
    await upload("PUT", `/${kind}/${item.id}/avatar`, picker.files[0]);
    fill(shown, portrait(item.name, kind, `${item.id}?fresh=${Date.now()}`));
  };
  const picker = h("input", { type: "file", accept: "image/*", hidden: true, onchange });
  return h("div.row", shown, button(t("Change picture"), () => picker.click()), picker);
}
