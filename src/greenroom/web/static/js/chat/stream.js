// A turn's server-sent events, carried across dropped connections.

import { Problem, request, unreachable } from "../api.js";
import { pause } from "../timing.js";

const SILENCE = 40_000; // The server speaks every 15 seconds, even with nothing to say.

/**
 * Yields `[name, data]`. After "lost" it rejoins, and the events begin again at "start".
 * It ends with "done" or throws the turn's error, unless the turn ended while nobody listened.
 */
export async function* turnEvents(chatPath, opening, leaving) {
  const rejoining = { method: "GET", path: `${chatPath}/stream` };
  let started = false;
  for (let call = opening ?? rejoining; !leaving.aborted; call = rejoining) {
    try {
      for await (const event of connection(call, leaving)) {
        started = true;
        yield event;
      }
      return;
    } catch (error) {
      if (leaving.aborted) return;
      if (!started || error.code !== "offline") throw error;
    }
    yield ["lost"];
    await pause(1000);
  }
}

async function* connection({ method, path, body, headers }, leaving) {
  const line = new AbortController();
  const hangUp = () => line.abort();
  const response = await request(method, path, body, { headers, signal: line.signal });
  if (response.status === 204) return;
  leaving.addEventListener("abort", hangUp, { signal: line.signal });
  // A phone that wakes up often holds a socket that is dead and does not say so.
  const woke = () => document.hidden || watch(2000);
  document.addEventListener("visibilitychange", woke, { signal: line.signal });
  let watchdog;
  const watch = (patience) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(hangUp, patience);
  };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ""; !leaving.aborted; ) {
      watch(SILENCE);
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      if (done) throw unreachable();
      const blocks = (rest + value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
        if (name === "error") throw new Problem(JSON.parse(data).detail, JSON.parse(data).code);
        if (name) yield [name, JSON.parse(data)];
        if (name === "done") return;
      }
    }
  } finally {
    clearTimeout(watchdog);
    hangUp();
  }
}
