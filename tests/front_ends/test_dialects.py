"""The shapes that each front end sends."""

import json

import pytest

from greenroom import Greenroom
from greenroom.testing import ScriptedModel
from tests.front_ends.tavern import (
    CARD,
    GREETING,
    Tavern,
    assistant,
    complete,
    only_chat,
    system,
    unique,
    user,
)
from tests.serving import serving
from tests.shared_data import shared
from tests.support import texts

SAID = [f"I say {unique(f'said {number}')}." for number in range(8)]
NOTE = "Keep every reply under fifty words."


class Janitor(Tavern):
    def messages(self, *after):
        lines = [
            user(f"Sam: {line['content']}") if line["role"] == "user" else line
            for line in self.shown()
        ]
        card = f"<Lia's Persona>{CARD}</Lia's Persona>\n<UserPersona>A thief.</UserPersona>"
        return [system(card), user("."), *lines, *after]


class JanitorThatKeepsTheGreeting(Janitor):
    def shown(self):
        return [self.lines[0], *self.lines[1:][-3:]]


class Risu(Tavern):
    def messages(self, *after):
        examples = [user("How tall is it?"), assistant("Nine floors.")]
        card = {"role": "developer", "content": CARD}
        return [card, *examples, system("[Start a new chat]"), *self.shown(), system(NOTE), *after]


class WithANote(Tavern):
    role, text = "system", NOTE

    def shown(self):
        lines = super().shown()
        lines.insert(max(len(lines) - 2, 1), {"role": self.role, "content": self.text})
        return lines


class WithANoteAsThePlayer(WithANote):
    role = "user"


class WithANoteAsTheCharacter(WithANote):
    role = "assistant"


class Merged(Tavern):
    """Only the first message is the system's, and no role speaks twice."""

    def messages(self, *after):
        head, card, start, *rest = super().messages(system(NOTE), *after)
        merged = [system("\n\n".join(m["content"] for m in (head, card, start)))]
        for message in [user("Let's get started.")] * (rest[0]["role"] != "user") + rest:
            role = "user" if message["role"] == "system" else message["role"]
            if role == merged[-1]["role"]:
                merged[-1]["content"] += f"\n\n{message['content']}"
            else:
                merged.append({"role": role, "content": message["content"]})
        return merged


class Single(Tavern):
    def messages(self, *after):
        self.prefixes = True
        return [user("\n\n".join(m["content"] for m in super().messages(*after)))]


DIALECTS = [Janitor, JanitorThatKeepsTheGreeting, Risu, Merged, Single]
NOTED = [WithANote, WithANoteAsThePlayer, WithANoteAsTheCharacter]


@pytest.mark.parametrize("window", [None, 5])
@pytest.mark.parametrize("dialect", DIALECTS + NOTED)
async def test_only_the_story_is_kept(http, room, model, replies, dialect, window):
    tavern = dialect(http, window=window)

    await tavern.say(*SAID[:4])
    await tavern.swipe()
    await tavern.say(*SAID[4:])

    await tavern.assert_in_step(room)
    assert len(await room.chats()) == 1
    prompt = model.prompts("act")[-1]
    assert prompt.count(CARD) == 1
    assert prompt.count(NOTE) == (dialect in (Risu, Merged, *NOTED))


@pytest.mark.parametrize("dialect", [Risu, Merged, Single])
async def test_a_continue_is_seen_among_other_instructions(http, room, replies, dialect):
    tavern = dialect(http)
    await tavern.say(*SAID[:3])

    await tavern.go_on()

    await tavern.assert_in_step(room)


@pytest.mark.parametrize("greeting", [GREETING, None])
@pytest.mark.parametrize("dialect", [Tavern, Janitor])
async def test_chats_with_the_same_opening_and_the_same_replies_never_mix(
    http, room, model, dialect, greeting
):
    model.always("act", "Okay.")
    taverns = {word: dialect(http, greeting=greeting) for word in ("xylem", "quartz")}
    for tavern in taverns.values():
        await tavern.say("Hello.")

    for turn in range(6):
        for word, tavern in taverns.items():
            await tavern.say(f"On turn {turn}, my word is {word}.")

            await tavern.assert_in_step(room)
            assert [each for each in taverns if each in model.prompts("act")[-1]] == [word]


async def test_janitors_names_are_learnt(http, room, replies):
    await Janitor(http).say(SAID[0])

    assert [m.name for m in await (await only_chat(room)).messages()] == ["Lia", "Sam", "Lia"]


