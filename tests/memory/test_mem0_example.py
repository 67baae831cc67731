"""mem0 needs other package versions than ours, so MEM0_PYTHON names a Python that has it."""

import asyncio
import os
from pathlib import Path

import pytest
from aiohttp.test_utils import unused_port

from greenroom.testing import ScriptedModel
from tests.memory.support import FILLER, start, tail
from tests.shared_data import unavailable
from tests.support import play

EXAMPLE = Path(__file__).parents[2] / "examples" / "mem0_service.py"


@pytest.fixture
def model():
    return ScriptedModel(window=1_600)


@pytest.fixture
async def mem0(tmp_path):
    if not (python := os.environ.get("MEM0_PYTHON")):
        unavailable("MEM0_PYTHON is not set: see docs/memory-protocol.md")
    process = await asyncio.create_subprocess_exec(
        *(python, EXAMPLE, "--port", str(unused_port()), "--folder", tmp_path / "mem0"),
        env={**os.environ, "MEMORY_KEY": "k"},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        yield {"url": (await process.stdout.readline()).split()[-1].decode(), "key": "k"}
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


@pytest.mark.real_model
async def test_mem0_recalls_what_left_the_window_and_only_as_it_was_kept(room, caches, model, mem0):
    chat = await start(room, caches, runtime="external", service=mem0, recall_seconds=60, share=0.4)
    told = await play(chat, model, "Any family?", "My sister is called Odile.")
    for _ in range(8):
        await play(chat, model, "We walk.", FILLER * 4)
    assert not (await chat.wait()).failures

    await play(chat, model, "What is your sister called?", "Hm.")
    assert "Odile" in tail(model)
    await chat.edit(told.message.id, "My sister is called Maren.")
    await play(chat, model, "What is your sister called?", "Hm.")
    assert "Odile" not in model.prompts("act")[-1]
    await chat.wait()
    result = await play(chat, model, "What is your sister called?", "Hm.")

    assert "Maren" in tail(model) and not result.receipt.warnings
