"""The table as text for a model."""

from collections.abc import Callable, Sequence
from importlib.resources import files

from greenroom.memory.settings import Sheet
from greenroom.memory.table.rows import View
from greenroom.transcript.corrections import Item


def is_players(item: Item) -> bool:
    return bool(item.get("pinned") or item.get("corrected"))


def within(items: Sequence[Item], tokens: int, count: Callable[[str], int]) -> list[Item]:
    """The player's rows, and the most recently changed others that fit."""
    chosen, sheets = [], set()
    for item in reversed(items):
        size = count(_cells(item)) + 3 + 12 * (item["table"] not in sheets)
        if is_players(item) or size <= tokens:
            tokens -= 0 if is_players(item) else size
            chosen.append(item)
            sheets.add(item["table"])
    return chosen


def render(items: Sequence[Item], sheets: Sequence[Sheet]) -> tuple[str, View]:
    lines, view = [], {}
    for number, sheet in enumerate(sheets):
        rows = sorted((item for item in items if item["table"] == sheet.name), key=_order)
        if rows:
            view[sheet.name] = [row["id"] for row in rows]
            lines.append(f"Table {number}, {sheet.name}:")
            lines += [f"{at}. {_cells(row)}" for at, row in enumerate(rows)]
    return "\n".join(lines), view


def layout(sheets: Sequence[Sheet]) -> str:
    return "\n".join(
        f"Table {number}, {sheet.name}: "
        + ", ".join(f"{at} {column}" for at, column in enumerate(sheet.columns))
        for number, sheet in enumerate(sheets)
    )


def actor_instructions(sheets: Sequence[Sheet]) -> str:
    text = (files("greenroom.memory") / "prompts" / "table_actor.md").read_text(encoding="utf-8")
    return text + layout(sheets)


def _order(item: Item) -> tuple[bool, str]:
    return "-" not in item["id"], item["id"]  # Rows that the player added come last.


def _cells(item: Item) -> str:
    return "; ".join(f"{column}: {text}" for column, text in item["cells"].items() if text)
