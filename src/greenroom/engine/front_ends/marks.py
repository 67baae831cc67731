"""The stock phrases by which front ends show what a request is."""

import re


def _phrases(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


CHAT_START = re.compile(
    r"^\[Start a new (?:group )?chat\b[^\n\]]{0,2000}\][ \t]*$", re.IGNORECASE | re.MULTILINE
)
MEMBERS = re.compile(r"Group members: ([^\n\]]+)\]")
PLACEHOLDERS = frozenset({".", "Let's get started."})
"""Sent as the player's first message, for providers that want the player to speak first."""
JANITOR_PLACEHOLDER = "."
FRONT_ENDS_SUMMARY = _phrases(r"\[Summary:", r"<summary>")

CONTINUE = _phrases(r"\[Continue\b")
NEXT_SPEAKER = _phrases(r"\[Write the next reply only as ([^\n\]]{1,80}?)\.?\]")
IMPERSONATE = _phrases(
    r"\[Write your next reply from the point of view of", r"Rewrite/Enhance this message:"
)
SUMMARISE = _phrases(
    r"Create a brief, focused summary",
    r"\[?(?:Ignore previous instructions|Pause your roleplay)\. Summarize",
)
CHORE = _phrases(r"\W{0,9}(?:summari[sz]e|translate)\b", r"You are a translator\b")
"""Opens the instructions of a call that brings no history."""
JANITOR_TEST, TAVERN_TEST = "Just say TEST", "Hi"

REWORDED_CONTINUE = _phrases(r"\bcontinu", r"\bgo on\b", "继续", "繼續", "続き")

_NAME = r"([^\n<>\[\]{}]{1,60}?)"
CHARACTER_NAMES = (
    re.compile(rf"Write {_NAME}['’]s next reply"),
    re.compile(rf"<{_NAME}['’]s Persona>"),
    re.compile(rf"^{_NAME}['’]s Persona:", re.MULTILINE),
    re.compile(
        r"(?:^|[.!] )(?:You are|You play|Name:) (?!The |An? )((?:[A-Z][\w'’-]{1,30} ?){1,3})", re.M
    ),
)
PLAYER_NAMES = (re.compile(rf"fictional chat between [^\n]{{1,300}}? and {_NAME}\.(?:\s|$)"),)
LABEL = re.compile(r"([^\s:*\"“\[(<][^\n:*\"“]{0,59}): ")
