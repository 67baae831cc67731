"""`greenroom eval` on the starter model, for `direct` and the default scenario.

Further arguments go to the command. The window is small so that a CPU can finish.
"""

import asyncio
import os
import sys
import tempfile

from benchmarks.llama_server import llama_server

WINDOW, REPLY_TOKENS, TURNS = 2_048, 60, 80
SEED = 3
"""The prompt's layout was chosen on seeds 1 and 2."""


async def run(arguments: list[str]) -> int:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GREENROOM_")}
    with tempfile.TemporaryDirectory() as home:
        async with llama_server("1.7B", "Q4_0") as (url, _):
            settings = {
                "GREENROOM_HOME": home,
                "GREENROOM_MODEL_URL": url,
                "GREENROOM_CONTEXT_TOKENS": str(WINDOW),
                "GREENROOM_REPLY_TOKENS": str(REPLY_TOKENS),
            }
            command = ["-m", "greenroom", "eval", f"--turns={TURNS}", f"--seed={SEED}", *arguments]
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, env=inherited | settings
            )
            return await process.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(run(sys.argv[1:])))
