// Typed text, kept in the browser until the server has it.

const slot = (name) => `greenroom:${name}`;

export const readDraft = (name) => JSON.parse(localStorage.getItem(slot(name)));

export const dropDraft = (name) => localStorage.removeItem(slot(name));

export function keepDraft(name, value) {
  try {
    localStorage.setItem(slot(name), JSON.stringify(value));
  } catch {
    dropDraft(name); // The browser's storage is full, and an older draft would mislead.
  }
}

/** Deleting something also removes what was typed for it. */
export function dropDraftsUnder(path) {
  for (const key of Object.keys(localStorage)) {
    if (key === slot(path) || key.startsWith(slot(`${path}/`))) localStorage.removeItem(key);
  }
}
