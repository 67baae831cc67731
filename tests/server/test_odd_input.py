import json

import pytest

from tests.support import on_both_databases

JSON = {"Content-Type": "application/json"}


@on_both_databases
async def test_nul_and_half_characters_are_mended_wherever_they_are(http):
    odd = "a\0b\ud83d"
    card = {"name": odd, "extra": {odd: [odd]}}
    book = {"name": odd, "entries": [{"uid": 1, "content": odd, "extra": {odd: odd}}]}
    for plural, value in (("characters", card), ("worldbooks", book)):
        made = await http.post(f"/api/{plural}", content=json.dumps(value), headers=JSON)
        path = f"/api/{plural}/{made.json()['id']}"
        stored = (await http.get(path)).text
        assert stored.count("ab\ufffd") >= 4 and (await http.get(f"{path}/export")).is_success
    missing = await http.post("/api/chats", content=json.dumps({"character": odd}), headers=JSON)
    assert missing.status_code == 404


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b'{"name": "\xed\xa0\xbd"}', "UTF-8"), (b'{"extra": {"a": NaN}}', "NaN"), (b"{", "line 1")],
)
async def test_a_body_that_is_not_json_is_refused_with_its_cause(http, body, cause):
    problem = (await http.post("/api/characters", content=body, headers=JSON)).json()
    assert (problem["status"], problem["code"]) == (422, "invalid_input")
    assert cause in problem["detail"]
