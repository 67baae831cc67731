"""Everything in a SillyTavern user's folder, one file at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats import json_text, sillytavern_settings
from greenroom.formats.avatars import as_avatar
from greenroom.formats.imported import (
    Imported,
    ImportedBook,
    ImportedCard,
    ImportedChat,
    ImportedPersona,
)
from greenroom.formats.json_text import Object, as_list, as_object
from greenroom.formats.limits import check_file_size
from greenroom.formats.reader import naming, read_file
from greenroom.transcript.text import storable

Kind = Literal["worldbook", "character", "chat", "persona", "preset"]

_CONTENT = {"worldbook": ImportedBook, "character": ImportedCard, "chat": ImportedChat}
_SETTINGS = "settings.json"


@dataclass(frozen=True, slots=True)
class FolderItem:
    """Holds either `content` or `error`."""

    kind: Kind
    path: str
    """Within the user's folder, with forward slashes."""
    content: Imported | ImportedPersona | None = None
    error: str | None = None
    digest: str = ""
    """The SHA-256 of the file, to tell whether it was imported before."""
    character: str | None = None
    """For a chat, the `path` of its character. A group chat has its first member's."""
    books: tuple[str, ...] = ()
    """For a character, the names of further books that the settings switch on for it."""
    everywhere: bool = False
    """For a worldbook, whether the settings switch it on for every chat."""


_Load = Callable[[FolderItem], FolderItem]


