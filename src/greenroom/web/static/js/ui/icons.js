import { svg } from "../dom.js";

const dot = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  back: "M19 12H5m6-6-6 6 6 6",
  previous: "m14 6-6 6 6 6",
  next: "m10 6 6 6-6 6",
  down: "M12 5v14m-6-6 6 6 6-6",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M7 7h10v10H7z",
  close: "m6 6 12 12M18 6 6 18",
  add: "M12 5v14M5 12h14",
  check: "m5 13 4 4L19 7",
  more: dot(5, 12, 0.8) + dot(12, 12, 0.8) + dot(19, 12, 0.8),
  edit: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  again: "M19 12a7 7 0 1 1-2.5-5.4L19 9m0-5v5h-5",
  search: `${dot(10.5, 10.5, 6)}M15 15l5 5`,
  branches: `${dot(7, 5, 2)}${dot(7, 19, 2)}${dot(17, 7, 2)}M7 7v10m10-8c0 5-10 2-10 8`,
  sliders: `M4 8h8m4 0h4M4 16h4m4 0h8${dot(14, 8, 2)}${dot(10, 16, 2)}`,
  backstage: "M3 4h18M5 4v16h3c0-3-1-5-3-6 4-1 7-5 7-10 0 5 3 9 7 10-2 1-3 3-3 6h3V4",
  map: "m3 6 6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14m6-12v14",
  import: "M12 4v11m-4-4 4 4 4-4M5 16v4h14v-4",
  quill: "M4 20 15 9m5-5C11 4 7 9 7 17c8 0 13-4 13-13",
};

export function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": true };
  return svg("svg.icon", attributes, svg("path", { d: PATHS[name] }));
}
