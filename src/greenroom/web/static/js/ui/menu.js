import { h } from "../dom.js";
import { iconButton } from "./buttons.js";

const GAP = 8;

/** `items()` gives `{label, run}` or `{label, download}`, each with optional `keys` and `danger`. */
export function menuButton(label, items, name = "more") {
  const open = (event) => openMenu(event.currentTarget, label, items().filter(Boolean));
  return iconButton(name, label, open, { "aria-haspopup": "menu", "aria-expanded": false });
}

function openMenu(opener, label, items) {
  const entries = items.map((item) => {
    const onclick = () => {
      menu.hidePopover();
      return item.run?.();
    };
    const link = item.download && { href: `/api${item.download}`, download: "" };
    const selector = `${link ? "a" : "button"}.${item.danger ? "danger" : ""}`;
    const keys = item.keys && h("kbd", { "aria-hidden": true }, item.keys);
    return h(selector, { role: "menuitem", tabindex: -1, onclick, ...link }, item.label, keys);
  });
  const onkeydown = (event) => {
    const at = entries.indexOf(document.activeElement);
    const to = { ArrowDown: (at + 1) % entries.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    event.stopPropagation();
    if (event.key === "Tab") menu.hidePopover();
    if (to === undefined) return;
    event.preventDefault();
    entries.at(to).focus();
  };
  const ontoggle = ({ newState }) => {
    opener.ariaExpanded = String(newState === "open");
    if (newState === "closed") menu.remove();
  };
  const attributes = { role: "menu", popover: "auto", "aria-label": label, onkeydown, ontoggle };
  const menu = h("div.menu", attributes, entries);
  opener.after(menu);
  opener.focus();
  menu.showPopover();
  place(menu, opener.getBoundingClientRect());
  entries[0].focus();
}

function place(menu, anchor) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const left = anchor.left + width < innerWidth - GAP ? anchor.left : anchor.right - width;
  const top = anchor.bottom + height < innerHeight - GAP ? anchor.bottom : anchor.top - height;
  menu.style.left = `${Math.max(left, GAP)}px`;
  menu.style.top = `${Math.max(top, GAP)}px`;
}
