"""Between stories and cards: who the Actor plays, and who the player is."""

from collections.abc import Sequence
from typing import Any

from greenroom.cards.card import Card
from greenroom.cards.code import strip_code
from greenroom.cards.macros import Macros
from greenroom.story.content import Direction, Lore, Member, Part, Place, Story

_NARRATOR = (
    "{{char}} tells this story to {{user}} in the second person, and speaks for everyone in it "
    "but {{user}}."
)
_CARD_TEXTS = ("description", "scenario")
"""What helpers read of a card. The engine expands the Actor's own copy."""
_IN_CHINESE = {"Narrator": "旁白", "the scene": "眼前的场景"}


def narrator_card(story: Story) -> Card:
    """What the Actor plays. It is in every prompt, so it holds only public text."""
    card = story.card or Card(name=story.name, nickname=_word(story, "Narrator"))
    truths = "\n".join(f"- {truth.text}" for truth in story.truths if not truth.secret)
    return card.model_copy(
        update={
            "description": _joined(card.description if story.card else _NARRATOR, story.style),
            "scenario": _joined(card.scenario, story.premise, truths and f"Always true:\n{truths}"),
            "greetings": (story.opening.strip(),) if story.opening.strip() else card.greetings,
            "creator_notes": story.notes or card.creator_notes,
        }
    )


def story_from_card(card: Card, background: Sequence[Lore] = ()) -> Story:
    """An open story with one scene. Its beats are planned in play, and risky deeds are rolled."""
    bare = Story(greenroom_story=1, name=card.name, card=card, start="scene", places={})
    return Story(
        greenroom_story=1,
        name=card.name,
        card=card.model_copy(update={"extra": {}}),
        start="scene",
        minutes_per_turn=0,
        places={"scene": Place(name=_word(bare, "the scene"))},
        cast={"lead": Member(name=card.speaker, follows=True)},
        directions={
            "main": Direction(
                text="Follow the situation that the story opens with, and let what {{user}} "
                "chooses have consequences."
            )
        },
        background=tuple(background),
    )


def for_player(story: Story, name: str) -> Story:
    """The story with its macros expanded, so that nothing has to be read as a template later."""
    card = narrator_card(story)
    macros = Macros(char=card.speaker, user=name, card=card)

    def expanded(value: Any) -> Any:
        if isinstance(value, str):
            return macros.expand(strip_code(value))
        if isinstance(value, Part | Card):
            # The player's name may take a text past its limit, so it is not validated again.
            fields = {name: getattr(value, name) for name in type(value).model_fields}
            names = _CARD_TEXTS if isinstance(value, Card) else value.model_fields_set
            return value.model_construct(
                **fields | {name: expanded(fields[name]) for name in names}
            )
        if isinstance(value, dict):
            return {key: expanded(item) for key, item in value.items()}
        return tuple(map(expanded, value)) if isinstance(value, tuple) else value

    cast: Story = expanded(story)
    return cast.model_copy(update={"player_name": expanded(story.player_name)})


def _word(story: Story, english: str) -> str:
    return _IN_CHINESE[english] if story.language_code.startswith("zh") else english


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
