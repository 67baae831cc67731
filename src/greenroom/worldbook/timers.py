"""Sticky and cooldown timers. They count messages, and are all that one turn leaves the next."""

from collections.abc import Callable, Iterable

from pydantic import BaseModel, ConfigDict

from greenroom.worldbook.book import Entry


class Timer(BaseModel):
    """It holds no end, so that an edit to the entry applies from the next turn."""

    model_config = ConfigDict(frozen=True)

    book: str
    uid: int
    start: int
    """The chat's length when it began."""
    after_sticky: bool = False
    """A cooldown that began before its turn's scan, and so holds for that turn's swipes too."""

    def undone(self, message_count: int) -> bool:
        """The turn that started it is being played again, or is gone."""
        return message_count < self.start or (message_count == self.start and not self.after_sticky)


class Timers(BaseModel):
    model_config = ConfigDict(frozen=True)

    sticky: tuple[Timer, ...] = ()
    cooldown: tuple[Timer, ...] = ()


class Running:
    """The timers that hold at one length of the chat."""

    def __init__(
        self, timers: Timers, now: int, entry_of: Callable[[str, int], Entry | None]
    ) -> None:
        self._now = now
        self.sticky: dict[tuple[str, int], Timer] = {}
        self.cooldown: dict[tuple[str, int], Timer] = {}
        for timer in timers.cooldown:
            entry = entry_of(timer.book, timer.uid)
            if entry and not timer.undone(now) and now < timer.start + entry.cooldown:
                self.cooldown[timer.book, timer.uid] = timer
        for timer in timers.sticky:
            entry = entry_of(timer.book, timer.uid)
            if not entry or not entry.sticky or timer.undone(now):
                continue
            if now < timer.start + entry.sticky:
                self.sticky[timer.book, timer.uid] = timer
            elif entry.cooldown:
                rest = Timer(book=timer.book, uid=timer.uid, start=now, after_sticky=True)
                self.cooldown[timer.book, timer.uid] = rest

    def after(self, fired: Iterable[tuple[str, Entry]]) -> Timers:
        sticky, cooldown = dict(self.sticky), dict(self.cooldown)
        for book, entry in fired:
            for length, timers in ((entry.sticky, sticky), (entry.cooldown, cooldown)):
                if length and (book, entry.uid) not in timers:
                    timers[book, entry.uid] = Timer(book=book, uid=entry.uid, start=self._now)
        return Timers(sticky=tuple(sticky.values()), cooldown=tuple(cooldown.values()))
