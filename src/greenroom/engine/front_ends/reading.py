"""Takes a front end's messages apart: its instructions, its history, and what it asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from greenroom.engine.front_ends import marks, names
from greenroom.engine.front_ends.footer import picked, without_footer
from greenroom.engine.front_ends.lines import Line, paragraphs

Wish = Literal["reply", "continue", "continue_or_prefill", "next_speaker", "side_call"]

_WISHES: dict[str, Wish] = {
    "continue": "continue",
    "impersonate": "side_call",
    "quiet": "side_call",
}
_ASKING = (marks.CONTINUE, marks.NEXT_SPEAKER, marks.IMPERSONATE, marks.SUMMARISE)
_LONGEST_NUDGE = 300
_END_OF_REASONING = "</think>"


@dataclass(frozen=True, slots=True)
class Said:
    """One of a request's messages."""

    role: Literal["system", "user", "assistant"]
    text: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class Sent:
    wish: Wish
    before: tuple[str, ...]
    """Instructions, card, persona, lore and examples."""
    history: tuple[Line, ...]
    notes: tuple[str, ...]
    """What was injected among the history."""
    after: tuple[str, ...]
    """Instructions that follow the history."""
    character: str = ""
    player: str = ""
    group: bool = False
    marked: bool = False
    """The front end showed where its history starts, so nothing before that is in it."""
    keeps_greeting: bool = False
    """It may send the greeting even when it has cut what follows."""
    prefill: str = ""


def read_request(
    said: Sequence[Said], *, streamed: bool, stated: str = "", named: bool = False
) -> Sent:
    """`stated` is the kind of generation, where the front end gives it. `named`: so is the chat."""
    said = [replace(m, text=text) for m in said if (text := m.text.replace("\r\n", "\n").strip())]
    preamble, rest, start = _split_at_start(said)
    instructions = "\n\n".join(m.text for m in preamble)
    character = names.stated(marks.CHARACTER_NAMES, instructions)
    player = names.stated(marks.PLAYER_NAMES, instructions)
    janitor = bool(rest) and not start and rest[0].text == marks.JANITOR_PLACEHOLDER
    if len(rest) > 1 and rest[0].role == "user" and rest[0].text in marks.PLACEHOLDERS:
        rest = rest[1:]
    if start and len(said) == 1 and rest and character and player:
        rest = _unmerged(rest[0].text, character, player)
    lines, notes, after = _sorted(_with_injections_apart(rest))

    speaker = next((found[1] for text in after if (found := marks.NEXT_SPEAKER.match(text))), "")
    members = listed[1].split(", ") if (listed := marks.MEMBERS.search(start)) else []
    player = player or names.usual_label(lines, "user", instructions, expected=janitor)
    character = speaker or character
    character = character or names.usual_label(lines, "assistant", instructions, expected=False)
    lines = names.unlabelled(lines, {character, player, *members})
    if group := bool(speaker or members):
        lines = names.unlabelled(lines, None)
    speakers = {line.role: line.name for line in lines if line.name}

    sent = Sent(
        wish="reply",
        before=tuple(_as_instruction(m, character, player) for m in preamble),
        history=tuple(_as_kept(lines)),
        notes=tuple(notes),
        after=tuple(after),
        character=character or speakers.get("assistant", ""),
        player=player or speakers.get("user", ""),
        group=group,
        marked=bool(start),
        keeps_greeting=janitor,
    )
    if (
        not sent.history
        or _is_side_call(sent, streamed)
        or (not named and _is_test(sent, streamed))
    ):
        return replace(sent, wish="side_call")
    return _with_wish(sent, streamed, stated, janitor)


def _split_at_start(said: list[Said]) -> tuple[list[Said], list[Said], str]:
    """What is before the history, the rest, and the line that marked the place."""
    for at, message in enumerate(said):
        if message.role != "assistant" and (mark := marks.CHAT_START.search(message.text)):
            head, tail = message.text[: mark.start()].strip(), message.text[mark.end() :].strip()
            preamble = [*said[:at], *[Said("system", head)] * bool(head)]
            return preamble, [*[replace(message, text=tail)] * bool(tail), *said[at + 1 :]], mark[0]
    spoken = (at for at, m in enumerate(said) if m.role != "system" and not _is_example(m))
    at = next(spoken, len(said))
    return said[:at], said[at:], ""


def _is_example(message: Said) -> bool:
    return message.name in ("example_user", "example_assistant")


def _as_instruction(message: Said, character: str, player: str) -> str:
    if not _is_example(message) and message.role == "system":
        return message.text
    by_player = message.name == "example_user" or message.role == "user"
    name = (player or "User") if by_player else (character or "Character")
    return message.text if message.text.startswith(f"{name}:") else f"{name}: {message.text}"


def _unmerged(text: str, character: str, player: str) -> list[Said]:
    """A whole history that came as one message, with a name before each part."""
    labels = "|".join(re.escape(name) for name in (character, player))
    parts = re.split(rf"\n\n(?=(?:{labels}): |\[Continue |\[Write )", text)
    return [Said("assistant" if names.label(p) == character else "user", p) for p in parts]


