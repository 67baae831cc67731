import asyncio

import openai
import pytest

from greenroom.errors import KeyRefused, StreamBroken
from greenroom.models.provider import Chunk
from greenroom.worldbook.book import Book, Entry
from tests.front_ends.tavern import assistant, chunks, complete, only_chat, post, system, user
from tests.serving import TOKEN
from tests.support import texts

HELLO = [system("You are Lia."), user("Who keeps the tower?")]


@pytest.fixture
async def client(http):
    async with openai.AsyncOpenAI(
        base_url=str(http.base_url.join("/v1")), api_key=TOKEN, max_retries=0
    ) as opened:
        yield opened


async def test_the_official_client_gets_a_whole_reply_with_usage(client, model, room):
    model.expect("act", "I do.")

    answer = await client.chat.completions.create(model="direct", messages=HELLO)

    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("I do.", "stop")
    [call] = await room.ledger()
    assert answer.usage.total_tokens == call.input_tokens + call.output_tokens > 0


async def test_the_official_client_streams(client, model):
    model.expect("act", ["<think>Hm.</think>", "I ", 'do, "我"', Chunk(finish="length")])

    async with client.chat.completions.stream(
        model="direct", messages=HELLO, stream_options={"include_usage": True}
    ) as stream:
        await stream.until_done()
        answer = stream.current_completion_snapshot

    [choice] = answer.choices
    assert (choice.message.role, choice.message.content) == ("assistant", 'I do, "我"')
    assert (choice.message.reasoning_content, choice.finish_reason) == ("Hm.", "length")
    assert answer.usage.completion_tokens > 0


async def test_the_models_are_the_scenarios_with_their_stories_and_books(client, room):
    await room.worldbooks.create(Book(name="Tower Lore"))

    names = [entry.id async for entry in client.models.list()]

    assert names[0] == room.settings.scenario
    assert {"classic", "story:north-tower", "agentic-worldbook:Tower Lore"} <= set(names)
    for name in names:
        assert (await client.models.retrieve(name)).id == name


@pytest.mark.parametrize("name", ["gpt-4o", "story:no-such-story"])
async def test_an_unknown_model_lists_the_scenarios(client, room, name):
    with pytest.raises(openai.NotFoundError, match="agentic-worldbook") as raised:
        await client.chat.completions.create(model=name, messages=HELLO, stream=True)

    assert raised.value.code == "model_not_found"
    assert await room.chats() == []


async def test_a_book_named_in_the_model_fires_but_never_repeats_the_front_ends_lore(
    http, room, model, replies
):
    theirs, ours = "The tower leans north.", "The tower has nine bells."
    entries = [Entry(uid=n, keys=("tower",), content=t) for n, t in enumerate((theirs, ours))]
    await room.worldbooks.create(Book(name="Tower Lore", entries=entries))

    await complete(http, [system(theirs), *HELLO], model="agentic-worldbook:tower lore")

    [prompt] = model.prompts("act")
    assert (prompt.count(theirs), prompt.count(ours)) == (1, 1)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failure_before_the_first_token_is_an_http_error(http, room, model, stream):
    model.expect("act", KeyRefused("The provider refused the key."), "Here now.")

    failed = await post(http, HELLO, stream=stream)
    await complete(http, HELLO, stream=stream)

    assert (failed.status_code, failed.json()["error"]["code"]) == (502, "key_refused")
    assert await texts(await only_chat(room)) == ["Who keeps the tower?", "Here now."]


async def test_a_failure_in_mid_stream_is_an_error_and_never_story_text(client, model):
    broken = asyncio.Event()
    model.expect("act", ["I keep the tower, and ", broken, StreamBroken("The stream broke.")])
    shown = ""

    with pytest.raises(openai.APIError, match="stream broke"):
        async for chunk in await client.chat.completions.create(
            model="direct", messages=HELLO, stream=True
        ):
            shown += chunk.choices[0].delta.content
            broken.set()

    assert shown.strip() == "I keep the tower, and"


