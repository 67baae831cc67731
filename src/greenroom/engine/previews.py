"""Answers to "what would fire for this text, and why". It changes no chat, and calls no helper."""

import asyncio
from functools import partial

from greenroom.cards.macros import Macros
from greenroom.engine.preparing import rehearse
from greenroom.engine.services import Services
from greenroom.slots.play import Play
from greenroom.store.items import Item
from greenroom.worldbook.book import LoreSettings
from greenroom.worldbook.module import Worldbook
from greenroom.worldbook.report import LoreReport, answer
from greenroom.worldbook.scan import EntryId, Line, Scan


async def preview_lore(
    services: Services, play: Play, text: str, entry: EntryId | None
) -> LoreReport:
    worldbook = services.module(play, Worldbook)
    turn = await rehearse(play, services.scenarios.get(play.settings.scenario).modules, text)
    return await asyncio.to_thread(answer, *await worldbook.scan(turn), entry)


async def preview_book(
    services: Services, owner: str, book: Item, text: str, uid: int | None
) -> LoreReport:
    books = await services.scenarios.mounts.books.of(services.store, [book])
    settings = LoreSettings(include_names=False)
    budget = settings.budget(services.settings.budget_tokens)
    meter = partial(services.meter, owner)
    hits = await services.scenarios.mounts.meanings.hits(books, text, settings, [], meter)
    macros = Macros(char="Character", user="User")
    scan = Scan([Line("", text)], 1, macros, budget, semantic_hits=hits)
    entry = None if uid is None else (book.id, uid)
    return await asyncio.to_thread(answer, books, scan, settings, None, entry)
