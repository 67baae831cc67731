"""A memory service for the `external` runtime, backed by mem0. See docs/memory-protocol.md.

    pip install mem0ai==2.2.1 aiohttp onnxruntime tokenizers huggingface-hub
    MEMORY_KEY=choose-a-key python examples/mem0_service.py --port 8765 --folder mem0-data

It needs no part of Greenroom, so it can have an environment of its own. Messages are stored as
they are (`infer=False`) and embedded here: apart from the model's download, no host is called.
"""

import argparse
import asyncio
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from aiohttp import web
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer, Truncation

Event = dict[str, Any]

MODEL = "Xenova/all-MiniLM-L6-v2"
RECALLED = 5


class MiniLM:
    """Stands where mem0 expects one of its embedders."""

    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(model_file("tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=256), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        weights = model_file("onnx/model_quantized.onnx")
        self._session = onnxruntime.InferenceSession(weights, options)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = self._session.run(None, feed)[0][0].mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()


def model_file(name: str) -> str:
    cached = try_to_load_from_cache(MODEL, name)
    return cached if isinstance(cached, str) else hf_hub_download(MODEL, name)


def open_mem0(folder: Path) -> Any:
    # mem0 reads these when it is imported.
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
    from mem0 import Memory

    never_called = {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9/v1"}
    store = {"path": str(folder / "vectors"), "on_disk": True, "embedding_model_dims": 384}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "embedder": {"provider": "openai", "config": never_called},
            "llm": {"provider": "openai", "config": never_called},
            # Its history would keep retracted text on disk.
            "history_db_path": ":memory:",
        }
    )
    memory.embedding_model = MiniLM()
    return memory


class Service:
    def __init__(self, folder: Path) -> None:
        self._memory = open_mem0(folder)
        self._retracted: set[str] = set()

    def prepare(self, event: Event) -> Event:
        dialogue = event["dialogue"]
        found = []
        if dialogue and dialogue[-1]["text"].strip():
            found = self._memory.search(
                dialogue[-1]["text"],
                filters={"run_id": event["chat"]},
                top_k=RECALLED + len(dialogue),
            )["results"]
        in_view = {message["id"] for message in dialogue}
        lines = [hit["memory"] for hit in found if hit["metadata"]["message"] not in in_view]
        return {"memory": "\n".join(lines[:RECALLED]), "claim": event["turn"]}

    def commit(self, event: Event) -> Event:
        # A commit may be repeated, or be overtaken by its own retraction.
        self._remove(event["chat"], event["key"])
        if event["key"] not in self._retracted:
            for message in event["messages"]:
                self._memory.add(
                    [{"role": message["role"], "content": f"{message['name']}: {message['text']}"}],
                    run_id=event["chat"],
                    metadata={"delivery": event["key"], "message": message["id"]},
                    infer=False,
                )
        return {}

    def retract(self, event: Event) -> Event:
        for delivery in event["deliveries"]:
            self._retracted.add(delivery["key"])
            self._remove(event["chat"], delivery["key"])
        return {}

    def forget(self, event: Event) -> Event:
        self._memory.delete_all(run_id=event["chat"])
        return {}

    def _remove(self, chat: str, key: str) -> None:
        held = self._memory.get_all(filters={"run_id": chat, "delivery": key}, top_k=1_000)
        for item in held["results"]:
            self._memory.delete(item["id"])


def application(service: Service, key: str) -> web.Application:
    handlers = {
        "prepare": service.prepare,
        "commit": service.commit,
        "retract": service.retract,
        "forget": service.forget,
    }
    one_at_a_time = ThreadPoolExecutor(1)

    async def handle(request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {key}".encode()):
            raise web.HTTPUnauthorized(text="Send MEMORY_KEY as a bearer token.")
        event = await request.json()
        if (handler := handlers.get(event.get("event"))) is None:
            raise web.HTTPBadRequest(text=f"`event` must be one of: {', '.join(handlers)}.")
        loop = asyncio.get_running_loop()
        return web.json_response(await loop.run_in_executor(one_at_a_time, handler, event))

    app = web.Application(client_max_size=2**25)
    app.router.add_post("/memory", handle)
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description="A memory service backed by mem0.")
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--folder", type=Path, default=Path("mem0-data"))
    options = parser.parse_args()
    if not (key := os.environ.get("MEMORY_KEY")):
        parser.error("Set MEMORY_KEY, and give the same key to the scenario.")
    web.run_app(
        application(Service(options.folder), key),
        host="127.0.0.1",
        port=options.port,
        print=lambda _: print(f"Serving http://127.0.0.1:{options.port}/memory", flush=True),
    )


if __name__ == "__main__":
    main()