async def test_a_model_that_can_prefill_is_given_the_prefill(settings):
    model = ScriptedModel(can_prefill=True)
    model.expect("act", " the door.")
    async with Greenroom(settings, model=model) as room, serving(room) as http:
        tavern = Janitor(http)
        tavern.lines.append(user(SAID[0]))

        await tavern.generate(assistant("Lia opens"))

    assert model.requests[0].prefill == "Lia opens"


async def test_a_groups_members_speak_in_turn(http, room, model):
    model.expect("act", "I have the key.", "And I the lamp.", "And I the rope.")
    start = system("[Start a new group chat. Group members: Lia, Old Tom]")
    history = [start, assistant(f"Lia: {GREETING}"), user(SAID[0])]

    first, _ = await complete(http, [*history, system("[Write the next reply only as Lia.]")])
    toms = [*history, assistant(f"Lia: {first}"), system("[Write the next reply only as Old Tom.]")]
    await complete(http, toms)
    await complete(http, toms)

    kept = [(m.name, m.text) for m in await (await only_chat(room)).messages()]
    assert kept[2:] == [("Lia", "I have the key."), ("Old Tom", "And I the rope.")]
    assert "Lia: I have the key." in model.prompts("act")[-1]


async def test_the_front_ends_text_is_never_a_template(tavern, model):
    tavern.lines.append(user(SAID[0]))

    await tavern.generate(system("Say {{roll:d6}} and {{user}}."))

    assert "Say {{roll:d6}} and {{user}}." in model.prompts("act")[0]


@pytest.mark.parametrize(
    ("last", "fields"),
    [
        (system("Describe the mood in one word."), {}),
        (system("[Write your next reply from the point of view of Sam.]"), {"stream": True}),
        (user("[Write your next reply from the point of view of Sam.]"), {"stream": True}),
        (system("Now be Sam for a line."), {"stream": True}),
        (user("Rewrite/Enhance this message: i go in"), {"stream": True}),
        (user("Create a brief, focused summary of it all."), {}),
        (user("Rate it."), {"headers": {"X-Greenroom-Kind": "quiet"}}),
        (user("List the cast."), {"response_format": {"type": "json_object"}}),
    ],
)
async def test_a_side_call_is_passed_on_billed_and_writes_nothing(
    tavern, http, room, model, last, fields
):
    await tavern.say(SAID[0])
    before = await room.chats()
    model.expect("side_call", "Wary.")

    assert await complete(http, tavern.messages(last), **fields) == ("Wary.", None)

    assert model.prompts("side_call")[0].endswith(last["content"])
    assert await room.chats() == before
    assert [line.purpose for line in await room.ledger()].count("side_call") == 1


@pytest.mark.parametrize("words", ["Just say TEST", "Hi"])
async def test_a_connection_test_makes_no_chat(http, room, model, words):
    model.expect("side_call", "TEST")

    await complete(http, [user(words)])

    assert await room.chats() == []


async def test_a_side_call_is_cut_to_the_window(tavern, http, model):
    tavern.lines += [(user, assistant)[n % 2](unique(n, 12)) for n in range(2000)]
    model.expect("side_call", "Long.")

    await complete(http, tavern.messages(system("Sum it up.")))

    [prompt] = model.prompts("side_call")
    assert CARD in prompt and tavern.texts[-1] in prompt
    assert len(prompt) < 8192 * 5


async def test_what_sillytavern_really_sent_is_one_chat(http, room, model):
    def body(name):
        sent = json.loads((shared("data/front-end-requests") / f"{name}.json").read_text("utf-8"))
        return sent | {"model": "direct"}

    swiped = body("continue")["messages"][-2]["content"]
    model.expect("act", "A reply that is swiped away.", swiped, ' weir."', "The last reply.")
    model.expect("side_call", "I nod.", "Wary.", "They trade rumours.")
    names = ["normal", "swipe", "continue", "impersonate", "quiet", "summary"]
    for name in [*names, "normal_after_summary"]:
        await complete(http, **body(name))

    sent = body("normal_after_summary")["messages"]
    story = [message["content"] for message in sent if message["role"] != "system"]
    chat = await only_chat(room)
    assert await texts(chat) == [*story, "The last reply."]
    prompt = model.prompts("act")[-1]
    instructions = [m["content"] for m in sent if m["role"] == "system"][:-1]
    assert all(text in prompt for text in instructions)
    assert "[Summary" not in (await chat.play()).card.description
