"""What a request's `model` names: a scenario, and perhaps a story or a book."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenroom.engine.room import Greenroom
from greenroom.engine.scenarios import Scenario
from greenroom.errors import InvalidInput, NotFound
from greenroom.store.items import Item
from greenroom.story.module import StoryMode
from greenroom.worldbook.module import Worldbook

_MOST_NAMES_SHOWN = 20


class UnknownModel(NotFound):
    code = "model_not_found"


@dataclass(frozen=True, slots=True)
class Casting:
    scenario: str
    story: str | None = None
    book: str | None = None


async def model_names(room: Greenroom) -> list[str]:
    """The usual scenario comes first, since a front end picks the first by itself."""
    scenarios = sorted(room.scenarios, key=lambda scenario: scenario.name != room.settings.scenario)
    stories, books = await room.stories.list(), await room.worldbooks.list()
    names = [scenario.name for scenario in scenarios]
    for scenario in scenarios:
        items = stories if scenario.module(StoryMode) else books * _reads_books(scenario)
        names += [f"{scenario.name}:{name}" for name in _shown(items)]
    return names


async def cast(room: Greenroom, model: str) -> Casting:
    name, _, wanted = (part.strip() for part in model.partition(":"))
    scenario = room.scenarios.find(name) or room.scenarios.find(name.lower())
    if scenario is None:
        known = ", ".join(scenario.name for scenario in room.scenarios)
        raise UnknownModel(
            f"There is no model {model[:100]!r}. Here a model is a scenario, or "
            f"scenario:story-or-book. The scenarios are: {known}."
        )
    if not wanted:
        return Casting(scenario.name)
    if not _reads_books(scenario):
        others = ", ".join(other.name for other in room.scenarios if _reads_books(other))
        raise InvalidInput(f"The {name} scenario takes no story or book. Those that do: {others}.")
    stories = await room.stories.list() if scenario.module(StoryMode) else []
    if story := _named(stories, wanted):
        return Casting(scenario.name, story=story.id)
    books = await room.worldbooks.list()
    if book := _named(books, wanted):
        return Casting(scenario.name, book=book.id)
    known = ", ".join(_shown([*stories, *books])[:_MOST_NAMES_SHOWN]) or "there are none yet"
    scenarios = ", ".join(scenario.name for scenario in room.scenarios)
    raise UnknownModel(
        f"The {name} scenario has no story or book {wanted[:100]!r}. Import it, or choose one "
        f"of: {known}. The scenarios are: {scenarios}."
    )


def _reads_books(scenario: Scenario) -> bool:
    return bool(scenario.module(Worldbook) or scenario.module(StoryMode))


def _named(items: Sequence[Item], wanted: str) -> Item | None:
    """Of several with one name, the newest."""
    by_name = (item for item in reversed(items) if item.name.casefold() == wanted.casefold())
    return next((item for item in items if item.id == wanted), None) or next(by_name, None)


def _shown(items: Sequence[Item]) -> list[str]:
    """By name where that finds it. A bundled story has an id that reads well."""
    newest = {item.name.casefold(): item for item in items}
    return [
        item.name if item.version and newest[item.name.casefold()] is item else item.id
        for item in items
    ]
