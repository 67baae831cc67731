// The known places, in rows by their distance from the first, with the ways between them.

import { h, svg } from "../dom.js";
import { t } from "../i18n.js";

const ROW_HEIGHT = 68;
const IN_A_ROW = 3;

export function drawMap(places) {
  const rows = rowsOf(places);
  const spots = new Map();
  rows.forEach((row, y) => {
    row.forEach(({ name }, x) => spots.set(name, { x: `${((x + 0.5) / row.length) * 100}%`, y: (y + 0.5) * ROW_HEIGHT }));
  });
  const ways = places.flatMap(({ name, exits }) =>
    exits.map(({ to, locked }) => {
      const [a, b] = [spots.get(name), spots.get(to)];
      return b && svg(locked ? "line.locked" : "line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
    }),
  );
  const label = ({ name, here, visited, exits }) => {
    const { x, y } = spots.get(name);
    const attributes = { "aria-current": here ? "location" : null, style: { left: x, top: `${y}px` } };
    const leads = exits.length > 0 && t("Leads to {places}", { places: exits.map(({ to }) => to).join(", ") });
    return h(visited ? "li" : "li.unvisited", attributes, name, leads && h("span.unseen", `. ${leads}`));
  };
  const size = { style: { height: `${rows.length * ROW_HEIGHT}px` } };
  return h("div.map", size, svg("svg", { "aria-hidden": true }, ways), h("ul", rows.flat().map(label)));
}

function rowsOf(places) {
  const waiting = new Map(places.map((place) => [place.name, place]));
  const rows = [];
  for (let level = []; waiting.size; ) {
    const reached = new Set(level.flatMap(({ exits }) => exits.map(({ to }) => waiting.get(to))).filter(Boolean));
    level = reached.size ? [...reached] : [waiting.values().next().value];
    level.forEach(({ name }) => waiting.delete(name));
    // A way to a second row would pass behind the first, so a busy start has dead ends above it.
    const deadEnds = level.filter(({ exits }) => !exits.some(({ to }) => waiting.has(to)));
    const crowded = rows.length === 1 && level.length > IN_A_ROW;
    const above = crowded ? deadEnds.slice(0, Math.min(level.length >> 1, IN_A_ROW)) : [];
    const below = level.filter((place) => !above.includes(place));
    if (above.length) rows.unshift(above);
    for (let at = 0; at < below.length; at += IN_A_ROW) rows.push(below.slice(at, at + IN_A_ROW));
  }
  return rows;
}
