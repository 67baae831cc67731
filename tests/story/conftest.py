import pytest

from greenroom import Scenario
from greenroom.story.module import StoryMode, StorySettings
from tests.story.stage_kit import gate_file, quiet_helpers


@pytest.fixture
def start(room, model):
    """Starts the gate story, with Story mounted alone and quiet helpers."""
    quiet_helpers(model)
    model.always("act", "Nothing stirs.")

    async def start(story=None, **settings):
        room.scenarios.add(Scenario("bare", [StoryMode(StorySettings(**settings))]))
        imported = await room.import_bytes(gate_file(**story or {}), "gate.json")
        return await room.start_chat(story=imported.id, scenario="bare", persona={"name": "Sam"})

    return start


@pytest.fixture
async def game(start):
    return await start()
