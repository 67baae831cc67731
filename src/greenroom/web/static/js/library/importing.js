// Any file, dropped anywhere or picked, goes to the server, which knows it by its content.

import { Problem, upload } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { go, refresh } from "../router.js";
import { button } from "../ui/buttons.js";
import { openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { startChat } from "./shelves.js";

export function importButton() {
  const onchange = () => importFiles([...picker.files]).finally(() => (picker.value = ""));
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange });
  return [button([icon("import"), t("Import")], () => picker.click()), picker];
}

export function acceptDroppedFiles() {
  const veil = h("div.veil", h("p", t("Drop cards, books, stories, presets or chats to import them")));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (!veil.isConnected) document.body.append(veil);
  });
  veil.addEventListener("dragleave", () => veil.remove());
  addEventListener("drop", (event) => {
    veil.remove();
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    importFiles([...event.dataTransfer.files]);
  });
}

async function importFiles(files) {
  const results = [];
  // Cards first, so that the chat logs that come with them can find their character.
  const isLog = (file) => /\.jsonl$/i.test(file.name);
  for (const file of files.toSorted((a, b) => isLog(a) - isLog(b))) {
    const close = toast(t("Importing {name}…", { name: file.name }));
    try {
      results.push(await upload("POST", "/import", file));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      results.push({ name: file.name, error: error.message });
    } finally {
      close();
    }
  }
  if (location.pathname.split("/").length < 3) await refresh();
  report(results);
}

function report(results) {
  const [first] = results;
  if (results.length === 1 && !first.error && !first.warnings.length) {
    toast(t("Imported {name}.", { name: first.name }), { action: nextStep(first) });
    return;
  }
  const line = (result) => {
    const step = !result.error && nextStep(result);
    const leave = () => {
      dialog.close();
      return step.run();
    };
    return h(
      "li.stack",
      h("div.spread", h("strong", result.name), step && button(step.label, leave)),
      result.error ? notice("bad", result.error) : result.warnings.map((text) => notice("warn", text)),
    );
  };
  const count = results.filter((result) => !result.error).length;
  const title = t("Imported {count} of {total}", { count, total: results.length });
  const dialog = openDialog(title, h("ul.lines", results.map(line)));
}

function nextStep({ kind, id }) {
  const playable = kind === "character" || kind === "story";
  if (playable) return { label: t("Play"), run: () => startChat({ [kind]: id }) };
  return { label: t("Open"), run: () => go(`/${kind}s/${id}`) };
}
