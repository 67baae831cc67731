"""A real llama.cpp server: the one at GREENROOM_MODEL_URL, or else one that is started here."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp

from benchmarks.serving import SHARED, free_port

_SETTINGS = {
    "LLAMA_ARG_N_PARALLEL": "1",
    "LLAMA_ARG_BATCH": "128",  # A call can be dropped only between batches.
    "LLAMA_ARG_FLASH_ATTN": "off",  # A CPU reads a long prompt faster without it.
}


@asynccontextmanager
async def llama_server(size: str, quantisation: str) -> AsyncIterator[tuple[str, str]]:
    """Gives its base URL and its model's name. `LLAMA_ARG_*` variables reach a started one."""
    if url := os.environ.get("GREENROOM_MODEL_URL"):
        yield url, await _model_name(url)
        return
    port = free_port()
    process = await asyncio.create_subprocess_exec(
        *("bash", SHARED / "tools/local-model", size, str(port)),
        env=_SETTINGS | os.environ | {"LOCAL_MODEL_QUANT": quantisation},
        stderr=subprocess.DEVNULL,
    )
    url, name = f"http://127.0.0.1:{port}/v1", None
    try:
        while name is None:
            await asyncio.sleep(0.5)
            if process.returncode is not None:
                raise RuntimeError(f"Run `{SHARED}/tools/local-model {size}` to see why it failed.")
            with suppress(aiohttp.ClientError):
                name = await _model_name(url)
        yield url, name
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def _model_name(url: str) -> str:
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await http.get(f"{url}/health")
        return (await (await http.get(f"{url}/models")).json())["data"][0]["id"]
