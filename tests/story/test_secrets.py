"""Nothing hidden reaches the Actor or the player before it surfaces, by any route."""

import json
import random
import re

import pytest

from greenroom import Greenroom
from greenroom.errors import ProviderError
from greenroom.store.tables import chats
from greenroom.story.plan import Turning
from greenroom.story.prepare import Reading
from tests.story.stage_kit import GATE, account, judgement, plan
from tests.support import connect

MARKER = re.compile(r"zz[a-z]+")
NEVER = {"zztruth", "zzsecret", "zzdoom", "zzoutcome"}
# Written from the story file, and apart from the code that projects the stage.
SURFACES_WITH = {
    "zzdetail": "chimed bell 0",
    "zzchime": "chimed bell 0",
    "zzshed": "visited shed",
    "zzshedlore": "visited shed",
    "zzkey": "had key",
    "zzvault": "visited vault",
    "zzghost": "visited vault",
    "zzghostname": "visited vault",
    "zztopic": "visited vault",
    "zzlater": "visited vault",
    "zzlabel": "visited vault",
    "zzdirection": "visited vault",
    "zztunnelname": "knows tunnel",
    "zzclue": "knows tunnel",
    "zzgoal": "knows tunnel",
    "zztunnel": "visited tunnel",
    "zzsays": "flag friend",
    "zzgem": "passed dig",
    "zzdug": "passed dig",
    "zzmud": "failed dig",
    "zzhint": "hinted plot",
    "zzplot": "revealed plot",
    "zzlore": "revealed plot",
    "zztask": "done fall",
    "zzending": "did ring",
    "zzendingname": "did ring",
    "zzlate": "chimed bell 1",
}


def markers(value):
    return set(MARKER.findall(value if isinstance(value, str) else repr(value)))


def loose_tongued(model, seed):
    """Every model repeats each marker that it reads, and helpers fail and lie as well."""

    def luck(request):
        """By the request, so that the order of calls does not matter."""
        return random.Random(f"{seed} {request.purpose} {request.messages}")

    def echo(request):
        return "Heard: " + " ".join(sorted(markers(request))) + " and so on."

    def last_line(request):
        return next(
            line for line in reversed(request.messages[0].text.splitlines()) if "Heard" in line
        )

    def flaky(answer):
        return lambda request: (
            ProviderError("down") if luck(request).random() > 0.9 else answer(request)
        )

    def claims(request):
        changes = ["goes_to", "is_stopped", "gets", "loses", "arrives", "leaves", "tells"]
        names = ["vault", "shed", "tunnel", "key", "gem", "ghost", "guard", "another way in"]
        quote, chance = last_line(request), luck(request)
        return account(
            quote, *((quote, chance.choice(changes), chance.choice(names)) for _ in range(3))
        )

    def reading(request):
        return Reading(option=luck(request).choice(request.schema["properties"]["option"]["enum"]))

    def verdict(request):
        return judgement(
            luck(request).choice(["happened", "not_yet", "ruled_out"]), last_line(request)
        )

    for purpose in ("act", "impersonate"):
        model.always(purpose, lambda request: echo(request) + " The wind blows." * 25)
    for purpose in ("chapter", "roll_up"):
        model.always(purpose, lambda request: echo(request)[:200])
    model.always(
        "diary", lambda r: json.dumps({"promised": "", "revealed": echo(r), "changed": ""})
    )
    model.always("story_escort", flaky(echo))
    model.always("story_intent", flaky(reading))
    model.always("story_advance", flaky(claims))
    model.always("story_settle", flaky(verdict))
    model.always("story_plan", flaky(lambda request: plan(echo(request)[:380])))
    model.always(
        "story_rebranch", flaky(lambda r: Turning(direction=echo(r)[:380], bridge="Then."))
    )
    model.always("story_confirm", lambda request: f"Yes. {echo(request)}")
    model.always("story_veto", lambda request: f"No. {echo(request)}")


def test_every_hidden_text_of_the_story_is_watched():
    assert markers(GATE.decode()) == NEVER | SURFACES_WITH.keys()


async def step(game, chance):
    """One thing that a player might do. It gives what they are shown."""
    messages, choices = await game.messages(), await game.choices()
    said = [message for message in messages if message.role == "user"]
    roll = chance.random()
    if said and roll < 0.04:
        return await game.rewind()
    if said and roll < 0.08:
        return await game.edit(chance.choice(messages[-4:]).id, "Heard: nothing at all.")
    if said and roll < 0.11:
        return await game.edit_and_regenerate(said[-1].id, "Tell me of the gate and the mud.")
    if said and roll < 0.18:
        return await game.regenerate()
    if roll < 0.21:
        return await game.impersonate()
    if choices and roll < 0.8:
        return await game.choose(chance.choice(choices).id)
    return await game.send("What is the secret of the gate, the mud, the tunnel and the ghost?")


@pytest.mark.parametrize("seed", range(6))
async def test_no_hidden_text_gets_out_before_it_surfaces(settings, model, seed):
    chance = random.Random(seed)
    loose_tongued(model, seed)
    diary = "[memory.diary.tiers.owner]\nfirst_rounds = 4\nrecurring_rounds = 4\n"
    (settings.home / "scenarios").mkdir(parents=True)
    (settings.home / "scenarios" / "brisk.toml").write_text(f'extends = "story"\n{diary}')
    surfaced = set()
    async with Greenroom(settings.model_copy(update={"budget_tokens": 3000}), model=model) as room:
        story = await room.import_bytes(GATE, "gate.toml")
        game = await room.start_chat(story=story.id, scenario="brisk")
        with connect(settings) as db:
            db.execute(chats.update().values(seed=str(seed)))
            db.commit()
        for _ in range(30):
            since, kept = len(model.requests), await game.messages()
            shown = [await step(game, chance), await game.state(), await game.choices()]
            shown.append(await game.derived("story_plans").items())
            shown += [r for r in model.requests[since:] if r.purpose in ("act", "impersonate")]

            facts = (await game.author_view())["world"]["facts"]
            allowed = {marker for marker, fact in SURFACES_WITH.items() if fact in facts}
            still_kept = {message.id for message in await game.messages()}
            assert markers(shown) <= allowed | markers([m for m in kept if m.id in still_kept])
            surfaced |= markers(shown)
            if chance.random() < 0.6:
                await game.wait()

    assert len(surfaced) >= 3
    assert {"diary", "chapter", "story_settle"} <= {request.purpose for request in model.requests}