@pytest.mark.parametrize("stream", [False, True])
async def test_several_answers_are_swipes_and_the_first_is_kept(http, room, model, stream):
    model.expect("act", "One.", "Two.", "Three.")

    response = await post(http, HELLO, n=3, stream=stream)

    if stream:
        parts = [chunk["choices"][0] for chunk in chunks(response)]
        given = [
            "".join(p["delta"].get("content", "") for p in parts if p["index"] == n)
            for n in range(3)
        ]
    else:
        given = [choice["message"]["content"] for choice in response.json()["choices"]]
    assert given == ["One.", "Two.", "Three."]
    reply, details = (await (await only_chat(room)).page())[-1]
    assert (reply.text, len(details.swipes)) == ("One.", 3)


async def test_the_front_ends_samplers_stops_and_length_reach_the_model(http, model, replies):
    off = {"top_k": 0, "seed": -1, "repetition_penalty": 0, "logit_bias": {}}

    await complete(http, HELLO, temperature=1.3, min_p=0.05, stop="\nEND", max_tokens=77, **off)
    await complete(http, HELLO, max_tokens=10**9)

    first, second = model.requests
    assert first.samplers.model_dump(exclude_none=True) == {"temperature": 1.3, "min_p": 0.05}
    assert ("\nEND" in first.stop, first.max_tokens, second.max_tokens) == (True, 77, 4096)


async def test_content_parts_are_read_as_text_and_no_image_is_fetched(http, room, replies):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Look."}, image, {"type": "text", "text": "A map."}]

    await complete(http, [{"role": "developer", "content": "You are Lia."}, user(parts)])

    assert (await texts(await only_chat(room)))[0] == "Look.\n\nA map."


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [user("  ")]}, "no text"),
        ({"messages": [user("x" * 200_001)]}, "200,000"),
        ({"messages": HELLO, "temperature": 99}, "temperature"),
        ({"messages": HELLO, "n": 500}, "n:"),
        ({"messages": HELLO, "model": "direct:book"}, "takes no story or book"),
    ],
)
async def test_bad_input_gets_an_error_object_that_names_the_cause(http, room, fields, cause):
    response = await post(http, **fields)

    assert response.status_code in (400, 413)
    assert cause in response.json()["error"]["message"]
    assert await room.chats() == []


async def test_hanging_up_stops_the_reply_and_a_swipe_may_follow_at_once(http, room, model):
    model.expect("act", ["I keep the tower, and ", asyncio.Event()], "Nobody does.")
    body = {"model": "direct", "messages": HELLO, "stream": True}
    async with http.stream("POST", "/v1/chat/completions", json=body) as response:
        await anext(response.aiter_bytes())

    await complete(http, HELLO, stream=True)

    chat = await only_chat(room)
    reply, details = (await chat.page())[-1]
    stopped, _ = await chat.message(details.swipes[0])
    assert (reply.text, stopped.text) == ("Nobody does.", "I keep the tower, and")
    assert stopped.status == "stopped"


async def test_requests_at_the_same_moment_take_turns_in_one_chat(http, room, replies):
    await asyncio.gather(*(complete(http, HELLO) for _ in range(4)))

    _, details = (await (await only_chat(room)).page())[-1]
    assert len(details.swipes) == 4


async def test_a_repeated_idempotency_key_gives_the_first_reply(http, replies):
    first = await complete(http, HELLO, headers={"Idempotency-Key": "k"})

    assert await complete(http, HELLO, headers={"Idempotency-Key": "k"}) == first


async def test_an_idempotency_key_never_answers_another_history(http, room, replies):
    reply, _ = await complete(http, HELLO, headers={"Idempotency-Key": "k"})
    later = [*HELLO, assistant(reply), user("And the gate?")]

    response = await post(http, later, headers={"Idempotency-Key": "k"})

    assert response.status_code == 400
    assert "Idempotency-Key" in response.json()["error"]["message"]
    assert await texts(await only_chat(room)) == ["Who keeps the tower?", reply]


async def test_reasoning_with_only_a_closing_tag_is_given_once(http, model):
    model.expect("act", ["She is ", "lying.", "</think>", "I do."])

    [choice] = (await post(http, HELLO)).json()["choices"]

    message = choice["message"]
    assert (message["content"], message["reasoning_content"]) == ("I do.", "She is lying.")
