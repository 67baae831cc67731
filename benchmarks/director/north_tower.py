"""The bundled example from end to end, with a real model as Actor and as director."""

import asyncio
import json
import tempfile
from pathlib import Path

from benchmarks.starter import measured_model
from greenroom import Greenroom, Scenario, Settings
from greenroom.director.module import Director, DirectorSettings

SAID = "I take the key that I borrowed yesterday and push open the north tower's door."


async def measure(model) -> dict:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), scenario="direct", reply_tokens=120)
        async with Greenroom(settings, model=model) as room:
            room.scenarios.add(Scenario("directed", [Director(DirectorSettings())]))
            card = await room.import_sample()
            chat = await room.start_chat(card.id, scenario="directed", persona={"name": "Sam"})
            reply = await chat.send(SAID)
            failures = (await chat.wait()).failures
            state = (await chat.state())["director"]
            await chat.send("I start up the stairs.")
            sections = (await chat.receipt(text=True)).sections
    told = "".join(section.text for section in sections if section.name == "state")
    owed = [item["text"] for item in state["commitments"] if item["status"] == "open"]
    promise = [text for text in owed if "return" in text and "dawn" in text]
    key = [item["text"] for item in state["facts"] if "borrowed" in item["text"]]
    return {
        "key_in_state_and_prompt": any(text in told for text in key),
        "promise_in_state_and_prompt": any(text in told for text in promise),
        "failures": failures,
        "run": state["last_run"],
        "reply": reply.text,
        "state_in_next_prompt": told.splitlines(),
    }


def run() -> dict:
    return asyncio.run(measure(measured_model()))


if __name__ == "__main__":
    print(json.dumps(run(), indent=2, ensure_ascii=False))
