"""The web app beside SillyTavern, in Chromium, on a chat of 10,000 messages and 5,000 entries.

Needs ST_HOME. Both are timed alike: an open ends with the first frame after the chat is drawn, and
a send runs from the click until the whole request has reached the model.
"""

import asyncio
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.async_api import Page, async_playwright

from benchmarks.helpers import helper_answer
from benchmarks.serving import ACTOR, SHARED, TOKEN, Mock, greenroom, mock_model, turns_of, workload

MESSAGES, ENTRIES = 10_000, 5_000
OPENS, WARM_UP, TURNS = 5, 2, 9
SCROLLED_FRAMES, PIXELS_A_FRAME = 1_200, 120

OPEN = """async ([link, drawn]) => {
    const start = performance.now();
    await new Promise((resolve) => {
        const watch = new MutationObserver(() => {
            if (!document.querySelector(drawn)) return;
            watch.disconnect();
            requestAnimationFrame(() => setTimeout(resolve));
        });
        watch.observe(document.body, { childList: true, subtree: true });
        document.querySelector(link).click();
    });
    return performance.now() - start;
}"""

SEND = """async (text) => {
    const box = document.querySelector(".composer textarea");
    box.value = text;
    box.dispatchEvent(new Event("input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const clicked = Date.now();
    document.querySelector("[aria-label=Send]").click();
    return clicked;
}"""

SCROLL = """async ([frames, pixels]) => {
    const transcript = document.querySelector(".transcript");
    const [gaps, met] = [[], new WeakSet()];
    let [most, passed, stalls] = [0, 0, 0];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
        stalls += transcript.scrollTop === 0;
        transcript.scrollTop -= pixels;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
        const shown = [...transcript.querySelectorAll(".message")];
        most = Math.max(most, shown.length);
        passed += shown.filter((message) => !met.has(message) && met.add(message)).length;
    }
    return { gaps, most, passed, stalls };
}"""


def sillytavern() -> dict:
    driver = SHARED / "tools/sillytavern/timing.mjs"
    counts = [f"--opens={OPENS}", f"--warmup={WARM_UP}", f"--turns={TURNS}"]
    printed = subprocess.check_output(["node", driver, f"{MESSAGES}x{ENTRIES}", *counts])
    found = json.loads(printed.splitlines()[-1])
    return {
        "version": found["sillytavern"],
        "first_open_ms": found["first_open_ms"],
        "open_ms": found["open_ms"]["median"],
        "send_ms": found["send_ms"]["median"],
    }


async def opens(page: Page, link: str, drawn: str) -> list[float]:
    """From the library's page. The first is of a chat or book that the server has not shown yet."""
    times = []
    for number in range(1 + OPENS):
        if number:
            await page.go_back()
        await page.wait_for_selector(link)
        await asyncio.sleep(1)
        times.append(await page.evaluate(OPEN, [link, drawn]))
    return times


async def sends(page: Page, mock: Mock, turns: list[dict[str, str]]) -> list[float]:
    times, epoch = [], time.time() - time.perf_counter()
    for turn in turns[: WARM_UP + TURNS]:
        mock.answer = lambda body, reply=turn["reply"]: (
            reply if body["model"] == ACTOR else helper_answer(body)
        )
        await asyncio.sleep(2)
        seen = len(mock.of(ACTOR))
        clicked = await page.evaluate(SEND, turn["user"])
        await asyncio.sleep(0.5)  # Watching the page meanwhile would take the processor from it.
        await page.get_by_role("button", name="Send", exact=True).wait_for()
        [(arrived, body)] = mock.of(ACTOR)[seen:]
        if turn["user"] not in body["messages"][-1]["content"]:
            raise RuntimeError("The request lacks the player's message.")
        times.append((arrived + epoch) * 1000 - clicked)
    return times


async def scrolling(page: Page) -> dict:
    found = await page.evaluate(SCROLL, [SCROLLED_FRAMES, PIXELS_A_FRAME])
    gaps = sorted(found["gaps"])
    return {
        "messages_passed": found["passed"],
        "most_messages_in_the_page": found["most"],
        "frames": len(gaps),
        "frames_waiting_for_messages": found["stalls"],
        "median_frame_ms": round(statistics.median(gaps), 1),
        "p99_frame_ms": round(gaps[len(gaps) * 99 // 100], 1),
    }


async def ours(folder: Path) -> dict:
    files = workload(folder / "files", messages=MESSAGES, entries=ENTRIES)
    async with (
        mock_model(answer=helper_answer) as mock,
        greenroom(folder / "home", mock.url) as server,
        async_playwright() as playwright,
    ):
        chat = await server.import_workload(files)
        await server.call("POST", f"/chats/{chat}/wait")
        settings = await server.call("GET", f"/chats/{chat}")
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(viewport={"width": 1280, "height": 720}, locale="en")
        await page.goto(f"{server.url}/?token={TOKEN}")
        opened = await opens(page, f"a[href='/chats/{chat}']", ".message.last")
        sent = await sends(page, mock, turns_of(files))
        await server.call("POST", f"/chats/{chat}/wait")
        scrolled = await scrolling(page)
        await page.goto(f"{server.url}/worldbooks")
        book = f"a[href='/worldbooks/{settings['worldbooks'][0]}']"
        edited = await opens(page, book, ".outline li")
    return {
        "scenario": settings["scenario"],
        "first_open_ms": round(opened[0], 1),
        "open_ms": round(statistics.median(opened[1:]), 1),
        "send_ms": round(statistics.median(sent[WARM_UP:]), 1),
        "scrolling_back": scrolled,
        "open_book_editor_ms": round(statistics.median(edited[1:]), 1),
    }


def run() -> dict:
    peer = sillytavern()
    with tempfile.TemporaryDirectory() as folder:
        own = asyncio.run(ours(Path(folder)))
    ratios = {name: round(peer[f"{name}_ms"] / own[f"{name}_ms"], 1) for name in ("open", "send")}
    return {"greenroom": own, "sillytavern": peer, "times_faster": ratios}


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
