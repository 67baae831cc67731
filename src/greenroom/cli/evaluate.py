"""`greenroom eval`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from greenroom.cli.running import say, table, warn, with_room

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom
    from greenroom.evaluation.scoring import Answer, Score


def evaluate(
    scenarios: Annotated[
        list[str] | None, typer.Argument(help="By default, direct and the default one.")
    ] = None,
    turns: Annotated[int, typer.Option(min=40, max=50_000, help="The story's length.")] = 400,
    language: Literal["en", "zh"] = "en",
    seed: int = 1,
    backfill: Annotated[
        bool, typer.Option(help="Let helpers read the whole story, and not only its end.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Every answer, as JSON Lines.")] = False,
) -> None:
    """Compare scenarios on a scripted long story, with the configured model. It costs tokens."""
    from greenroom.evaluation.scoring import evaluate
    from greenroom.evaluation.script import write_script

    def progress(answer: Answer) -> None:
        say("." if answer.passed else "x", end="", err=True)

    async def work(room: Greenroom) -> list[Score]:
        script, scores = write_script(language, turns, seed), []
        for name in scenarios or ["direct", room.settings.scenario]:
            say(f"{name} ", end="", err=True)
            scores.append(await evaluate(room, script, name, backfill=backfill, answered=progress))
            say(err=True)
            warn(f"{chore}: {reason}" for chore, reason in scores[-1].failures.items())
        return scores

    scores = with_room(work)
    if as_json:
        typer.echo("\n".join(score.model_dump_json() for score in scores))
    else:
        _show(scores)


def _show(scores: list[Score]) -> None:
    kinds = {
        "fact": "facts used",
        "promise": "promises kept",
        "secret": "secrets kept",
        "swipe": "swipes forgotten",
    }
    rows = [["scenario", *kinds.values(), "Actor tokens", "helper tokens"]]
    for score in scores:
        tallies = ("{} of {}".format(*score.tally(kind)) for kind in kinds)
        rows.append(
            [score.scenario, *tallies, f"{score.actor_tokens:,}", f"{score.helper_tokens:,}"]
        )
    table(rows)
    if any(answer.in_window for score in scores for answer in score.answers):
        warn(["Some of what was planted was still in the window. Raise --turns to test memory."])
