import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from greenroom.errors import SetupError
from greenroom.search import (
    Document,
    EmbedderSettings,
    Query,
    SearchIndex,
    encode_terms,
    load_embedder,
    quote,
)
from greenroom.search.vectors import VectorTable

TEXTS = ["The hound barks.", "The ship sails.", "The bread burns."]
TOPICS = [("hound", "dog", "狗"), ("ship", "boat"), ("bread", "loaf")]


class Endpoint:
    """Embeds by topic, and answers in reverse order."""

    def __init__(self):
        self.inputs, self.fault = [], None

    async def answer(self, request):
        if request.headers.get("Authorization") != "Bearer secret":
            return web.Response(status=401)
        if self.fault:
            return web.Response(text=self.fault)
        texts = (await request.json())["input"]
        self.inputs += texts
        vectors = [[float(any(w in text for w in topic)) for topic in TOPICS] for text in texts]
        rows = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return web.json_response({"data": rows[::-1]})


@pytest.fixture
def endpoint():
    return Endpoint()


@pytest.fixture
async def connect(endpoint):
    app = web.Application()
    app.router.add_post("/v1/embeddings", endpoint.answer)
    opened = []

    async def connect(model="topics", key="secret", **settings):
        url = str(server.make_url("/v1"))
        opened.append(load_embedder(EmbedderSettings(model=model, url=url, key=key, **settings)))
        await opened[-1].wait_ready()
        return opened[-1]

    async with TestServer(app) as server:
        yield connect
        for embedder in opened:
            await embedder.close()


async def documents(embedder, texts):
    blobs = await embedder.embed_documents(texts)
    return [
        Document(str(number), number, "Mira", 0, encode_terms(text), blob)
        for number, (text, blob) in enumerate(zip(texts, blobs, strict=True))
    ]


async def best(index, embedder, text):
    query = Query(text)
    return [hit.id for hit in index.search(query, await embedder.embed_query(query), limit=1)]


def test_none_gives_no_embedder():
    assert load_embedder(EmbedderSettings(model="None")) is None


async def test_an_endpoint_is_not_local(connect):
    assert not (await connect()).local
    assert load_embedder(EmbedderSettings()).local


async def test_vectors_can_follow_the_words(connect):
    embedder = await connect()
    embedded = await documents(embedder, TEXTS)
    bare = [Document(d.id, d.position, d.speaker, d.time, d.terms) for d in embedded]
    index = SearchIndex(bare, embedder=embedder.id)
    assert await best(index, embedder, "a boat") == []

    index.attach({d.id: d.vectors for d in embedded})
    assert await best(index, embedder, "a boat") == ["1"]

    index.remove("1")
    index.remove("2")
    assert await best(index, embedder, "a boat") == ["0"]


async def test_a_main_speakers_name_is_embedded_as_they_would_say_it(connect, endpoint):
    embedder = await connect()
    index = SearchIndex(await documents(embedder, TEXTS), embedder=embedder.id)
    await embedder.embed_query(index.query("Did Mira sell Mira's boat to Miranda?"))
    assert endpoint.inputs[-1] == "Did I sell my boat to Miranda?"


async def test_another_embedders_vectors_count_as_missing(connect):
    old, new = await connect("old"), await connect("new")
    index = SearchIndex(await documents(old, TEXTS), embedder=new.id)
    assert await best(index, new, "a boat") == []


@pytest.mark.parametrize(
    "text", ["Mira的狗在叫。", "Собака лает.", "El perro ladra en la torre con su dueño."]
)
async def test_an_english_embedder_is_given_no_other_language(connect, endpoint, text):
    embedder = await connect()
    endpoint.inputs.clear()
    await documents(embedder, [text])
    assert await embedder.embed_query(Query(text)) is None
    assert endpoint.inputs == []


async def test_a_multilingual_embedder_reads_chinese_with_its_prefix(connect, endpoint):
    embedder = await connect("multilingual-e5", query_prefix="query: ")
    [hound, ship, _] = await documents(embedder, TEXTS)
    vectors = await embedder.embed_query(Query("狗"))
    assert endpoint.inputs[-1] == "query: 狗"
    table = VectorTable(embedder.id)
    table.attach([0, 1], [hound.vectors, ship.vectors])
    [[like_hound], [like_ship]], _ = table.compare(vectors, np.arange(2))
    assert like_hound == pytest.approx(1, abs=0.02)
    assert like_ship == pytest.approx(0, abs=0.15)  # Four bits a number.


@pytest.mark.parametrize("fault", ["<html>", '{"data": []}'])
async def test_an_endpoint_that_talks_nonsense_costs_only_the_vectors(connect, endpoint, fault):
    embedder = await connect()
    endpoint.fault = fault
    assert await embedder.embed_query(Query("a boat")) is None
    assert "one vector for each text" in embedder.problem


