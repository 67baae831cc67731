"""The engine."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

from greenroom.engine import exporting
from greenroom.engine.catch_up import CatchUp
from greenroom.engine.chat import Chat, ChatInfo
from greenroom.engine.connecting import Models
from greenroom.engine.exporting import CardFormat, CardSpec, ExportedFile
from greenroom.engine.gates import Gates
from greenroom.engine.importing import FolderStep, Importer, ImportResult
from greenroom.engine.library import Library
from greenroom.engine.previews import preview_book
from greenroom.engine.scenarios import Scenarios
from greenroom.engine.scenarios.mounting import Mounts
from greenroom.engine.services import Services
from greenroom.engine.settings import Settings
from greenroom.engine.setup import ChatSetup
from greenroom.engine.stage_door import StageDoor
from greenroom.engine.stories import Stories
from greenroom.errors import InvalidFile, SetupError
from greenroom.formats import MAX_FILE_BYTES, SillyTavernFolder
from greenroom.models.provider import Provider
from greenroom.models.response import Call, CallLog
from greenroom.samples import sample_files
from greenroom.search import load_embedder
from greenroom.store import chats, ledger
from greenroom.store.database import Store
from greenroom.store.ledger import LedgerLine
from greenroom.worldbook.report import LoreReport

OWNER = "owner"
DATABASE_FILE = "greenroom.db"


class Greenroom:
    """Use it with `async with`. A `model` or `helper_model` given here replaces the settings'."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        model: Provider | None = None,
        helper_model: Provider | None = None,
        gates: Gates | None = None,
    ) -> None:
        settings = settings or Settings.load()
        url = settings.database_url
        self._store = Store(url.get_secret_value() if url else settings.home / DATABASE_FILE)
        self.scenarios = Scenarios(Mounts(load_embedder(settings.embedder)), settings.home)
        models = Models.of(settings, model, helper_model)
        services = Services(settings, self._store, models, self.scenarios, gates or Gates())
        self.catch_up = CatchUp(services)
        self.door = StageDoor(services, self.catch_up)
        self.owner = OWNER
        self._library = library = Library(self._store, OWNER)
        self.stories = Stories(self._store, OWNER)
        self.setup = ChatSetup(services, library, self.stories, OWNER)
        self.characters, self.worldbooks = library.characters, library.worldbooks
        self.personas, self.presets = library.personas, library.presets

    @property
    def settings(self) -> Settings:
        return self.setup.services.settings

    @property
    def models(self) -> Models:
        return self.setup.services.models

    async def __aenter__(self) -> Self:
        home = self.settings.home
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"The home folder {home} cannot be made: {error.strerror}. Set GREENROOM_HOME to "
                "a folder that you can write to."
            ) from None
        await self._store.migrate()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Replies in progress are kept as far as they got."""
        await self.door.close()
        await self.catch_up.close()
        await self.scenarios.close()
        await self.models.close()
        await self._store.close()

    async def resume(self) -> None:
        """Takes up the background work of all chats that are behind, as a server should."""
        await self.catch_up.resume()

    async def reconnect(self, settings: Settings) -> None:
        """Goes on with the models of other settings. Replies in progress end where they are."""
        services = self.setup.services
        old, services.models, services.settings = services.models, Models.of(settings), settings
        await self.door.close()
        await old.close()

    @asynccontextmanager
    async def billed(self) -> AsyncIterator[CallLog]:
        """For model calls outside any chat: what is logged here goes into the ledger."""
        await self.setup.services.check_daily_cap(OWNER)
        calls: list[Call] = []
        try:
            yield calls.append
        finally:
            await self._store.write(ledger.add, OWNER, None, None, calls)

    async def start_chat(
        self,
        character: str | None = None,
        *,
        story: str | None = None,
        title: str | None = None,
        **settings: Any,
    ) -> Chat:
        """Takes any field of `ChatSettings`. The card's greetings become the first swipes."""
        row = await self._store.write(self.setup.start, character, story, title, settings)
        return self._chat(row.id)

    async def chat(self, chat_id: str) -> Chat:
        return self._chat((await self._store.read(chats.get, OWNER, chat_id)).id)

    async def chats(
        self, *, limit: int | None = 50, after: str | None = None, character: str | None = None
    ) -> list[ChatInfo]:
        """The most recently played first."""
        rows = await self._store.read(chats.newest, OWNER, limit, after, character)
        return [ChatInfo.of(row) for row in rows]

    async def import_file(self, path: Path | str, *, character: str | None = None) -> ImportResult:
        """A card, lorebook, preset or chat log. A log goes to `character` where that is given."""
        data = await asyncio.to_thread(_read, Path(path))
        return await self.import_bytes(data, Path(path).name, character=character)

    async def import_bytes(
        self, data: bytes, filename: str, *, character: str | None = None
    ) -> ImportResult:
        return await Importer(self.setup).file(data, filename, character)

    async def import_sillytavern(self, path: Path | str) -> AsyncIterator[FolderStep]:
        """A whole user folder, a file at a time. A bad file is reported and passed over."""
        folder = await asyncio.to_thread(SillyTavernFolder, path)
        async for step in Importer(self.setup).folder(folder):
            yield step

    async def import_sample(self) -> ImportResult:
        """The north tower: a card with its worldbook."""
        [(name, data)] = sample_files()
        return await self.import_bytes(data, name)

    async def export_character(
        self, character: str, format: CardFormat = "png", spec: CardSpec = "v3"
    ) -> ExportedFile:
        return await self._store.read(
            exporting.export_character, self._library, character, format, spec
        )

    async def export_worldbook(self, book: str) -> ExportedFile:
        """In SillyTavern's format."""
        return await self._store.read(exporting.export_worldbook, self._library, book)

    async def export_story(self, story: str) -> ExportedFile:
        return exporting.export_story(await self.stories.get(story))

    async def try_worldbook(self, book: str, text: str, *, entry: int | None = None) -> LoreReport:
        """What that one book would fire for a message, and why; and why `entry` would not."""
        item = await self.worldbooks.item(book)
        return await preview_book(self.setup.services, item, text, entry)

    async def ledger(
        self, *, limit: int = 100, before: str | None = None, chat: str | None = None
    ) -> list[LedgerLine]:
        """Every model call, newest first. `before` is the id of the last line seen."""
        return await self._store.read(ledger.page, OWNER, limit, before, chat)

    def _chat(self, chat_id: str) -> Chat:
        return Chat(chat_id, self.setup, self.door, self.catch_up)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidFile(f"Cannot read {path}: {error.strerror}. Check the path.") from None
