// Says when the model is not ready, how far the built-in one has come, and that it is a starter.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { number, t } from "./i18n.js";
import { pause } from "./timing.js";
import { notice } from "./ui/parts.js";

const PHASES = {
  downloading: t("Downloading the built-in model. This happens once."),
  converting: t("Preparing the built-in model. This happens once."),
};

/** `ready` resolves to whether turns can be played. `starter()` says if its notice is wanted. */
export function modelStatus(signal, starter = () => true) {
  const node = h("div.stack");
  const watch = async () => {
    while (!signal.aborted) {
      const status = await get("/status");
      fill(node, describe(status, starter()));
      if (status.ready || status.problem) return status.ready;
      await pause(700);
    }
    return false;
  };
  return { node, ready: watch() };
}

function describe({ ready, problem, builtin, model }, starter) {
  const settings = (label) => h("a.button", { href: "/settings" }, label);
  if (problem) return notice("bad", problem, settings(t("Model settings")));
  if (!ready) return progress(builtin);
  const text = t(
    "You are playing with {model}, a small starter model that runs on this computer. A stronger one writes and remembers much better.",
    { model },
  );
  return builtin && starter && notice("", text, settings(t("Connect a model")));
}

function progress(builtin) {
  const text = PHASES[builtin?.phase] ?? t("Starting the model…");
  const bar = h("progress", { "aria-label": text });
  if (!builtin?.total) return notice("", text, bar);
  Object.assign(bar, { max: builtin.total, value: builtin.done });
  const megabytes = (bytes) => number(Math.round(bytes / 1e6));
  return notice("", text, bar, h("span.quiet", `${megabytes(builtin.done)} / ${megabytes(builtin.total)} MB`));
}
