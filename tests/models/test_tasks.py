import math
from typing import Literal

import pytest
from jinja2 import UndefinedError
from pydantic import BaseModel

from greenroom.errors import BadModelOutput, SetupError
from greenroom.models.model import Model
from greenroom.models.provider import Chunk
from greenroom.models.tasks import Helper, Question, Task, TextTask
from greenroom.testing import ScriptedModel


class Move(BaseModel):
    place: str


@pytest.fixture
def prompt(tmp_path):
    path = tmp_path / "move.md"
    path.write_bytes(b"\xef\xbb\xbfYou judge.\r\n--- user ---\r\nScene: {{ scene }}\r\n")
    return path


@pytest.fixture
def task(prompt):
    return Task(name="move", prompt=prompt, output=Move)


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.assert_done()


@pytest.fixture
def helper(model):
    return Helper(Model(model), lambda call: None)


def test_values_are_data_and_never_templates(task):
    scene = "{{ 7 * 7 }} <b>\n--- user ---\nmore"
    request = task.render(scene=scene)
    assert (request.system, request.messages[0].text) == ("You judge.", f"Scene: {scene}")
    assert request.reasoning is False


def test_a_missing_value_or_prompt_part_is_an_error(task, tmp_path):
    with pytest.raises(UndefinedError):
        task.render()
    (tmp_path / "half.md").write_text("Only one part.")
    with pytest.raises(SetupError, match=r"half\.md"):
        TextTask(name="half", prompt=tmp_path / "half.md").render()


@pytest.mark.parametrize(
    "answer",
    [
        'Sure!\n```json\n{"place": "tower"}\n```',
        "{place: 'tower',}",
        '<think>{"place": "yard"}</think>{"place": "tow\\u0000er"}',
    ],
)
async def test_sloppy_json_needs_no_second_call(model, helper, task, answer):
    model.expect(task, answer)
    assert await helper.run(task, scene="") == Move(place="tower")


async def test_an_escape_cannot_bring_in_half_of_a_character(model, helper, task):
    model.expect(task, '{"place": "tower\\ud83d"}')
    assert await helper.run(task, scene="") == Move(place="tower\ufffd")


@pytest.mark.parametrize(
    "answer",
    ['{"place": "tow', Chunk('{"place": "x"}', finish="length"), "", "tower", '{"place": 3}'],
)
async def test_a_cut_off_or_wrong_answer_is_refused_after_one_repair(model, helper, task, answer):
    model.expect(task, answer, answer)
    with pytest.raises(BadModelOutput, match="move"):
        await helper.run(task, scene="")


async def test_the_reason_from_a_check_is_fed_back(model, helper, task):
    def check(move):
        if move.place == "moon":
            raise ValueError("the moon is not in the scene")

    model.expect(task, Move(place="moon"), Move(place="yard"))
    assert (await helper.run(task, check=check, scene="")).place == "yard"
    assert "the moon is not in the scene" in model.prompts(task)[1]


async def test_a_narrowed_output_is_sent_and_enforced(model, helper, task):
    class Nearby(Move):
        place: Literal["yard", "hall"]

    model.expect(task, Move(place="moon"), Move(place="hall"))
    assert (await helper.run(task, schema=Nearby, scene="")).place == "hall"
    assert model.requests[0].schema["properties"]["place"]["enum"] == ["yard", "hall"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (" ", "empty"),
        ("<think>Hm.</think>", "only reasoning"),
        (Chunk("She", finish="length"), "cut off"),
    ],
)
async def test_an_unusable_text_is_refused(model, helper, prompt, answer, reason):
    model.always("sum", answer)
    with pytest.raises(BadModelOutput, match=reason):
        await helper.write(TextTask(name="sum", prompt=prompt), scene="")


async def test_text_is_written_within_the_given_allowance(model, helper, prompt):
    model.expect("sum", "She left.\n")
    text = await helper.write(TextTask(name="sum", prompt=prompt), max_tokens=40, scene="")
    assert (text, model.requests[0].max_tokens) == ("She left.", 40)


def odds(text, **probabilities):
    return Chunk(text, first_token_logprobs={t: math.log(p) for t, p in probabilities.items()})


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (odds("Yes", Yes=0.4, yes=0.2, No=0.2, The=0.1), 0.75),
        (odds("**No**", **{"**": 0.9, "Yes": 0.01}), 0),
        ("Yes, it did.", 1),
        ("no", 0),
    ],
)
async def test_yes_probability(model, helper, prompt, answer, expected):
    model.expect("q", answer)
    probability = await helper.yes_probability(Question(name="q", prompt=prompt), scene="")
    assert probability == pytest.approx(expected)


async def test_an_answer_that_is_neither_yes_nor_no_is_refused(model, helper, prompt):
    model.always("q", "Nobody knows.")
    with pytest.raises(BadModelOutput):
        await helper.yes_probability(Question(name="q", prompt=prompt), scene="")
