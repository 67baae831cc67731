"""Other tools' lorebooks, read into a `Book` and written back."""

from greenroom.formats.lorebooks.read import read_lorebook
from greenroom.formats.lorebooks.write import write_character_book, write_sillytavern

__all__ = ["read_lorebook", "write_character_book", "write_sillytavern"]
