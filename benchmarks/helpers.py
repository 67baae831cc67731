"""Answers to helper calls that are valid and as long as a talkative model's, made without one."""

import json
import re
from typing import Any

_SENTENCE = re.compile(r"[A-Z][^.?!\n\"*]{25,}[.?!]|[\u4e00-\u9fff][^。？！\n“”]{8,}[。？！]")
_CHARACTERS_A_TOKEN = 2.8


def task_of(body: dict[str, Any]) -> str:
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    known = {"calls": "planner", "commitments": "director_update", "promised": "diary"}
    return next(
        (task for field, task in known.items() if field in schema.get("properties", {})), "prose"
    )


def helper_answer(body: dict[str, Any]) -> str:
    """It quotes its prompt, as the checks on a helper's evidence demand."""
    asked = next(message["content"] for message in body["messages"] if message["role"] == "user")
    sentences = list(dict.fromkeys(_SENTENCE.findall(asked)))[:-2] or ["They travel on."]
    match task_of(body):
        case "planner":
            call = {"tool": "manage_callbacks", "reason": sentences[-1], "focus": "What is owed."}
            return json.dumps({"calls": [call], "then": "update"})
        case "director_update":
            facts = [{"quote": said, "text": said, "known_by": ["Ilse"]} for said in sentences[-3:]]
            return json.dumps({"facts": facts, "direction": "Let the warm parcel come up again."})
        case "diary":
            fields = enumerate(("promised", "revealed", "changed"))
            return json.dumps({name: " ".join(sentences[3 * n : 3 * n + 3]) for n, name in fields})
    room = min(body["max_tokens"] * _CHARACTERS_A_TOKEN, len(asked) / 2)
    lines: list[str] = []
    for sentence in sentences:
        if (room := room - len(sentence) - 4) > 0:
            lines.append(f"{len(lines) + 1}. {sentence}")
    return "\n".join(lines)
