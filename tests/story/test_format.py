"""Story files, and the check."""

import json
import tomllib
from pathlib import Path

import pytest

from greenroom import Card
from greenroom.errors import InvalidFile, TooLarge
from greenroom.story.check import check_story
from greenroom.story.content import Lore
from greenroom.story.format import (
    narrator_card,
    parse_story,
    read_story,
    story_from_card,
    story_schema,
    write_story,
)
from tests.story.stage_kit import GATE, gate, gate_file, quiet_helpers

DOCS = Path(__file__).parents[2] / "docs"
BARE = {"greenroom_story": 1, "name": "Bare", "start": "a", "places": {"a": {"name": "A"}}}


def problems(**fields):
    story = parse_story(json.dumps(BARE | fields).encode(), "bare.json")
    return [(problem.code, problem.field) for problem in check_story(story).problems]


def rooms(**exits):
    return {id_: {"name": id_, "exits": ways} for id_, ways in exits.items()}


def test_a_story_reads_the_same_however_it_was_saved():
    story, warnings = read_story(GATE, "gate.toml")
    saved = [
        (b"\xef\xbb\xbf\r\n" + GATE.replace(b"\n", b"\r\n"), "GATE.TXT"),
        (GATE.replace(b'"23:00"', b"23:00:00").replace(b"[places.shed]", b"[places.Shed]"), "x"),
        (b"\xef\xbb\xbf" + write_story(story), "gate.json"),
        (write_story(story).decode().encode("utf-16"), "gate.json"),
        (GATE.decode().encode("utf-16"), "gate.toml"),
        (gate_file(**{"$schema": "story.schema.json"}), "gate.toml"),
    ]

    assert warnings == []
    assert [read_story(*file)[0] for file in saved] == [story] * len(saved)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x89PNG\r\n\xff",
        b'{"name": "Lia", "description": "greenroom_story"}',
        b"[1]",
        b"a = 1",
    ],
)
def test_other_files_are_no_story(data):
    assert read_story(data, "file.json") is None


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            b'needs = "has key"',
            b'needs = "have key"',
            r"places.yard.exits.1.needs.0: .* one of: at,",
        ),
        (b'needs = "has key"', b'needs = "has key and at yard"', "'has ITEM', one to a list item"),
        (b'needs = "has key"', b'needs = "has kye"', "exits.1.needs: .* Did you mean 'key'"),
        (b'needs = "has key"', b'neds = "has key"', "exits.1.neds: there is no such field"),
        (b'"set friend"', b'"set fiend"', "no flag 'friend'"),
        (b'"23:00"', b'"11 pm"', "start_time: .* like 23:30"),
        (b"difficulty = 7", b'dice = "1000d6"', "actions.dig.check.dice: write dice like 2d6"),
        (b'start = "yard"', b"", "start: it is missing"),
        (b"greenroom_story = 1", b"", "Begin with `greenroom_story = 1`"),
        (b"greenroom_story = 1", b"greenroom_story = 2", "version 1"),
        (b"[places.shed]", b"[places.YARD]", "'yard' is there twice"),
        (b"[items]", b"[items", r"not valid TOML.*line \d+"),
        (b"Mud and straw.", b"\xff\xfe", "Save it as UTF-8"),
    ],
)
def test_a_broken_story_names_the_field_and_the_fix(old, new, complaint):
    with pytest.raises(InvalidFile, match=complaint):
        read_story(GATE.replace(old, new), "gate.toml")


def test_a_huge_or_bottomless_story_is_refused():
    with pytest.raises(TooLarge, match="32 MB"):
        read_story(GATE + b" " * 2**25, "gate.toml")
    with pytest.raises(InvalidFile, match="not valid JSON"):
        read_story(b'{"greenroom_story": 1, "name": ' + b"[" * 200_000, "deep.json")


def test_the_check_finds_each_dangling_reference():
    found = problems(
        start="nowhere",
        cast={"bob": {"name": "Bob", "schedule": [{"when": "knows x", "place": "b"}]}},
        phases={"climax": "done y"},
        background=[{"text": "Lore", "cast": "ann"}],
    )

    assert {field for code, field in found if code == "dangling"} == {
        "start",
        "cast.bob.schedule.0.when",
        "cast.bob.schedule.0.place",
        "phases.climax",
        "background.0.cast",
    }


def test_the_check_finds_unreachable_places_and_dead_ends():
    assert problems(places=rooms(a=["b"], b=[], c=["d"], d=["c"])) == [
        ("unreachable", "places.c"),
        ("unreachable", "places.d"),
        ("dead_end", "places.b"),
    ]


def test_the_check_finds_circular_prerequisites():
    beat = {"task": "t", "outcome": "o"}
    locked_in = problems(
        places=rooms(a=[{"to": "b", "needs": "has key"}], b=["a"]),
        items={"key": {"name": "key", "holder": "b"}},
    )
    waiting = problems(objectives={"x": beat | {"after": "y"}, "y": beat | {"after": "x"}})

    assert locked_in[0] == waiting[0] == ("circular", "prerequisites")
    assert problems(objectives={"x": beat | {"kind": "reward"}}) == [("no_setup", "objectives.x")]


@pytest.mark.parametrize(
    ("check", "other_way", "found"),
    [
        ({}, {}, [("single_roll", "clues.c")]),
        ({"retry": True}, {}, []),
        ({"failure": {"then": "set open"}}, {}, []),
        ({}, {"ask": {"label": "Ask", "then": "learn c"}}, []),
    ],
)
def test_the_check_finds_a_vital_clue_behind_a_single_roll(check, other_way, found):
    actions = {
        "force": {"label": "Force", "then": "set open", "check": {"name": "Might", **check}},
        "read": {"label": "Read", "when": "flag open", "then": "learn c"},
    }

    assert problems(clues={"c": {"text": "C", "vital": True}}, actions=actions | other_way) == found


def test_the_narrators_card_is_public_text_with_the_opening_as_greeting():
    card = narrator_card(gate())

    assert card.greetings == ("A guard leans on the gate, Sam.",)
    assert "Nobody can fly." in card.scenario
    assert "zz" not in card.model_dump_json()


def test_a_card_becomes_a_sound_story_that_keeps_its_voice_and_its_books():
    card = Card(name="阿青", description="她守着北塔的钥匙。", greetings=("你来了。", "又是你。"))
    lore = [Lore(keys="北塔", text="午夜封门。")]

    story = story_from_card(card, lore)

    assert read_story(write_story(story), "card.json") == (story, [])
    assert narrator_card(story) == card
    assert list(story.background) == lore


async def test_a_cards_book_reaches_the_actor_through_the_background(room, model):
    quiet_helpers(model)
    model.always("act", "Lia nods.")
    sample = Path(__file__).parents[2] / "src/greenroom/samples/north_tower.json"
    chat = await room.start_chat((await room.import_file(sample)).id, scenario="story")

    await chat.send("Tell me about the ledger.")

    assert "sixty-one lines" in model.prompts("act")[0]
    assert "ninety-nine steps" not in model.prompts("act")[0]


async def test_a_chat_keeps_the_version_of_the_story_that_it_began_with(room, game):
    story_id = (await game.info()).story
    fields = tomllib.loads(GATE.decode())
    fields["places"]["yard"]["name"] = "the new yard"

    await room.stories.change(story_id, {"places": fields["places"]})

    assert (await game.state())["story"]["place"]["name"] == "the yard"


def test_the_published_schema_is_the_codes():
    published = json.loads((DOCS / "story.schema.json").read_text(encoding="utf-8"))

    assert published == story_schema(), "Run: greenroom story schema > docs/story.schema.json"
