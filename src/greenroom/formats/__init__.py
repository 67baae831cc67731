"""Import and export of other tools' files. Nothing here touches the store or a model."""

from greenroom.formats.avatars import as_avatar
from greenroom.formats.card_files import write_card
from greenroom.formats.chat_writer import write_chat_jsonl, write_chat_markdown
from greenroom.formats.imported import (
    Imported,
    ImportedBook,
    ImportedCard,
    ImportedChat,
    ImportedPersona,
    ImportedPreset,
)
from greenroom.formats.limits import MAX_FILE_BYTES
from greenroom.formats.names import safe_filename
from greenroom.formats.reader import read_file
from greenroom.formats.sillytavern_folder import FolderItem, SillyTavernFolder

__all__ = [
    "MAX_FILE_BYTES",
    "FolderItem",
    "Imported",
    "ImportedBook",
    "ImportedCard",
    "ImportedChat",
    "ImportedPersona",
    "ImportedPreset",
    "SillyTavernFolder",
    "as_avatar",
    "read_file",
    "safe_filename",
    "write_card",
    "write_chat_jsonl",
    "write_chat_markdown",
]
