"""A front end's own instructions, as the Actor's brief for one turn."""

from collections.abc import Sequence
from dataclasses import replace

from greenroom.engine.front_ends.reading import Sent
from greenroom.engine.stories import FROM_THE_CARD
from greenroom.prompt.authored import stock_text
from greenroom.prompt.sections import Slot, Template
from greenroom.slots.play import Play

_PREFILLED = "Your reply has begun with these words. Go on from them, and do not repeat them:\n"


def templates_for(sent: Sent, play: Play, *, can_prefill: bool) -> tuple[Template, ...]:
    """What it injected among the history goes in the tail, where it spoils no cache."""
    theirs = [
        *_literal("card", Slot.CHARACTER, sent.before),
        *_literal("front_end_notes", Slot.NOTE, sent.notes),
        *_literal("post_history", Slot.POST_HISTORY, sent.after),
    ]
    if sent.prefill and not can_prefill:
        theirs += _literal("task", Slot.TASK, [_PREFILLED + sent.prefill])
    has_a_story = play.chat.story_id not in (None, FROM_THE_CARD)
    if not sent.before and (play.chat.character_id or has_a_story):
        return (*play.templates, *theirs)
    # The note is one that the player has written in the web app.
    ours = [t for t in play.templates if t.name == "note" or (has_a_story and t.name == "card")]
    if has_a_story and play.card.greetings:
        ours.append(Template("card", Slot.CHARACTER, play.card.greetings[:1], "# How it began"))
    rule = Template("instructions", Slot.AFTER_EXAMPLES, (stock_text("backstage"),))
    return (*theirs, *ours, rule)


def instructions(sent: Sent) -> list[str]:
    """All of its text that is no message."""
    return [*sent.before, *sent.notes, *sent.after, *filter(None, [sent.prefill])]


def with_instructions(sent: Sent, gated: dict[str, str]) -> Sent:
    before, notes, after = (
        tuple(gated[text] for text in texts) for texts in (sent.before, sent.notes, sent.after)
    )
    return replace(
        sent, before=before, notes=notes, after=after, prefill=gated.get(sent.prefill, "")
    )


def _literal(name: str, slot: Slot, texts: Sequence[str]) -> list[Template]:
    return [Template(name, slot, (text,), literal=True) for text in texts]