def _with_injections_apart(said: list[Said]) -> list[Said]:
    """A front end may give its own lines the player's role, and merge them with the player's."""
    apart = []
    for at, message in enumerate(said):
        beside = [m.role for m in (*said[max(at - 1, 0) : at], *said[at + 1 : at + 2])]
        doubled = message.role in beside and message.role == "user"
        if _is_example(message) or (doubled and _is_authors_note(message.text)):
            apart.append(replace(message, role="system"))
        elif message.role == "user" and at >= len(said) - 2:
            parts = paragraphs(message.text)
            cut = next((n for n, part in enumerate(parts) if _asks(part)), None)
            if cut is None:
                apart.append(message)
            else:
                # A reply is continued, so no words of the player's can come in between.
                cut = 0 if marks.CONTINUE.match(parts[cut]) else cut
                apart += [replace(message, text="\n\n".join(parts[:cut]))] * bool(cut)
                apart += [Said("system", part) for part in parts[cut:]]
        else:
            apart.append(message)
    return apart


def _is_authors_note(text: str) -> bool:
    return text.startswith("[") and text.endswith("]") and text.count("]") == 1


def _asks(text: str) -> bool:
    if marks.CONTINUE.match(text):  # A player may type "[continue]" too.
        return " last " in text[:40]
    return any(mark.match(text) for mark in _ASKING)


def _sorted(said: list[Said]) -> tuple[list[Line], list[str], list[str]]:
    """The history, what was injected into it, and what follows it."""
    lines, notes, after = [], [], list[str]()
    for message in said:
        if message.role == "system":
            after.append(message.text)
        else:
            lines.append(Line(message.role, message.text, message.name))
            notes += after
            after = []
    # Merging may have joined a request to the instructions beside it.
    split = (paragraphs(text) for text in after)
    joined = [any(map(_asks, parts[1:])) or (len(parts) > 1 and _asks(parts[0])) for parts in split]
    parts = (paragraphs(t) if both else [t] for t, both in zip(after, joined, strict=True))
    return lines, notes, [text for part in parts for text in part]


def _as_kept(lines: list[Line]) -> list[Line]:
    """Without reasoning and footers, and with a choice's words in place of its number."""
    kept, offered = [], dict[int, str]()
    for line in lines:
        if line.role == "assistant":
            text, offered = without_footer(line.text.rpartition(_END_OF_REASONING)[2].strip())
        else:
            text, offered = picked(line.text, offered) or line.text, {}
        if text:
            kept.append(line if text == line.text else replace(line, text=text))
    return kept


def _is_side_call(sent: Sent, streamed: bool) -> bool:
    last, opening = sent.history[-1], sent.before[0] if sent.before else ""
    bare = len(sent.history) == 1 and not sent.marked
    asked = [*sent.after, last.text] if last.role == "user" else [*sent.after, *sent.notes[-1:]]
    asked += sent.before if bare else ()
    if any(mark.search(text) for text in asked for mark in (marks.IMPERSONATE, marks.SUMMARISE)):
        return True
    if marks.SUMMARISE.match(opening):
        return True
    return bare and not streamed and bool(marks.CHORE.match(opening))


def _is_test(sent: Sent, streamed: bool) -> bool:
    words = sent.history[0].text if len(sent.history) == 1 else ""
    return words == marks.JANITOR_TEST or (
        words == marks.TAVERN_TEST and not (streamed or sent.before)
    )


def _with_wish(sent: Sent, streamed: bool, stated: str, janitor: bool) -> Sent:
    *earlier, last = sent.history
    wish = _WISHES.get(stated)
    if wish == "side_call":
        return replace(sent, wish=wish)
    if last.role == "user":
        return sent
    nudges = [text for text in sent.after if marks.CONTINUE.match(text)]
    if not nudges and sent.after and (wish or streamed):
        text = sent.after[-1]
        nudges = [text] * (
            len(text) < _LONGEST_NUDGE and bool(marks.REWORDED_CONTINUE.search(text))
        )
    if wish or nudges:
        return replace(sent, wish="continue", after=tuple(t for t in sent.after if t not in nudges))
    if not sent.after and earlier and any(marks.CONTINUE.match(t) for t in sent.notes[-1:]):
        return replace(sent, wish="continue", notes=sent.notes[:-1])
    if any(marks.NEXT_SPEAKER.match(text) for text in sent.after):
        return replace(sent, wish="next_speaker")
    if sent.after:
        # An instruction that is not known could ask for anything, so nothing is written.
        return replace(sent, wish="next_speaker" if stated and streamed else "side_call")
    if janitor and earlier and earlier[-1].role == "user":
        return with_prefill(sent)
    return replace(sent, wish="continue_or_prefill" if earlier else "next_speaker")


def with_prefill(sent: Sent) -> Sent:
    """Takes the last line for the start of a new reply."""
    *history, last = sent.history
    wish: Wish = "reply" if history[-1].role == "user" else "next_speaker"
    return replace(sent, wish=wish, history=tuple(history), prefill=last.text)
