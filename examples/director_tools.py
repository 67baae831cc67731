"""The experts and a JSON memory on a plain OpenAI tool loop, with no Greenroom engine.

    python examples/director_tools.py http://localhost:8080/v1 MODEL

The key, if the server needs one, is read from OPENAI_API_KEY.
"""

import asyncio
import json
import os
import sys

from openai import AsyncOpenAI

from greenroom.director.tools import Context, InMemoryStore, Spoken, expert_tools, memory_tools
from greenroom.errors import GreenroomError
from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.model import Model

MOST_STEPS = 8
TASK = (
    "You keep the notes for a role-play. Ask an expert what the story owes, then read the memory "
    "and write it back with what you have learned. End with one line on what you noted."
)
SCENE = Context(
    card="Lia is an archivist who looks after the north tower's only key.",
    messages=[
        Spoken("assistant", '"Bring it back by dawn, or I lose my post."', "Lia"),
        Spoken("user", 'I pocket the key. "By dawn. I promise."', "Sam"),
    ],
)


async def main(url: str, name: str, key: str = "unused") -> tuple[str, dict]:
    """Gives the model's last words and the memory as it left it."""
    store = InMemoryStore()
    experts = Model(connect(Endpoint(url=url, name=name, key=key)))
    tools = {t.name: t for t in [*memory_tools(store), *expert_tools(experts, lambda: SCENE)]}
    story = "\n".join(f"{message.name}: {message.text}" for message in SCENE.messages)
    messages = [{"role": "system", "content": TASK}, {"role": "user", "content": story}]

    async def answer(call) -> dict:
        try:
            tool = tools.get(call.function.name)
            result = await tool(call.function.arguments) if tool else {"error": "No such tool."}
        except GreenroomError as error:
            result = {"error": str(error)}  # The model decides what to do about a conflict.
        return {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}

    try:
        async with AsyncOpenAI(base_url=url, api_key=key) as client:
            for _ in range(MOST_STEPS):
                completion = await client.chat.completions.create(
                    model=name, messages=messages, tools=[t.for_openai() for t in tools.values()]
                )
                reply = completion.choices[0].message
                if not reply.tool_calls:
                    return reply.content or "", (await store.get()).value
                messages.append(reply.model_dump(exclude_none=True))
                messages += await asyncio.gather(*map(answer, reply.tool_calls))
    finally:
        await experts.close()
    raise SystemExit(f"The model was still calling tools after {MOST_STEPS} steps.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    print(*asyncio.run(main(*sys.argv[1:], os.environ.get("OPENAI_API_KEY", "unused"))), sep="\n")
