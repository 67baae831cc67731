// The server's deletes are final, so one is held back while the player can still undo it.

import { beforeChange, remove } from "../api.js";
import { dropDraftsUnder } from "../drafts.js";
import { t } from "../i18n.js";
import { toast } from "./toast.js";

const doomed = new Set();

/** Whether a listing should leave out the thing at this API path. */
export const isDoomed = (path) => doomed.has(path);

/** Deletes `paths` in order. `changed(gone)` is called now, and after an undo or the real delete. */
export function deleteWithUndo(notice, paths, changed) {
  let deleting;
  let gone = false;
  const release = () => {
    beforeChange.delete(commit);
    removeEventListener("pagehide", commit);
    closeToast();
  };
  const settle = () => {
    paths.forEach((path) => doomed.delete(path));
    return changed(gone);
  };
  const deleteAll = async () => {
    for (const path of paths) {
      await remove(path);
      dropDraftsUnder(path);
    }
    gone = true;
  };
  const commit = () => {
    release();
    return (deleting ??= deleteAll().finally(settle));
  };
  const undo = () => {
    release();
    return settle();
  };
  const closeToast = toast(notice, { action: { label: t("Undo"), run: undo }, closed: commit });
  paths.forEach((path) => doomed.add(path));
  beforeChange.add(commit);
  addEventListener("pagehide", commit);
  return changed(gone);
}