class SillyTavernFolder:
    """Its length is known at once. Iterating reads personas, the active preset, worldbooks,
    characters and chats, in that order, so that whatever an item names has come before it.
    """

    def __init__(self, path: Path | str) -> None:
        """Takes SillyTavern's own folder, its `data`, or one user's folder in that."""
        self.root = _user_folder(Path(path).expanduser().resolve())
        self._plan: list[tuple[FolderItem, _Load | None]] = []
        settings = self._object(self.root / _SETTINGS, "preset")
        self._plan_settings(settings)
        self._plan_files(settings)

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[FolderItem]:
        for item, load in self._plan:
            try:
                yield load(item) if load else item
            except (InvalidFile, TooLarge) as error:
                yield replace(item, error=str(error))

    def _plan_files(self, settings: Object) -> None:
        everywhere = sillytavern_settings.books_on_everywhere(settings)
        for file in self._files(self.root / "worlds", "worldbook", ".json"):
            self._add("worldbook", file, everywhere=file.stem in everywhere)
        characters = {}
        for file in self._files(self.root / "characters", "character", ".png", ".json", ".charx"):
            self._add("character", file, books=sillytavern_settings.books(settings, file.stem))
            characters[file.stem] = self._relative(file)
        for folder in self._children(self.root / "chats", "chat"):
            for file in self._files(folder, "chat", ".jsonl"):
                self._add("chat", file, character=characters.get(folder.name))
        leaders: dict[str, str | None] = {}
        for file in self._files(self.root / "groups", "chat", ".json"):
            group = self._object(file, "chat")
            members = (
                characters.get(Path(str(name)).stem) for name in as_list(group.get("members"))
            )
            leader = next(filter(None, members), None)
            leaders |= {str(chat): leader for chat in as_list(group.get("chats"))}
        for file in self._files(self.root / "group chats", "chat", ".jsonl"):
            self._add("chat", file, character=leaders.get(file.stem))

    def _plan_settings(self, settings: Object) -> None:
        if not settings:
            return
        for picture in sillytavern_settings.persona_pictures(settings):
            load = partial(self._persona, settings, picture)
            self._plan.append((FolderItem("persona", f"User Avatars/{picture}"), load))
        self._plan.append((FolderItem("preset", _SETTINGS), partial(self._preset, settings)))

    def _add(self, kind: Kind, file: Path, **links: Any) -> None:
        item = FolderItem(kind, self._relative(file), **links)
        self._plan.append((item, partial(self._file, file)))

    def _file(self, file: Path, item: FolderItem) -> FolderItem:
        data = self._read(file)
        content = read_file(data, item.path)
        if not isinstance(content, _CONTENT[item.kind]):
            with naming(item.path):
                raise InvalidFile(f"It is no {item.kind}. Import it by itself.")
        if isinstance(content, ImportedBook):
            # Cards and chats name a book by its file, whatever it calls itself.
            named = content.book.model_copy(update={"name": storable(file.stem)})
            content = replace(content, book=named)
        return replace(item, content=content, digest=sha256(data).hexdigest())

    def _persona(self, settings: Object, picture: str, item: FolderItem) -> FolderItem:
        with naming(item.path):
            persona = sillytavern_settings.persona(settings, picture)
        try:
            persona = replace(persona, avatar=as_avatar(self._read(self.root / item.path)))
        except (InvalidFile, TooLarge) as error:
            persona = replace(persona, warnings=(f"The persona has no picture. {error}",))
        return replace(item, content=persona)

    def _preset(self, settings: Object, item: FolderItem) -> FolderItem:
        with naming(item.path):
            return replace(item, content=sillytavern_settings.active_preset(settings))

    def _object(self, file: Path, kind: Kind) -> Object:
        try:
            if not file.exists():
                return {}
            data = self._read(file)
            with naming(self._relative(file)):
                return as_object(json_text.load(data))
        except (InvalidFile, TooLarge) as error:
            self._report(kind, file, error)
            return {}

    def _files(self, folder: Path, kind: Kind, *suffixes: str) -> list[Path]:
        # macOS leaves a "._name" beside each file that it copies to another system's disk.
        return [
            path
            for path in self._children(folder, kind)
            if path.suffix.lower() in suffixes and not path.name.startswith("._")
        ]

    def _children(self, folder: Path, kind: Kind) -> list[Path]:
        try:
            with naming(self._relative(folder)), _readable():
                return sorted(self._inside(folder).iterdir()) if folder.is_dir() else []
        except InvalidFile as error:
            self._report(kind, folder, error)
            return []

    def _read(self, file: Path) -> bytes:
        with naming(self._relative(file)), _readable():
            if not self._inside(file).is_file():
                raise InvalidFile("It is missing, or is no plain file. Restore or remove it.")
            check_file_size(file.stat().st_size)
            return file.read_bytes()

    def _inside(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self.root):
            raise InvalidFile("It leads out of the folder. Copy it in, or import it by itself.")
        return path

    def _report(self, kind: Kind, path: Path, error: Exception) -> None:
        self._plan.append((FolderItem(kind, self._relative(path), error=str(error)), None))

    def _relative(self, path: Path) -> str:
        return storable(path.relative_to(self.root).as_posix())


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # The second is a loop of links.
        raise InvalidFile(f"It cannot be read ({error}). Check its permissions.") from None


def _user_folder(path: Path) -> Path:
    def is_users(folder: Path) -> bool:
        return (folder / "characters").is_dir() or (folder / "chats").is_dir()

    with naming(str(path)), _readable():
        if not path.is_dir():
            raise InvalidFile("There is no such folder. Check the path.")
        # Before version 1.12, SillyTavern kept the user's files in "public".
        for folder in (
            path / "data" / "default-user",
            path / "default-user",
            path,
            path / "public",
        ):
            if is_users(folder):
                return folder.resolve()
        data = path / "data" if (path / "data").is_dir() else path
        users = sorted(filter(is_users, data.iterdir()))
        if len(users) == 1:
            return users[0].resolve()
        if users:
            names = ", ".join(user.name for user in users)
            raise InvalidFile(f"It holds several users ({names}). Give the folder of one.")
        raise InvalidFile(
            'It has no "characters" or "chats", so it is no SillyTavern folder. Give the folder '
            'that SillyTavern is installed in, or "data/default-user" in that.'
        )
