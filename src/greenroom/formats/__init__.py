"""Import and export of other tools' files. Nothing here touches the store or a model."""

from greenroom.formats.imported import (
    Imported,
    ImportedBook,
    ImportedCard,
    ImportedChat,
    ImportedPersona,
    ImportedPreset,
)

__all__ = [
    "Imported",
    "ImportedBook",
    "ImportedCard",
    "ImportedChat",
    "ImportedPersona",
    "ImportedPreset",
]
