"""`greenroom story`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.files import read, save
from greenroom.cli.running import say, table, with_room
from greenroom.errors import InvalidFile, InvalidInput

if TYPE_CHECKING:
    from greenroom.cards.card import Card
    from greenroom.engine.room import Greenroom
    from greenroom.story.content import Lore, Story
    from greenroom.story.simulate import Timing

app = typer.Typer(help="Write and test stories.", no_args_is_help=True)

_File = Annotated[
    Path, typer.Argument(help="A story file, or a bundled story such as north-tower.")
]
_AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]


@app.command()
def check(file: _File, as_json: _AsJson = False) -> None:
    """Find dangling references, what is out of reach, circles, and clues behind one roll."""
    from greenroom.story.check import check_story

    report = check_story(_story(file))
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        for problem in report.problems:
            say(f"{problem.severity}: {problem}")
        say(f"{len(report.errors)} error(s), {len(report.warnings)} warning(s).")
    if report.errors:
        raise typer.Exit(1)


@app.command()
def new(
    premise: Annotated[str, typer.Argument(help="What the story is about.")] = "",
    card: Annotated[Path | None, typer.Option(help="A card file to build it around.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, or -.")] = None,
) -> None:
    """Draft a story with the helper model, from a premise, a card, or both."""
    from greenroom.engine.exporting import export_story
    from greenroom.models.tasks import Helper
    from greenroom.story.draft import draft_story

    character, lore = _card(card) if card else (None, [])

    async def draft(room: Greenroom) -> Story:
        async with room.billed() as log:
            helper = Helper(room.models.helper, log)
            return await draft_story(helper, premise=premise, card=character, background=lore)

    save(export_story(with_room(draft)), output)


@app.command()
def simulate(
    file: _File,
    runs: Annotated[int, typer.Option(help="How many times to play it.")] = 200,
    turns: Annotated[int, typer.Option(help="The most turns in a run.")] = 80,
    seed: int = 0,
    as_json: _AsJson = False,
) -> None:
    """Play a story many times with no model, and report its pacing."""
    from greenroom.story.simulate import simulate

    pacing = simulate(_story(file), runs=runs, turns=turns, seed=seed)
    if as_json:
        typer.echo(pacing.model_dump_json(indent=2))
        return
    say(f"{pacing.runs} runs, of {_turns(pacing.turns)} turns.")
    say(f"{pacing.unfinished:.0%} of them had no ending.")
    say(f"No authored beat could be dealt on {pacing.without_beat:.0%} of turns.")
    for heading in ("endings", "places", "clues", "hints", "reveals"):
        if timings := getattr(pacing, heading):
            say()
            rows = [(timing.id, f"{timing.share:.0%}", _turns(timing)) for timing in timings]
            table([(heading.upper(), "RUNS", "TURN"), *rows])
    if pacing.beats:
        say()
        beats = [
            (
                b.id,
                f"{b.dealt.share:.0%}",
                f"{b.done.share:.0%}",
                f"{b.starved:.0%}",
                _turns(b.dealt),
            )
            for b in pacing.beats
        ]
        table([("BEATS", "DEALT", "DONE", "STARVED", "TURN"), *beats])


@app.command()
def schema() -> None:
    """Print the JSON Schema of a story file."""
    from greenroom.story.format import story_schema

    typer.echo(json.dumps(story_schema(), indent=2))


def _story(file: Path) -> Story:
    from greenroom.samples.stories import story_files
    from greenroom.story.format import parse_story

    bundled = None if file.exists() else dict(story_files()).get(f"{file}.toml".replace("-", "_"))
    if story := parse_story(bundled or read(file), file.name):
        return story
    raise InvalidFile(f"{file} is not a story. A story is TOML or JSON with `greenroom_story = 1`.")


def _card(file: Path) -> tuple[Card, list[Lore]]:
    from greenroom.engine.story_lore import as_background
    from greenroom.formats import read_file
    from greenroom.formats.imported import ImportedCard

    found = read_file(read(file), file.name)
    if not isinstance(found, ImportedCard):
        raise InvalidInput(
            f"{file} is not a character card. Give --card a PNG, JSON or CHARX card."
        )
    return found.card, as_background(filter(None, [found.book]), found.card)


def _turns(timing: Timing) -> str:
    if timing.median is None:
        return "never"
    return f"{timing.median} ({timing.earliest} to {timing.latest})"
