import asyncio
import sys
from asyncio.subprocess import PIPE


async def python(code, *arguments):
    return await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, *map(str, arguments), stdout=PIPE, stderr=PIPE
    )
