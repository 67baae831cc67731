"""What models cost, as their provider lists it or their user types it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from greenroom.errors import SetupError
from greenroom.store.ledger import LedgerLine

PRICES_FILE = "prices.json"

_TURNS_FOR_AN_AVERAGE = 10
_ACTOR_PURPOSES = ("act", "impersonate", "read_ahead")

Dollars = Annotated[float, Field(ge=0, le=1_000_000)]


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    """For input that the provider had cached. As `input` where unset."""


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True)
class TypicalTurn:
    actor: Usage
    helpers: Usage
    measured: bool
    """It is the average of the user's recent turns, and not an assumption."""


_PRICES = TypeAdapter(dict[str, Price])
_ASSUMED = TypicalTurn(Usage(10_000, 300), Usage(3_000, 200), measured=False)


def read_prices(home: Path) -> dict[str, Price]:
    path = home / PRICES_FILE
    try:
        return _PRICES.validate_json(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError, ValueError:
        raise SetupError(f"{path} cannot be read. Delete it, and enter the prices again.") from None


def write_prices(home: Path, prices: dict[str, Price]) -> None:
    (home / PRICES_FILE).write_bytes(_PRICES.dump_json(prices, indent=2))


def listed_price(model: Mapping[str, Any]) -> Price | None:
    """From OpenRouter's list, which gives dollars a token, and -1 where the price varies."""
    names = {"input": "prompt", "output": "completion", "cached": "input_cache_read"}
    try:
        listed = model["pricing"]
        return Price(
            **{
                ours: round(float(listed[theirs]) * 1_000_000, 6)
                for ours, theirs in names.items()
                if listed.get(theirs) is not None
            }
        )
    except KeyError, AttributeError, TypeError, ValueError:
        return None


def typical_turn(recent: Sequence[LedgerLine]) -> TypicalTurn:
    in_chats = [line for line in recent if line.chat and not line.error]
    turns = sum(line.purpose == "act" for line in in_chats)
    if turns < _TURNS_FOR_AN_AVERAGE:
        return _ASSUMED

    def average(*, actor: bool) -> Usage:
        lines = [line for line in in_chats if (line.purpose in _ACTOR_PURPOSES) == actor]
        return Usage(
            sum(line.input_tokens for line in lines) // turns,
            sum(line.output_tokens for line in lines) // turns,
            sum(line.cached_tokens for line in lines) // turns,
        )

    return TypicalTurn(average(actor=True), average(actor=False), measured=True)
