"""The bundled stories, the simulation, drafting and the commands."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from greenroom import Card
from greenroom.cli.story import app
from greenroom.errors import BadModelOutput, InvalidFile, InvalidInput
from greenroom.samples.stories import story_files
from greenroom.story.check import check_story
from greenroom.story.content import Lore
from greenroom.story.draft import draft_story
from greenroom.story.format import narrator_card, read_story
from greenroom.story.simulate import simulate
from greenroom.story.steps import for_player
from greenroom.story.views import author_text, player_text
from greenroom.testing.server import ScriptedServer
from tests.story.stage_kit import GATE, gate, helper_of, pick, quiet_helpers, view, walk

BUNDLED = {name: read_story(data, name) for name, data in story_files()}
TO_THE_MIRROR = (
    "go lodge,ask lia_orrin,ask bram_wren,go courtyard,go hall,go stair,do sing,go study,"
    "do unveil,ask orrin_door"
)
FREE_ORRIN = f"{TO_THE_MIRROR},do ledger,ask lia_night,ask lia_memory,do tell_damson"
THE_METHOD = (
    "ask liu_morning,go dock,take pole,go hall,go landing,go room,do body,do stove,go landing,"
    "go roof,do hook"
)
THE_MAN = f"{THE_METHOD},go hall,ask zhou_night,go kitchen,ask ling_coal,ask gu_salve,go hall"


def sketch(name):
    return {"name": name, "description": f"About {name}."}


SETTING = {
    "title": "Salt",
    "places": [sketch("the quay"), sketch("the inn"), sketch("the lighthouse")],
    "people": [sketch("Ada"), sketch("Bo")],
    "key_item": sketch("a brass key"),
    "goal": "Relight the lamp.",
    "opening": "You land at dusk. {{setvar::x::1}}",
}
PLOT = {
    "secret": "The keeper is a wrecker.",
    "hint": "There is too much cargo on the beach.",
    "leads": [{"topic": f"topic {n}", "clue": f"Clue {n}.", "evasion": "No."} for n in range(4)],
    "twists": [{"task": "Bring a storm.", "outcome": "A storm comes."}],
    "deadline": "The packet boat",
    "final_action": "I light the lamp.",
    "good_ending": sketch("Safe"),
    "bad_ending": sketch("Wrecked"),
}


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_story_is_sound_long_and_has_several_endings(name):
    story, warnings = BUNDLED[name]

    pacing = simulate(story, runs=25)

    assert warnings == []
    assert pacing.turns.median >= 30
    assert sum(ending.share > 0 for ending in pacing.endings) >= 3


@pytest.mark.parametrize(
    ("name", "route", "ending"),
    [
        ("north_tower.toml", f"{FREE_ORRIN},go archive,do hang_key", "kept"),
        ("north_tower.toml", f"{FREE_ORRIN}" + ",wait" * 20, "late"),
        ("north_tower.toml", f"{TO_THE_MIRROR},do trade", "exchange"),
        ("north_tower.toml", f"{TO_THE_MIRROR}" + ",wait" * 18, "dark"),
        (
            "north_tower.toml",
            f"{FREE_ORRIN},ask orrin_tea,go stair,go nursery,do drawings,go study,{'wait,' * 6}"
            "ask voss_truth,go archive,do hang_key",
            "family",
        ),
        (
            "fog_ferry.toml",
            f"{THE_MAN},go kitchen"
            + ",wait" * 12
            + ",go hall,go kitchen,do rake_stove,go hall,do gather,do accuse_zhou",
            "solved",
        ),
        ("fog_ferry.toml", f"{THE_MAN},do gather,do accuse_zhou", "held"),
        ("fog_ferry.toml", f"{THE_MAN},do gather,do accuse_shen", "wronged"),
    ],
)
async def test_a_bundled_story_can_be_played_to_an_ending_without_luck(name, route, ending):
    story = for_player(BUNDLED[name][0], "Sam")

    assert (await walk(story, *route.split(","))).ending == ending


async def test_the_mystery_is_played_in_chinese_and_its_views_read_as_text(room, model):
    quiet_helpers(model)
    model.always("act", "雾更浓了。")
    game = await room.start_chat(story="fog-ferry", persona={"name": "小林"})

    await pick(game, "我向柳三娘问起今早的情形")

    shown = await view(game)
    assert player_text(shown, brief=True).splitlines()[0] == "大堂 · 08:12 · 雾散开船 0/10"
    assert "闷得人头疼" in player_text(shown)
    assert "凶手" not in player_text(shown) + model.requests[-1].messages[-1].tail
    assert "凶手是账房周砚" in author_text(await game.author_view())


def test_the_simulation_reports_when_things_surface_and_which_beats_starve():
    beats = {f"b{n}": {"task": "t", "outcome": "o", "weight": 90 - 9 * n} for n in range(10)}
    story = gate(objectives=beats, endings={"soon": {"name": "x", "when": "turn 5", "text": "x"}})

    pacing = simulate(story, runs=20)

    assert pacing == simulate(story, runs=20) != simulate(story, runs=20, seed=1)
    assert (pacing.endings[0].share, pacing.endings[0].median, pacing.unfinished) == (1, 5, 0)
    assert pacing.hints[0].latest == 4
    assert (pacing.beats[0].starved, pacing.beats[-1].starved) == (0, 1)
    with pytest.raises(InvalidInput, match="1,000,000"):
        simulate(story, runs=10**6)


async def test_a_draft_is_repaired_until_it_is_sound_and_can_be_won(model):
    twice = SETTING | {"places": [sketch("the quay")] * 3}
    model.expect("story_draft_setting", json.dumps(twice), json.dumps(SETTING))
    model.expect("story_draft_plot", json.dumps(PLOT))

    story = await draft_story(helper_of(model), premise="The lighthouse has gone dark.")

    assert "must be different" in model.prompts("story_draft_setting")[1]
    assert check_story(story).problems == []
    assert "{{" not in story.opening
    assert simulate(story, runs=10).endings[0].share > 0.5
    assert "wrecker" not in narrator_card(story).model_dump_json()


async def test_a_draft_from_a_card_keeps_the_card_and_its_book(model):
    card = Card(name="Ada", description="{{char}} rows the ferry.", greetings=("Step in.",))
    model.expect("story_draft_setting", json.dumps(SETTING))
    model.expect("story_draft_plot", json.dumps(PLOT))

    story = await draft_story(
        helper_of(model), card=card, background=[Lore(keys="tide", text="High.")]
    )

    assert narrator_card(story).greetings == ("Step in.",)
    assert [(member.name, member.follows) for member in story.cast.values()] == [
        ("Ada", True),
        ("Bo", False),
    ]
    assert story.background[0].text == "High."


async def test_repairs_of_a_draft_are_bounded(model):
    model.expect("story_draft_setting", *["{}"] * 3)

    with pytest.raises(BadModelOutput, match="stronger model"):
        await draft_story(helper_of(model), premise="A heist.")


def test_the_commands_check_and_simulate_a_file_or_a_bundled_story(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    (broken := tmp_path / "broken.toml").write_bytes(GATE.replace(b"has key", b"has kye"))
    (other := tmp_path / "card.json").write_text("{}")

    assert (run("check", "north-tower").exit_code, run("check", broken).exit_code) == (0, 1)
    assert json.loads(run("check", broken, "--json").output)["problems"][0]["code"] == "dangling"
    assert "STARVED" in run("simulate", "fog-ferry", "--runs", 2).output
    assert isinstance(run("simulate", broken).exception, InvalidInput)
    assert isinstance(run("check", other).exception, InvalidFile)


async def test_the_new_command_writes_a_file_that_can_be_imported(tmp_path):
    async with ScriptedServer() as provider:
        provider.expect(json.dumps(SETTING), json.dumps(PLOT))
        env = {"GREENROOM_HOME": str(tmp_path / "home"), "GREENROOM_MODEL_URL": provider.url}
        arguments = ["new", "The lighthouse has gone dark.", "-o", str(tmp_path / "salt.json")]
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, env=env)

    assert result.exception is None
    assert read_story((tmp_path / "salt.json").read_bytes(), "salt.json")[0].name == "Salt"
