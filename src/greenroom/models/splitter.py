"""Takes reasoning and hidden blocks off streamed text, and ends it at a stop string."""

import re
from collections.abc import Iterable
from functools import lru_cache

from greenroom.models.response import Delta

REASONING_TAGS = ("think", "thinking", "reasoning", "seed:think", "mm:think")


class Splitter:
    """Gives the same text and reasoning however the input is cut, in time linear in its length."""

    def __init__(
        self, hidden_tags: Iterable[str] = (), stop: Iterable[str] = (), *, continues: bool = False
    ) -> None:
        """`continues` keeps leading white space, for text that is joined to a prefill."""
        self._tag, self._tag_starts = _tag_patterns(tuple(hidden_tags))
        self._stops = tuple(text for text in stop if text)
        self._stop_starts = _Starts(self._stops)
        self._inside: str | None = None
        self._has_reasoned = False
        self._strip = not continues
        self._partial_tag = ""
        self._partial_stop = ""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self.stopped = False

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def feed(self, content: str, reasoning: str = "") -> Delta:
        """`reasoning` is what the provider has already split off."""
        text, thoughts = self._text, self._reasoning
        text_from, thoughts_from = len(text), len(thoughts)
        if reasoning:
            thoughts.append(reasoning)
        self._scan(self._partial_tag + content)
        restart = self._text is not text
        shown = "".join(self._text[0 if restart else text_from :])
        return Delta(shown, "".join(thoughts[thoughts_from:]), restart, content)

    def flush(self) -> Delta:
        """Gives up what was held back because it might have begun a tag or a stop string."""
        text_from, thoughts_from = len(self._text), len(self._reasoning)
        self._take(self._partial_tag)
        self._show(self._partial_stop)
        self._partial_tag = self._partial_stop = ""
        return Delta("".join(self._text[text_from:]), "".join(self._reasoning[thoughts_from:]))

    def _scan(self, content: str) -> None:
        if "<" not in content:
            self._take(content)
            return
        position = 0
        for tag in self._tag.finditer(content):
            closing, name = bool(tag[1]), _family(tag[2])
            if self._inside is not None and not (closing and name == self._inside):
                continue
            self._take(content[position : tag.start()])
            if self.stopped:
                return
            position = tag.end()
            if closing:
                self._close(name)
            else:
                self._inside = name
        last = content.rfind("<", position)
        held = last >= 0 and content[last:].lower() in self._tag_starts
        self._partial_tag = content[last:] if held else ""
        self._take(content[position : last if held else None])

    def _close(self, name: str) -> None:
        if name in REASONING_TAGS:
            # Some chat templates write the opening tag into the prompt. A spare closing tag after
            # a whole block is only a slip, and must not cost the reply.
            if self._inside is None and not self._has_reasoned:
                self._show(self._partial_stop)
                self._reasoning.extend(self._text)
                self._text, self._partial_stop, self._strip = [], "", True
            self._has_reasoned = True
        self._inside = None

    def _take(self, content: str) -> None:
        if self.stopped:
            return
        if self._inside is None:
            self._show(self._before_stop(content) if self._stops else content)
        elif self._inside in REASONING_TAGS:
            self._reasoning.append(content)

    def _before_stop(self, content: str) -> str:
        content = self._partial_stop + content
        found = [(at + len(stop), at) for stop in self._stops if (at := content.find(stop)) >= 0]
        if found:
            self.stopped, self._partial_stop = True, ""
            # The one that ends first is the one that a finer cut would have met first.
            return content[: min(found)[1]]
        cut = self._stop_starts.first_in(content)
        self._partial_stop = content[cut:]
        return content[:cut]

    def _show(self, content: str) -> None:
        if self._strip:
            content = content.lstrip()
        if content:
            self._strip = False
            self._text.append(content)


def split_whole(raw: str, *hidden_tags: str) -> Splitter:
    splitter = Splitter(hidden_tags)
    splitter.feed(raw)
    splitter.flush()
    return splitter


def split_written(raw: str) -> tuple[str, str]:
    """The prose and the reasoning of a reply from elsewhere: a chat log's, or a card's greeting."""
    if "<" not in raw:
        return raw, ""
    split = split_whole(raw, "tableEdit")
    return split.text, split.reasoning.strip()


class _Starts:
    """Finds the end of a text that might go on to become one of some strings."""

    def __init__(self, strings: tuple[str, ...]) -> None:
        self._strings = strings
        self._longest = max(map(len, strings), default=0)
        self._first = re.compile("|".join(sorted({re.escape(text[0]) for text in strings})))

    def first_in(self, text: str) -> int:
        for match in self._first.finditer(text, max(len(text) - self._longest, 0)):
            end = text[match.start() :]
            if any(string.startswith(end) for string in self._strings):
                return match.start()
        return len(text)


def _family(name: str) -> str:
    """Models open with one spelling and close with the other."""
    name = name.lower()
    return "think" if name == "thinking" else name


@lru_cache(maxsize=32)
def _tag_patterns(hidden_tags: tuple[str, ...]) -> tuple[re.Pattern[str], frozenset[str]]:
    names = [name.lower() for name in (*REASONING_TAGS, *hidden_tags)]
    pattern = re.compile(f"<(/?)({'|'.join(map(re.escape, names))}) ?>", re.IGNORECASE | re.ASCII)
    tags = [f"<{slash}{name} " for name in names for slash in ("", "/")]
    return pattern, frozenset(tag[: end + 1] for tag in tags for end in range(len(tag)))
