export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Asks once typing pauses, and shows only the answer to the newest question. */
export function newestAnswer(ask, show, delay = 200) {
  let newest = 0;
  return async () => {
    const mine = ++newest;
    await pause(delay);
    if (mine !== newest) return;
    const answer = await ask();
    if (mine === newest) show(answer);
  };
}
