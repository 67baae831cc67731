import pytest

from greenroom.errors import KeyRefused
from greenroom.testing import ScriptedModel
from tests.compact.stories import Story, acts, cacheable, repeats


@pytest.fixture
def model():
    model = ScriptedModel(local=True, keeps_prompts=True)
    model.always("read_ahead", "The")
    yield model
    model.assert_done()


def has_read_ahead(model):
    return bool(model.prompts("read_ahead"))


async def test_the_model_has_read_each_compacted_prompt_before_its_turn(room, model):
    story = await Story.begin(room, model)
    for _ in range(50):
        receipt = await story.turns()
        assert await story.forgotten() == set() and receipt.warnings == []

    read = [
        cacheable(r).removesuffix("(Go on.)") for r in model.requests if r.purpose == "read_ahead"
    ]
    after = zip(acts(model)[1:], repeats(model), strict=True)
    moved = [cacheable(request) for request, repeated in after if not repeated]
    assert len(moved) >= 3
    for ahead, prompt in zip(read, moved, strict=True):
        assert prompt.startswith(ahead) and "\nassistant\n" not in prompt.removeprefix(ahead)


async def test_reading_ahead_asks_for_one_token_exactly(room, model):
    story = await Story.begin(room, model)
    await story.until(lambda: has_read_ahead(model))
    [request] = [r for r in model.requests if r.purpose == "read_ahead"]
    assert (request.max_tokens, request.exact_limit) == (1, True)


async def test_a_swipe_takes_back_the_compaction_that_was_made_ahead(room, model):
    story = await Story.begin(room, model)
    await story.until(lambda: has_read_ahead(model))

    await story.chat.regenerate()

    assert acts(model)[-1] == acts(model)[-2]


async def test_nothing_is_compacted_ahead_without_its_chapter(room, model):
    story = await Story.begin(room, model, summarise=KeyRefused("No."))
    await story.until_compacted()
    assert not has_read_ahead(model)
