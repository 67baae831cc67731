"""Fields given on the command line."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from greenroom.cli.files import read
from greenroom.errors import InvalidInput

if TYPE_CHECKING:
    from pydantic import BaseModel

Fields = Annotated[
    list[str],
    typer.Argument(
        metavar="FIELD=VALUE...", help="Text as it is, the rest as JSON; @FILE reads one."
    ),
]


def parse_fields(pairs: list[str], model: type[BaseModel]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidInput(
                f"Write {pair!r} as FIELD=VALUE. Fields: {', '.join(model.model_fields)}."
            )
        field = model.model_fields.get(name)
        try:
            if text.startswith("@") and not text.startswith("@@"):
                text = read(Path(text[1:])).decode("utf-8-sig")
            values[name] = text if field is None or field.annotation is str else json.loads(text)
        except UnicodeDecodeError:
            raise InvalidInput(f"{text[1:]} is not UTF-8 text. Save it as UTF-8.") from None
        except ValueError:
            values[name] = text  # A word such as `after_char`; validation says if it is wrong.
    return values
