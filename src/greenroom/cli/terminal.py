"""A chat in the terminal."""

import asyncio
import inspect
import json
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from greenroom.cli.running import say, table, warn
from greenroom.engine.chat import Chat
from greenroom.engine.running import TurnRun
from greenroom.errors import GreenroomError, InvalidInput, NotFound
from greenroom.slots.turn import Choice
from greenroom.story.views import author_text, player_text
from greenroom.transcript.messages import Message

_MESSAGES_SHOWN_AT_THE_START = 6


class Terminal:
    """Each `do_` method is a slash command, and its docstring is its line in /help."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._choices: list[Choice] = []
        self._line: Future[str | None] = Future()

    async def play(self) -> None:
        loop = asyncio.get_running_loop()
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self._interrupt))
        warn(await self._chat.advice())
        say("Write to play. /help lists commands, and Ctrl-C stops a reply.\n", dim=True)
        for message in await self._chat.messages(limit=_MESSAGES_SHOWN_AT_THE_START):
            _show(message)
        while (line := await self._ask()) not in (None, "/quit"):
            try:
                await self._obey(line or "")
            except GreenroomError as error:
                say(f"\nError: {error}", err=True)
        say(f"\nGo on later with: greenroom chat --resume {self._chat.id}", dim=True)

    async def do_again(self, _: str) -> None:
        """Write the last reply again, or retry one that failed."""
        await self._stream(self._chat.regenerate())

    async def do_swipe(self, number: str) -> None:
        """[N] Go to the next version of the last message, or to version N."""
        message, details = await self._chat.message((await self._last()).id)
        swipes = details.swipes
        at = (_number(number) - 1 if number else swipes.index(message.id) + 1) % len(swipes)
        _show(await self._chat.select(swipes[at]))
        say(f"Version {at + 1} of {len(swipes)}.", dim=True)

    async def do_continue(self, _: str) -> None:
        """Let the last reply go on."""
        await self._stream(self._chat.continue_reply())

    async def do_draft(self, _: str) -> None:
        """Suggest your next line. Nothing is sent."""
        await self._stream(self._chat.impersonate(), "Suggestion")

    async def do_edit(self, text: str) -> None:
        """TEXT Replace the last message."""
        _show(await self._chat.edit((await self._last()).id, text))

    async def do_reword(self, text: str) -> None:
        """TEXT Say your last line differently, and get a new reply."""
        mine = [message for message in await self._chat.messages() if message.role == "user"]
        if not mine:
            raise NotFound("You have not said anything yet.")
        await self._stream(self._chat.edit_and_regenerate(mine[-1].id, text))

    async def do_undo(self, turns: str) -> None:
        """[N] Take back your last turn, or N of them."""
        await self._chat.rewind(_number(turns) if turns else 1)
        for message in await self._chat.messages(limit=1):
            _show(message)

    async def do_delete(self, _: str) -> None:
        """Delete the last message for good."""
        await self._chat.delete_message((await self._last()).id)

    async def do_fork(self, _: str) -> None:
        """Go on in a copy of this chat."""
        self._chat = await self._chat.fork()
        say(f"Now in chat {self._chat.id}.", dim=True)

    async def do_note(self, text: str) -> None:
        """[TEXT] Set or clear the author's note."""
        await self._chat.configure(note=text)

    async def do_state(self, _: str) -> None:
        """Show what is remembered, or how a story stands."""
        state = await self._chat.state()
        if "story" in state:
            say(player_text(state["story"]))
        else:
            say(json.dumps(state, indent=2, ensure_ascii=False))

    async def do_secrets(self, _: str) -> None:
        """Show a story as its author sees it."""
        say(author_text(await self._chat.author_view()))

    async def do_steer(self, text: str) -> None:
        """TEXT Ask the director for something, such as "slow down"."""
        await self._chat.derived("steering").add(text=text)

    async def do_receipt(self, _: str) -> None:
        """Show what went into the last turn."""
        receipt = await self._chat.receipt()
        table([(part.name, part.place, f"{part.tokens:,} tokens") for part in receipt.sections])
        for call in receipt.calls:
            read = f"{call.input_tokens:,} in ({call.cached_tokens:,} cached)"
            say(f"{call.purpose}: {read}, {call.output_tokens:,} out, {call.seconds:.1f} s")
        warn(receipt.warnings)

    async def do_help(self, _: str) -> None:
        """List the commands."""
        rows = [(f"/{name}", inspect.getdoc(do)) for name, do in self._commands().items()]
        table([*rows, ("/quit", "Leave. The chat is saved already.")])

    def _commands(self) -> dict[str, Callable[[str], Awaitable[None]]]:
        names = [name for name in vars(type(self)) if name.startswith("do_")]
        return {name.removeprefix("do_"): getattr(self, name) for name in names}

    async def _obey(self, line: str) -> None:
        numbered = {str(number): choice for number, choice in enumerate(self._choices, 1)}
        if line in numbered:
            await self._stream(self._chat.choose(numbered[line].id))
        elif line.startswith("/"):
            name, _, rest = line[1:].partition(" ")
            if name not in self._commands():
                raise InvalidInput(f"There is no command /{name}. /help lists them.")
            await self._commands()[name](rest.strip())
        elif line:
            await self._stream(self._chat.send(line))

    async def _stream(self, run: TurnRun, speaker: str | None = None) -> None:
        say(f"\n{speaker or (await self._chat.play()).card.speaker}: ", end="")
        async for delta in run:
            if delta.restart:
                say("\n(That was reasoning. The reply:)", dim=True)
            say(delta.text, end="")
        say("\n")
        receipt = (await run).receipt
        if "story" in receipt.modules and receipt.kind != "impersonate":
            say(player_text((await self._chat.state())["story"], brief=True), dim=True)
        warn(receipt.warnings)

    async def _last(self) -> Message:
        if not (newest := await self._chat.messages(limit=1)):
            raise NotFound("The chat has no messages yet.")
        return newest[0]

    async def _ask(self) -> str | None:
        """Reads in a thread, so that background work goes on while the player thinks."""
        self._choices = await self._chat.choices()
        table([(f"  {number}.", choice.text) for number, choice in enumerate(self._choices, 1)])
        line = self._line = Future()

        def read() -> None:
            try:
                line.set_result(input("> ").strip())
            except EOFError:
                line.set_result(None)

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(line)

    def _interrupt(self) -> None:
        if run := self._chat.running:
            run.stop()
        elif not self._line.done():
            self._line.set_result(None)


def _show(message: Message) -> None:
    say(f"{message.name}: {message.text}\n")


def _number(text: str) -> int:
    if not text.isdecimal():
        raise InvalidInput(f"{text!r} is not a number.")
    return int(text)
