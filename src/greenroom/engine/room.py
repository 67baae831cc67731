"""The engine."""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from greenroom.engine import exporting, limits, user_data
from greenroom.engine.catch_up import CatchUp
from greenroom.engine.chat import Chat, ChatInfo
from greenroom.engine.connecting import Models
from greenroom.engine.exporting import CardFormat, CardSpec, ExportedFile
from greenroom.engine.gates import Gates
from greenroom.engine.http_gates import gates_from
from greenroom.engine.importing import FolderStep, Importer, ImportResult
from greenroom.engine.lanes import MOST_JOBS_AT_ONCE
from greenroom.engine.library import Library, check_mine
from greenroom.engine.previews import preview_book
from greenroom.engine.scenarios import Scenarios
from greenroom.engine.scenarios.mounting import Mounts
from greenroom.engine.services import Services
from greenroom.engine.settings import Settings
from greenroom.engine.setup import ChatSetup
from greenroom.engine.stage_door import StageDoor
from greenroom.engine.stories import Stories
from greenroom.engine.users import THE_OWNER, Users
from greenroom.errors import Forbidden, InvalidFile, InvalidInput, SetupError
from greenroom.formats import MAX_FILE_BYTES, SillyTavernFolder
from greenroom.models.provider import Provider
from greenroom.models.response import CallLog
from greenroom.samples import sample_files
from greenroom.search import load_embedder
from greenroom.store import chats, jobs, ledger
from greenroom.store.database import Store
from greenroom.store.ledger import LedgerLine
from greenroom.store.users import OWNER, User
from greenroom.worldbook.report import LoreReport


class Greenroom:
    """Use it with `async with`. A model or gates given here replace those of the settings."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        model: Provider | None = None,
        helper_model: Provider | None = None,
        gates: Gates | None = None,
    ) -> None:
        settings = settings or Settings.load()
        self._store = Store(settings.database)
        self.scenarios = Scenarios(Mounts(load_embedder(settings.embedder)), settings.home)
        models = Models.of(settings, model, helper_model)
        gates = gates or gates_from(settings)
        self._services = Services(settings, self._store, models, self.scenarios, gates)
        self.catch_up = CatchUp(self._services)
        self.door = StageDoor(self._services, self.catch_up)
        self._become(THE_OWNER)

    def _become(self, user: User) -> None:
        self.user, self.owner = user, user.id
        self._library = library = Library(self._store, user.id)
        self.stories = Stories(self._store, user.id)
        self.setup = ChatSetup(self._services, library, self.stories, user.id)
        self.characters, self.worldbooks = library.characters, library.worldbooks
        self.personas, self.presets = library.personas, library.presets

    async def for_user(self, user_id: str) -> Self:
        """The same engine, showing only that user's data. Do not open or close it."""
        return self.view(await self.users.get(user_id))

    def view(self, user: User) -> Self:
        """As `for_user`, for a user who has been looked up already."""
        self._check_owner("act for others")
        if user.is_service:
            raise InvalidInput(f"{user.id} is a service, and has no data. Name one of its users.")
        view = copy.copy(self)
        view._become(user)
        return view

    @property
    def is_owner(self) -> bool:
        return self.owner == OWNER

    @property
    def users(self) -> Users:
        return self.users_of(self.user)

    def users_of(self, manager: User) -> Users:
        """Those whom `manager` manages: a service has its end users."""
        self._check_owner("manage users")
        return Users(self._services, manager, self._erase)

    async def export_everything(self, target: IO[bytes]) -> None:
        """Writes all of this user's data to a binary file, as a zip."""
        await user_data.export(self, target)

    async def erase(self) -> None:
        """Removes this user, their keys and all their data, for good."""
        if self.is_owner:
            raise InvalidInput("The server's owner cannot be erased. Delete the home folder.")
        await user_data.erase(self)

    async def _erase(self, user: User) -> None:
        await self.view(replace(user, is_service=False)).erase()

    async def tokens_today(self) -> int:
        return await self._store.peek(limits.tokens_today, self.owner)

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def models(self) -> Models:
        return self._services.models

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
        await self.catch_up.open()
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

    async def work(
        self, concurrency: int = MOST_JOBS_AT_ONCE, started: Callable[[], None] = lambda: None
    ) -> None:
        """Runs background work for all servers on this PostgreSQL database, until cancelled."""
        if self.settings.database_url is None:
            raise SetupError("A worker needs PostgreSQL. Set GREENROOM_DATABASE_URL.")
        await self._store.write(jobs.install)
        from greenroom.engine.worker import Worker  # It needs an optional package.

        await Worker(self._services, concurrency).run(started)

    async def reconnect(self, settings: Settings) -> None:
        """Goes on with the models of other settings. Replies in progress end where they are."""
        self._check_owner("change the models")
        services = self._services
        old, services.models, services.settings = services.models, Models.of(settings), settings
        await self.door.close()
        await old.close()

    @asynccontextmanager
    async def billed(self) -> AsyncIterator[CallLog]:
        """For model calls outside any chat: what is logged here goes into the ledger."""
        await limits.admit(self._store, self.settings, self.owner)
        async with self._services.meter(self.owner) as log:
            yield log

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
        return self._chat((await self._store.glance(chats.get, self.owner, chat_id)).id)

    async def chats(
        self, *, limit: int | None = 50, after: str | None = None, character: str | None = None
    ) -> list[ChatInfo]:
        """The most recently played first."""
        rows = await self._store.read(chats.newest, self.owner, limit, after, character)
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
        item = check_mine(await self.worldbooks.item(book))
        return await preview_book(self._services, self.owner, item, text, entry)

    async def ledger(
        self, *, limit: int = 100, before: str | None = None, chat: str | None = None
    ) -> list[LedgerLine]:
        """Every model call, newest first. `before` is the id of the last line seen."""
        return await self._store.read(ledger.page, self.owner, limit, before, chat)

    def _check_owner(self, to: str) -> None:
        if not self.is_owner:
            raise Forbidden(f"Only the server's owner can {to}. Use the owner's token.")

    def _chat(self, chat_id: str) -> Chat:
        return Chat(chat_id, self.setup, self.door, self.catch_up)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidFile(f"Cannot read {path}: {error.strerror}. Check the path.") from None
