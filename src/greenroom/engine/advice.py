"""What a player should know about a chat before its first turn."""

from greenroom.cards.language import detect_language, language_name
from greenroom.engine.scenarios import Scenarios
from greenroom.engine.stories import FROM_THE_CARD
from greenroom.models.provider import ModelInfo
from greenroom.prompt.budget import Budget
from greenroom.slots.play import Play
from greenroom.story.module import StoryMode
from greenroom.worldbook.module import Worldbook

_CROWDED = 0.6
_STRONGER = "Connect a stronger model with GREENROOM_MODEL_URL."


def advice(play: Play, scenarios: Scenarios, info: ModelInfo, budget: Budget) -> list[str]:
    notes = []
    tokens = budget.size(play.authored)
    if tokens > budget.limit * _CROWDED:
        outcome = "so it cannot be played" if tokens > budget.limit else "so it will soon forget"
        notes.append(
            f"This card takes about {tokens:,} tokens, and {info.name} has room for "
            f"{max(int(budget.limit), 0):,}, {outcome}. Shorten the card. {_STRONGER}"
        )
    language = detect_language(" ".join([*play.card.greetings[:1], play.authored_text("card")]))
    if language and info.languages is not None and language not in info.languages:
        notes.append(
            f"This card is in {language_name(language)}, which {info.name} does not write well. "
            f"{_STRONGER}"
        )
    return notes + unused_books(play, scenarios)


def unused_books(play: Play, scenarios: Scenarios) -> list[str]:
    scenario = scenarios.find(play.settings.scenario)
    if not (play.books and scenario) or scenario.module(Worldbook):
        return []
    if scenario.module(StoryMode) and play.chat.story_id == FROM_THE_CARD:
        return []  # They were copied into the story's background.
    names = ", ".join(repr(book.name) for book in play.books)
    return [
        f"The {scenario.name} scenario has no worldbook, so {names} goes unused. Change the "
        "chat's scenario to agentic-worldbook to use it."
    ]
