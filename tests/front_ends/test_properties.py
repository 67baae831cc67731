import asyncio
import json
import random

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.front_ends.tavern import Tavern, unique

MOVES = ["say"] * 5 + ["swipe", "swipe_back", "edit", "delete", "rewind", "continue", "reword"]


async def move(tavern, rng, words):
    """One thing that a player does, and the request that follows it."""
    kind = rng.choice(MOVES) if len(tavern.lines) >= 7 else "say"
    # The oldest line that is sent stays, since a change there cannot be told from truncation.
    in_sight = range(max(len(tavern.lines) + 2 - (tavern.window or 10**6), 1), len(tavern.lines))
    if kind == "swipe":
        await tavern.swipe()
    elif kind == "continue":
        await tavern.go_on()
    elif kind == "reword":
        tavern.edit(-2, words())
        await tavern.swipe()
    else:
        if kind == "swipe_back":
            old = tavern.texts[-1]
            await tavern.swipe()
            tavern.edit(-1, old)
        elif kind == "edit":
            at = rng.choice(in_sight)
            tavern.edit(at, rng.choice([words(), f"{tavern.texts[at]} Or not."]))
        elif kind == "delete":
            at = rng.choice(in_sight)
            del tavern.lines[at : at + rng.choice([1, 2])]
        elif kind == "rewind":
            del tavern.lines[rng.randrange(3, len(tavern.lines)) :]
        if rng.random() < 0.3 and ". " in tavern.texts[-1]:
            tavern.edit(-1, tavern.texts[-1].rpartition(". ")[0] + ".")
        await tavern.say(rng.choice([words(), words(), "Go on.", "Yes."]))


@pytest.mark.parametrize("seed", range(4))
async def test_our_kept_paths_always_equal_the_front_ends(http, room, replies, seed):
    rng = random.Random(seed)
    taverns = [
        Tavern(http, window=rng.choice([None, 6, 9, 14]), prefixes=rng.random() < 0.5)
        for _ in range(2)
    ]
    for tavern in taverns:
        await tavern.say("Hello.", unique(rng.random()))

    for _ in range(50):
        tavern = rng.choice(taverns)
        await move(tavern, rng, lambda: unique(rng.random()))
        for each in taverns:
            await each.assert_in_step(room)

    assert len(await room.chats()) == 2


PIECES = st.sampled_from(
    [
        *("[Start a new Chat]", "[Start a new group chat. Group members: A, B]", ".", "Hi"),
        *("[Continue your last", "[Write the next reply only as A.]", "[note]", "</think>"),
        *("Write A's next reply in a fictional chat between A and B.", "A: ", "B: ", "1"),
        *("Rewrite/Enhance this message:", "⟦1. go⟧", "⟦2.", "\n\n", "\n", " ", "\0", "\ud83d"),
        *("The first long sentence.", "A second long sentence.", "北方的塔很高很高很高很高很高"),
    ]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=4).map("".join)
MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant"] * 3 + ["system", "developer", "tool"]),
        "content": TEXTS | TEXTS | st.none() | st.lists(st.fixed_dictionaries({"text": TEXTS})),
    },
    optional={"name": st.sampled_from(["example_user", "example_assistant"]) | TEXTS},
)


async def test_no_history_gives_a_server_error(http, model, replies):
    model.always("side_call", "Done.")
    loop = asyncio.get_running_loop()

    @hypothesis_settings(max_examples=100, suppress_health_check=list(HealthCheck))
    @given(st.lists(MESSAGES, max_size=8), st.data(), st.booleans(), st.sampled_from(["", "named"]))
    def check(history, data, stream, name):
        for _ in range(3):
            body = json.dumps({"model": "direct", "messages": history, "stream": stream})
            headers = {"X-Greenroom-Chat": name, "Content-Type": "application/json"}
            posting = http.post("/v1/chat/completions", content=body, headers=headers)
            response = asyncio.run_coroutine_threadsafe(posting, loop).result()
            assert response.status_code in (200, 400), response.text
            assert '"server_error"' not in response.text
            at = data.draw(st.integers(0, len(history)))
            new = data.draw(st.lists(MESSAGES, max_size=2))
            history = [*history[:at], *new, *history[at + data.draw(st.integers(0, 2)) :]]

    await asyncio.to_thread(check)
