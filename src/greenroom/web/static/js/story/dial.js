import { h, svg } from "../dom.js";
import { t } from "../i18n.js";

const MOST_WEDGES = 24;

/** A clock, as a circle that fills wedge by wedge. */
export function dial({ name, ticks, size }) {
  const point = (share) => `${Math.sin(share * 2 * Math.PI)} ${-Math.cos(share * 2 * Math.PI)}`;
  const share = Math.min(ticks / size, 0.9999);
  const filled = `M0 0L0 -1A1 1 0 ${share > 0.5 ? 1 : 0} 1 ${point(share)}z`;
  const wedges = size > 1 && size <= MOST_WEDGES ? size : 0;
  const spokes = Array.from({ length: wedges }, (_, at) => `M0 0L${point(at / size)}`).join("");
  const label = t("{name}: {ticks} of {size}", { name, ticks, size });
  const face = svg(
    "svg",
    { viewBox: "-1.1 -1.1 2.2 2.2", role: "img", "aria-label": label },
    svg("circle", { r: 1 }),
    svg("path.filled", { d: filled }),
    svg("path.spokes", { d: spokes }),
  );
  return h(`figure.dial.${share >= 0.75 ? "late" : ""}`, face, h("figcaption", name, h("span.quiet", `${ticks} / ${size}`)));
}
