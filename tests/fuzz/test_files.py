"""A sound file with parts replaced is refused, or is read, stored and exported without loss."""

import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from greenroom.cards.card import Card
from greenroom.errors import InvalidInput
from greenroom.formats import (
    ImportedBook,
    ImportedCard,
    ImportedChat,
    read_file,
    write_card,
    write_chat_jsonl,
    write_chat_markdown,
)
from greenroom.formats.lorebooks import write_sillytavern
from greenroom.formats.lorebooks.fields import FIELDS
from greenroom.prompt.authored import Preset
from greenroom.worldbook.book import Entry
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.stored import entry_json
from tests.formats.files import HEADER, encoded, png, said, text_chunk, v2, zipped
from tests.fuzz.effort import examples
from tests.worldbook.lore import play

WORLD = {"uid": 1, "key": ["door"], "content": "It seals.", "characterFilter": {"names": ["Lia"]}}
EMBEDDED = {"keys": ["/do+r/i"], "content": "@@depth 1\nOak.", "extensions": {"depth": 2}}
CARDS = [
    v2(
        alternate_greetings=["Hi."],
        tags=["a"],
        assets=[{"type": "icon", "name": "main", "uri": "embeded://a.png"}],
        extensions={"world": "Tower", "depth_prompt": {"prompt": "Tall.", "depth": 2}},
        character_book={"name": "Tower", "scan_depth": 2, "entries": [EMBEDDED]},
    ),
    {"kind": "character", "name": "Lia", "greeting": "Hi.", "persona": {"attributes": {"a": []}}},
]
BOOKS = [
    {"entries": {"1": WORLD}},
    {"spec": "lorebook_v3", "data": {"entries": [EMBEDDED]}},
    {"type": "risu", "data": [{"key": "a, door", "content": "Oak.", "insertorder": 1}]},
    {"kind": "memory", "entries": [{"keywords": ["do*"], "entry": "Oak.", "weight": 1}]},
    {
        "lorebookVersion": 5,
        "categories": [{"id": "c", "enabled": False}],
        "entries": [{"keys": ["a & door"], "text": "Oak.", "contextConfig": {"budgetPriority": 4}}],
    },
]
PRESET = {
    "temperature": 1,
    "openai_max_tokens": 300,
    "prompts": [{"identifier": "main", "content": "Write.", "role": "system"}],
    "prompt_order": [{"character_id": 1, "order": [{"identifier": "main", "enabled": True}]}],
}
CHAT = [
    HEADER | {"chat_metadata": {"note_prompt": "Rain.", "variables": {"hp": 3}}},
    said("B", swipes=["A", "B"], swipe_id=1, swipe_info=[{"send_date": 1}, {"extra": {}}]),
    said("Hi", "Sam", send_date="2024-06-05@14h56m50s", extra={"reasoning": "", "type": "x"}),
]

NAMES = sorted({name.rpartition(".")[2] for f in FIELDS for name in (f.world, f.card, *f.others)})
NAMES += ["name", "data", "entries", "extensions", "id", "uid", "mes", "is_system", "spec", "tags"]
TEXTS = st.sampled_from(
    [
        *("", " ", "\0", "\ud83d", "False", "1e999", "-1", "²", "9" * 30, "../x", "data:,A", "\r"),
        *("{{roll:9999d6}}", "{{", "/(/", "/(a+)+$/", "@@depth x", "<think>", "<%", "01/02/2024"),
    ]
) | st.text(max_size=8)
NUMBERS = st.sampled_from([0, 1, -1, 0.5, 2**31, 2**70, 1e308, -1e308])
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=3,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


@st.composite
def damaged(draw, *sound):
    document = copy.deepcopy(draw(st.sampled_from(sound)))
    for _ in range(draw(st.integers(1, 3))):
        parts = list(containers(document))
        part = parts[draw(st.integers(0, len(parts) - 1))]
        if isinstance(part, dict):
            names = st.sampled_from(NAMES)
            part[draw(st.sampled_from(list(part)) | names if part else names)] = draw(VALUES)
        else:
            place = draw(st.integers(0, len(part)))
            part[place : place + 1] = [draw(VALUES)]
    return document


def lore(book):
    return [entry.model_dump(exclude={"extra"}) for entry in book.entries] if book else []


def check(data):
    try:
        found = read_file(data, "file")
    except InvalidInput as refusal:
        assert '"file"' in str(refusal).encode().decode()
        return
    json.dumps(found.warnings, ensure_ascii=False).encode()
    if isinstance(found, ImportedCard):
        check_card(found)
    elif isinstance(found, ImportedBook):
        check_book(found.book)
    elif isinstance(found, ImportedChat):
        check_chat(found)
    else:
        Preset.model_validate(found, from_attributes=True)


def check_card(found):
    assert Card.model_validate_json(found.card.model_dump_json()) == found.card
    again = read_file(write_card(found.card, book=found.book, container="json"), "again")
    assert again.card.model_dump(exclude={"extra"}) == found.card.model_dump(exclude={"extra"})
    assert lore(again.book) == lore(found.book)
    if found.book:
        check_book(found.book)


def check_book(book):
    assert [Entry.model_validate_json(entry_json(e)) for e in book.entries] == list(book.entries)
    assert lore(read_file(encoded(write_sillytavern(book)), "again").book) == lore(book)
    play({"book": BookIndex(book)}, "A door.", "a" * 40)


def check_chat(found):
    def story(log):
        return [([(m.role, m.text) for m in s.options], s.kept) for s in log.messages]

    names = {"character_name": found.character_name, "user_name": found.user_name}
    lines = write_chat_jsonl(found.messages, **names, variables=found.variables, extra=found.extra)
    assert story(read_file(b"".join(lines), "again")) == story(found)
    assert b"<" not in b"".join(write_chat_markdown(found.messages, title=found.title))


@examples(150)
@given(damaged(*CARDS), st.sampled_from(["json", "png", "charx"]))
def test_cards(document, container):
    if container == "png":
        check(png(text_chunk(b"chara", document)))
    elif container == "charx":
        check(zipped({"card.json": encoded(document), "a.png": b"no picture"}))
    else:
        check(encoded(document))


@examples(250)
@given(damaged(*BOOKS))
def test_lorebooks(document):
    check(encoded(document))


@examples(200)
@given(damaged(CHAT))
def test_chat_logs(rows):
    check(b"\n".join(map(encoded, rows)))


@examples(60)
@given(damaged(PRESET))
def test_presets(document):
    check(encoded(document))


@examples(150)
@given(
    st.sampled_from([png(text_chunk(b"ccv3", CARDS[0])), zipped({"card.json": encoded(v2())})]),
    st.lists(st.tuples(st.integers(0, 1_000), st.integers(0, 4), st.binary(max_size=4))),
)
def test_spliced_bytes(data, splices):
    for place, length, new in splices:
        data = data[: place % len(data)] + new + data[place % len(data) + length :] or b"P"
    check(data)
