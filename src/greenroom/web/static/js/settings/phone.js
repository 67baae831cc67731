import { get, post, remove } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { t } from "../i18n.js";
import { pause } from "../timing.js";
import { button } from "../ui/buttons.js";
import { field } from "../ui/fields.js";
import { notice } from "../ui/parts.js";

export default async function phoneSection(signal) {
  const body = h("div.stack");
  let address, shown;
  const turnOn = async () => draw(await post("/phone", { address }), true);
  const turnOff = async () => {
    await remove("/phone");
    draw(await get("/phone"), true);
  };
  const draw = (access, focus) => {
    const { addresses, url, paired, pairing } = (shown = access);
    address = url ? new URL(url).hostname : addresses[0];
    const pick = (chosen) => {
      address = chosen;
      return url && turnOn();
    };
    const networks = { label: t("This computer’s address"), options: addresses.map((one) => [one, one]) };
    fill(
      body,
      pairing && code(pairing),
      url && notice(paired ? "good" : "", t("On at {url}. Paired devices: {count}.", { url, count: paired })),
      addresses.length > 1 && field(networks, address, pick),
      h("div.row", button(url ? t("New code") : t("Turn on"), turnOn, url ? "" : "primary"), url && button(t("Turn off"), turnOff)),
    );
    if (focus) body.querySelector("button").focus();
  };
  const watch = async () => {
    while (!signal.aborted) {
      const before = shown;
      const access = before.pairing && (await get("/phone"));
      if (access && before === shown && access.pairing?.link !== before.pairing.link) draw(access);
      await pause(1000);
    }
  };
  draw(await get("/phone"));
  watch();
  const about = t("Lets a phone on the same Wi-Fi use this Greenroom, until you turn it off or Greenroom stops. The connection is not encrypted, so use it on a network that you trust.");
  return h("section.stack", h("h2", t("Open on my phone")), h("p.quiet", about), body);
}

function code({ qr, link }) {
  const squares = qr.flatMap((row, y) => [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  const attributes = { viewBox: `0 0 ${qr.length} ${qr.length}`, role: "img", "aria-label": t("QR code") };
  const how = t("Scan it with the phone’s camera. It works once, within five minutes.");
  return [svg("svg.qr", attributes, svg("path", { d: squares.join("") })), h("p", how), h("code.quiet", link)];
}
