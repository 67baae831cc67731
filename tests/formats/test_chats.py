import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from greenroom.formats import read_file, write_chat_jsonl, write_chat_markdown
from greenroom.transcript.messages import NewMessage, Swipes
from tests.formats.files import HEADER, jsonl, said

UTC_TIME = datetime(2023, 6, 19, 14, 20, tzinfo=UTC).timestamp()
LOCAL_TIME = datetime(2023, 6, 19, 14, 20).timestamp()


def chat(*rows, header=HEADER):
    return read_file(jsonl(header, *rows), "Night one.jsonl")


def only(row):
    (swipes,) = chat(row).messages
    return swipes.options[swipes.kept]


def exported(log):
    names = {"character_name": log.character_name, "user_name": log.user_name}
    rest = {"note": log.note, "note_depth": log.note_depth, "variables": log.variables}
    return b"".join(write_chat_jsonl(log.messages, extra=log.extra, **names, **rest))


def test_the_header_gives_the_note_the_variables_and_the_book():
    metadata = {"note_prompt": "Rain.", "note_depth": 0, "variables": {"hp": 3}, "world_info": "W"}
    log = chat(header=HEADER | {"chat_metadata": metadata})
    assert (log.title, log.note, log.note_depth, log.messages) == ("Night one", "Rain.", 0, ())
    assert (log.variables, log.linked_book) == ({"hp": "3"}, "W")


def test_names_come_from_the_messages_where_the_header_has_none():
    narration = said("Rain.", "System", extra={"type": "narrator"})
    rows = (narration, narration, said("Hi", "Sam"), said("Hello"))
    unused = {"user_name": "unused", "character_name": "unused"}
    for log in (chat(*rows, header=unused), read_file(jsonl(*rows), "a")):
        assert (log.character_name, log.user_name, log.warnings) == ("Lia", "Sam", ())
        roles = [swipes.options[0].role for swipes in log.messages]
        assert roles == ["assistant", "assistant", "user", "assistant"]


@pytest.mark.parametrize(
    ("fields", "texts", "kept"),
    [
        ({"swipes": ["a", "shown", "c"], "swipe_id": 1}, ["a", "shown", "c"], 1),
        ({"swipes": ["before the edit", "b"], "swipe_id": 0}, ["shown", "b"], 0),
        ({"swipes": ["a", "shown"]}, ["a", "shown"], 1),
        ({"swipes": ["a"], "swipe_id": 5}, ["a", "shown"], 1),
        ({"swipes": [], "swipe_id": 0}, ["shown"], 0),
        ({"mes": {"message": "shown"}, "swipes": [{"message": "shown"}]}, ["shown"], 0),
    ],
)
def test_the_kept_swipe_is_what_the_player_saw(fields, texts, kept):
    (swipes,) = chat(said("shown", **fields)).messages
    assert ([option.text for option in swipes.options], swipes.kept) == (texts, kept)


def test_hidden_messages_stay_hidden_and_narration_does_not():
    assert only(said("Secret", is_system=True)).hidden
    assert not only(said("Rain.", "System", is_system="false", extra={"type": "narrator"})).hidden


@pytest.mark.parametrize(
    "row",
    [
        said("Yes.", extra={"reasoning": "Hmm."}),
        said("<think>Hmm.</think>\n\nYes."),
        said("Hmm.</think>Yes."),
    ],
)
def test_reasoning_is_kept_out_of_the_text(row):
    assert (only(row).text, only(row).reasoning) == ("Yes.", "Hmm.")


def test_the_players_text_is_never_changed():
    text = " <think>mine</think> {{char}}\u2028 "
    assert only(said(text, "Sam")).text == text


@pytest.mark.parametrize(
    ("date", "moment"),
    [
        (1687184400000, UTC_TIME),
        ("1687184400", UTC_TIME),
        ("2023-06-19T14:20:00.000Z", UTC_TIME),
        ("2023-06-19T16:20:00+02:00", UTC_TIME),
        ("2023-6-19 @14h 20m 00s 500ms", UTC_TIME + 0.5),
        ("2023-06-19@14h20m00s", UTC_TIME),
        ("Mon, 19 Jun 2023 14:20:00 GMT", UTC_TIME),
        ("June 19, 2023 2:20pm", LOCAL_TIME),
        ("6/19/2023, 2:20:00 PM", LOCAL_TIME),
        ("19.06.2023 14:20", LOCAL_TIME),
    ],
)
def test_dates_are_read_in_every_spelling(date, moment):
    assert only(said("Hi", send_date=date)).created == moment


def test_an_ambiguous_date_is_not_guessed_and_not_lost():
    log = chat(said("Hi", send_date="01/02/2024"))
    assert log.messages[0].options[0].created is None
    assert "01/02/2024" in log.warnings[0]
    assert b'"send_date":"01/02/2024"' in exported(log)


def test_a_group_log_keeps_its_speakers_and_warns():
    log = chat(said("Hello"), said("Halt!", "Bram"))
    assert [swipes.options[0].name for swipes in log.messages] == ["Lia", "Bram"]
    assert "plays as one character" in log.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends_make_no_difference(encoding, line_end):
    clean = jsonl(HEADER, said("你好"), said("Hi", "Sam"))
    saved = ("\n" + clean.decode()).replace("\n", line_end).encode(encoding)
    assert read_file(saved, "a") == read_file(clean, "a")


def test_a_chat_survives_the_round_trip_with_its_unknown_fields():
    infos = [{"send_date": 1687184400000, "extra": {"reasoning": "Hmm.", "model": "m1"}}, {"x": 1}]
    reply = said("b", swipes=["a", "b"], swipe_id=1, swipe_info=infos, extra={"model": "m2"}, y=2)
    header = HEADER | {"create_date": "then", "chat_metadata": {"variables": {"hp": 3}, "z": 3}}
    log = chat(said("Hi", "Sam", is_system=True), reply, header=header)

    assert read_file(exported(log), "Night one") == log
    head, _, line = map(json.loads, exported(log).splitlines())
    assert (line["y"], line["extra"], line["swipe_info"][1]["x"]) == (2, {"model": "m2"}, 1)
    assert head["chat_metadata"]["variables"] == {"hp": 3}


def test_an_export_follows_edits_and_swipes_made_after_the_import():
    log = chat(said("OLD", swipes=["a", "OLD"], swipe_id=1, force_avatar="lia.png"))
    first, second = log.messages[0].options
    edited = Swipes((replace(first, status="stopped"), replace(second, text="New")), kept=0)
    written = exported(replace(log, messages=(edited,)))
    line = json.loads(written.splitlines()[1])
    assert (line["mes"], line["swipes"], line["force_avatar"]) == ("a", ["a", "New"], "lia.png")
    assert read_file(written, "a").messages[0].options[0].status == "stopped"


def test_markdown_holds_the_kept_text_and_no_live_markup():
    def reply(text, **fields):
        return NewMessage("assistant", "*Lia*", text, **fields)

    messages = [
        Swipes((reply("dropped"), reply("*Nods.* <img src=x> ![a](b)", reasoning="Hmm")), kept=1),
        Swipes((reply("secret", hidden=True),)),
        Swipes((reply("```\ncut"),)),
    ]
    assert b"".join(write_chat_markdown(messages, title="<Night>\none")).decode() == (
        "# &lt;Night> one\n\n## \\*Lia\\*\n\n*Nods.* &lt;img src=x> !\\[a](b)\n"
        "\n## \\*Lia\\*\n\n```\ncut\n```\n"
    )
