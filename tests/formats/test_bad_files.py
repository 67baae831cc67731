import struct
import zipfile
import zlib
from random import Random

import pytest

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats import MAX_FILE_BYTES, read_file
from tests.formats.files import (
    BOOK,
    HEADER,
    chunk,
    encoded,
    jsonl,
    picture,
    png,
    said,
    text_chunk,
    v2,
    zipped,
)  # fmt: skip

CARD_PNG = png(text_chunk(b"chara", v2()))
CARD = {"card.json": encoded(v2())}
CHAT = jsonl(HEADER, said("Hello"), said("Hi", "Sam"))
HUGE_HEADER = chunk(b"IHDR", struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0))

INVALID = {
    "empty": (b" \n", "empty"),
    "prose": (b"Once upon a time", "not JSON"),
    "fenced": (b"```json\n%b\n```" % encoded(v2()), "code fence"),
    "another encoding": ('{"name": "Zoë"}'.encode("cp1252"), "Save it as UTF-8"),
    "cut PNG": (CARD_PNG[:-30], "cut short"),
    "damaged PNG": (CARD_PNG.replace(b"eyJ", b"eyK"), "damaged"),
    "PNG with no card": (picture(), "no character card"),
    "JPEG": (picture("JPEG"), "no character card"),
    "WebP": (picture("WEBP"), "no character card"),
    "broken JSON": (b'{\n"name": "Lia",\n"first_mes" "Hi"\n}', "line 3"),
    "not a number": (encoded(v2(weight=float("nan"))), "NaN"),
    "package.json": (encoded({"name": "app", "description": "An app", "version": "1"}), "no kind"),
    "a list of numbers": (b"[1, 2]", "no kind"),
    "card with no data": (encoded({"spec": "chara_card_v2"}), 'no "data"'),
    "wrong text": (encoded(v2(description={"a": 1})), '"description" is .* must be text'),
    "wrong list": (encoded(v2(alternate_greetings=[{}])), '"alternate_greetings"'),
    "wrong book": (encoded(v2(character_book="lore")), '"character_book"'),
    "zip with no card": (zipped({"a.txt": b"a"}), 'no "card.json"'),
    "cut zip": (zipped(CARD)[:-30], "cut short"),
    "bzip2 zip": (zipped(CARD, zipfile.ZIP_BZIP2), "plain zip"),
    "parent path": (zipped(CARD | {"a/../../x": b""}), "out of the archive"),
    "Windows parent path": (zipped(CARD | {"..\\x": b""}), "out of the archive"),
    "absolute path": (zipped(CARD | {"/x": b""}), "out of the archive"),
    "drive path": (zipped(CARD | {"C:x": b""}), "out of the archive"),
    "chat with no start": (CHAT[9:], "line 1"),
    "chat with a cut header": (CHAT[:30] + CHAT[CHAT.index(b"\n") :], "line 1"),
    "chat with no end": (CHAT[:-9], "line 3"),
    "two chats": (CHAT + CHAT, "Line 4: A second chat"),
    "no message": (CHAT + b"[]", "Line 4: This is no message"),
    "wrong message": (jsonl(HEADER, said(["a"])), 'Line 2: "mes"'),
    "wrong flag": (jsonl(HEADER, said("a", is_user="maybe")), '"is_user"'),
}
TOO_LARGE = {
    "file": (lambda: bytes(MAX_FILE_BYTES + 1), "256 MB"),
    "zip bomb": (lambda: zipped(CARD | {"a": bytes(20_000_000)}), "zip bomb"),
    "text bomb": (
        lambda: png(chunk(b"zTXt", b"chara\0\0" + zlib.compress(bytes(101_000_000), 1))),
        "Unpacked",
    ),
    "pixel bomb": (lambda: CARD_PNG[:8] + HUGE_HEADER + CARD_PNG[33:], "pixels"),
    "endless nesting": (lambda: b"[" * 200_000, "nested"),
    "deep field": (
        lambda: b'{"name":"a","scenario":"","x":%b}' % (b"[" * 150 + b"]" * 150),
        "nested",
    ),
    "field": (lambda: encoded(v2(description="x" * 1_000_001)), "description"),
    "preset": (lambda: encoded({"main_prompt": "x" * 1_000_001}), "Its prompts"),
    "message": (lambda: jsonl(HEADER, said("x" * 200_001)), "Line 2"),
}


@pytest.mark.parametrize("case", INVALID)
def test_a_bad_file_is_refused_by_name_with_its_cause(case):
    data, cause = INVALID[case]
    with pytest.raises(InvalidFile, match=f'"my file.dat".*{cause}'):
        read_file(data, "my file.dat")


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_file_past_a_limit_is_refused_by_name_with_its_cause(case):
    build, cause = TOO_LARGE[case]
    with pytest.raises(TooLarge, match=f'"my file.dat".*{cause}'):
        read_file(build(), "my file.dat")


@pytest.mark.parametrize(
    "sound",
    [CARD_PNG, zipped(CARD), CHAT, encoded(v2(character_book=BOOK))],
    ids=["png", "charx", "chat", "json"],
)
def test_damage_anywhere_gives_a_result_or_a_refusal_and_nothing_else(sound):
    dice, refusals = Random(1), 0
    for place in range(len(sound)):
        flipped = sound[:place] + dice.randbytes(1) + sound[place + 1 :]
        for damaged in (sound[:place], flipped):
            try:
                read_file(damaged, "a")
            except InvalidFile, TooLarge:
                refusals += 1
    assert refusals > len(sound)
