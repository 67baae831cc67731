import { Problem } from "./api.js";
import chatScreen from "./chat/screen.js";
import { acceptDroppedFiles } from "./library/importing.js";
import libraryScreen from "./library/screen.js";
import { startRouter } from "./router.js";
import { toast } from "./ui/toast.js";

const EDITORS = {
  characters: () => import("./editors/card.js"),
  personas: () => import("./editors/persona.js"),
  presets: () => import("./editors/preset.js"),
  stories: () => import("./editors/story.js"),
  worldbooks: () => import("./editors/book.js"),
};

async function findScreen(kind, id) {
  if (kind === "settings") return (await import("./settings/screen.js")).default;
  if (!id) return (_, signal) => libraryScreen(kind, signal);
  return kind === "chats" ? chatScreen : (await EDITORS[kind]()).default;
}

// An action that has no better place for its error still tells the player.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Problem)) return;
  event.preventDefault();
  toast(event.reason.message, { bad: true });
});

acceptDroppedFiles();
startRouter(findScreen);