async def test_a_refused_key_is_named(connect):
    embedder = await connect(key="wrong")
    assert not embedder.ready
    assert "401" in embedder.problem


async def test_a_folder_without_a_model_never_stops_a_search(tmp_path):
    embedder = load_embedder(EmbedderSettings(model=str(tmp_path)))
    assert await embedder.embed_query(Query("a boat")) is None
    with pytest.raises(SetupError, match=r"model\.onnx"):
        await embedder.embed_documents(["Hello."])


@pytest.mark.real_model
async def test_the_default_model_finds_a_paraphrase_at_the_end_of_a_long_message():
    embedder = load_embedder(EmbedderSettings())
    chatter = "We haggle over the price of wool, and the clerk counts his coins. " * 30
    texts = [chatter, chatter + "Thunder has terrified me since I was small.", chatter, *TEXTS]
    index = SearchIndex(await documents(embedder, texts), embedder=embedder.id)
    assert await best(index, embedder, "Are you still afraid of storms?") == ["1"]
    assert not embedder.reads("她害怕打雷。")


@pytest.mark.real_model
async def test_the_default_model_recalls_the_sentence_alluded_to_in_other_words():
    embedder = load_embedder(EmbedderSettings())
    chatter = [f"We haggle over {number} bales of wool with the clerk." for number in range(200)]
    fact = "Thunder has terrified me since I was small."
    texts = [" ".join(chatter[start : start + 10]) for start in range(0, 200, 10)]
    texts[7] += f" {fact} {texts[8]}"
    index = SearchIndex(await documents(embedder, texts), embedder=embedder.id)
    query = index.query(f"{texts[0]} A storm is coming, and you look afraid. {texts[1]}")
    first = index.passages_for(query, await embedder.embed_query(query))[0]
    assert fact in quote(texts[first.position], [first])


async def test_only_a_long_messages_unusual_sentences_are_embedded(connect, endpoint):
    embedder = await connect()
    usual = "The hound barks at the gate again."
    index = SearchIndex(await documents(embedder, [usual] * 30), embedder=embedder.id)
    endpoint.inputs.clear()
    text = f"{usual} " * 20 + "A boat drifts in with the tide. I nod and smile at you again."
    await embedder.embed_query(index.query(text))
    assert endpoint.inputs[0] == "A boat drifts in with the tide."
    assert len(endpoint.inputs) < 8


async def test_an_unreadable_sentence_does_not_shift_the_vectors_of_the_rest(connect):
    embedder = await connect()
    text = (
        "她把钥匙藏在北边的塔楼里了。The bread burns in the great oven. The ship sails on the tide."
    )
    index = SearchIndex(await documents(embedder, [text, TEXTS[0]]), embedder=embedder.id)
    query = Query("a boat")
    found = index.allusions(query, await embedder.embed_query(query))
    assert found.passages[found.signals["meaning"].argmax()] == 2


CLOSE_WHILE_STARTING = """
import asyncio, sys
from greenroom.search import EmbedderSettings, load_embedder

def is_starting():
    running = (frame.f_code.co_name for frame in sys._current_frames().values())
    return "_create_inference_session" in running

async def main():
    embedder = load_embedder(EmbedderSettings())
    embedder.start()
    while not (is_starting() or embedder.ready or embedder.problem):
        await asyncio.sleep(0.001)
    await embedder.close()

asyncio.run(main())
"""


@pytest.mark.real_model
def test_a_program_may_end_while_the_model_is_starting():
    subprocess.run([sys.executable, "-c", CLOSE_WHILE_STARTING], check=True)


@pytest.mark.real_model
async def test_a_downloaded_model_needs_no_network(monkeypatch):
    assert await load_embedder(EmbedderSettings()).wait_ready()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert await load_embedder(EmbedderSettings()).wait_ready()


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}),
        ("config_sentence_transformers.json", {"prompts": {"query": "Find a passage on: "}}),
    ],
)
async def test_a_folders_own_pooling_and_prompts_are_used(tmp_path, name, config):
    from huggingface_hub import try_to_load_from_cache

    default = load_embedder(EmbedderSettings())
    await default.wait_ready()
    cached = Path(try_to_load_from_cache(EmbedderSettings().model, "tokenizer.json")).parent
    for file in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(cached / file, tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(json.dumps(config))
    local = load_embedder(EmbedderSettings(model=str(tmp_path)))
    assert await local.wait_ready()
    usual, own = [(await each.embed_query(Query("a boat"))).parts[0] for each in (default, local)]
    assert 0.2 < usual @ own < 0.95


async def test_a_python_with_no_onnxruntime_is_told_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    embedder = load_embedder(EmbedderSettings())

    assert not await embedder.wait_ready()
    assert "Python 3.14" in embedder.problem
