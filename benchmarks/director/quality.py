"""How well the director reads a scene on a real model: one run for each scene, in the engine.

python -m benchmarks.director.quality [report|tune]
"""

import asyncio
import json
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import median

from benchmarks.starter import measured_model
from greenroom import Card, Greenroom, Scenario, Settings
from greenroom.director.module import Director, DirectorSettings
from greenroom.director.state import Scene, State
from greenroom.director.stored import KIND, Stored
from greenroom.testing import ScriptedModel
from greenroom.transcript.records import running


def differences(before: dict, after: dict) -> list[tuple[str, str]]:
    """Each new item, as its kind and its text."""
    old, new = before["scene"], after["scene"]
    found = [(kind, new[kind]) for kind in ("place", "time") if new[kind] != old[kind]]
    found += [("enters", name) for name in new["present"] if name not in old["present"]]
    found += [("leaves", name) for name in old["present"] if name not in new["present"]]
    found += [("fact", item["text"]) for item in after["facts"]]
    found += [("relationship", item["text"]) for item in after["relationships"]]
    known = {item["id"] for item in before["commitments"]}
    for item in after["commitments"]:
        found += [("commitment", item["text"])] if item["id"] not in known else []
        found += [(item["status"], item["text"])] if item["status"] != "open" else []
    return found


def matches(label: str, item: tuple[str, str]) -> bool:
    kind, word = label.split(": ")
    return kind == item[0] and word.lower() in item[1].lower()


async def play(room: Greenroom, actor: ScriptedModel, scene: dict) -> dict:
    character, player, *others = scene["cast"]
    card = await room.characters.create(Card(name=character, greetings=("*The scene opens.*",)))
    chat = await room.start_chat(card.id, scenario="directed", persona={"name": player})
    await set_scene(chat, scene["place"], [character, player, *others])
    for text in scene.get("owed", ()):
        await chat.derived("commitments").add(text=text)
    before = (await chat.state())["director"]
    actor.expect("act", scene["reply"])
    await chat.send(scene["said"])
    started = time.perf_counter()
    failures = (await chat.wait()).failures
    seconds = time.perf_counter() - started
    after = (await chat.state())["director"]
    items, true = differences(before, after), [*scene["planted"], *scene.get("also", ())]
    return {
        "valid": not failures and after["through"] != before["through"],
        "planted": scene["planted"],
        "missed": [p for p in scene["planted"] if not any(matches(p, item) for item in items)],
        "items": len(items),
        "wrong": [item for item in items if not any(matches(label, item) for label in true)],
        "calls": after["last_run"]["calls"] if after["last_run"] else 0,
        "seconds": seconds,
    }


async def set_scene(chat, place: str, present: list[str]) -> None:
    """As an earlier run would have left it. A player's correction would hold it still."""
    snapshot = await chat.play()
    stored = Stored(state=State(scene=Scene(place=place, present=tuple(present))))
    await snapshot.save(running(KIND, snapshot.tip, stored.model_dump(mode="json"), replaces=None))


async def measure(scenes: list[dict], helper, **director) -> dict:
    actor = ScriptedModel()
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), scenario="direct", settle_seconds=3600)
        async with Greenroom(settings, model=actor, helper_model=helper) as room:
            module = Director(DirectorSettings(wake_every=1, **director))
            room.scenarios.add(Scenario("directed", [module]))
            runs = [await play(room, actor, scene) for scene in scenes]
    planted, missed, wrong = (
        [x for r in runs for x in r[k]] for k in ("planted", "missed", "wrong")
    )
    items = sum(run["items"] for run in runs)
    return {
        "runs": len(runs),
        "valid": sum(run["valid"] for run in runs),
        "planted": len(planted),
        "captured": len(planted) - len(missed),
        "new_items": items,
        "wrong_items": len(wrong),
        "captured_share": round(1 - len(missed) / len(planted), 3),
        "wrong_share": round(len(wrong) / max(items, 1), 3),
        "median_calls": median(run["calls"] for run in runs),
        "median_seconds": round(median(run["seconds"] for run in runs), 1),
        "missed": missed,
        "wrong": wrong,
    }


def scenes(name: str) -> list[dict]:
    text = Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)["scenes"]


def run(name: str = "report") -> dict:
    return asyncio.run(measure(scenes(name), measured_model()))


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2, ensure_ascii=False))
