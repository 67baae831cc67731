import pytest

from greenroom import Settings
from greenroom.server.tokens import OwnerToken
from tests.serving import TOKEN


async def test_every_api_route_needs_the_token_and_health_does_not(http):
    paths = (await http.get("/openapi.json")).json()["paths"]
    routes = [(m, path) for path, methods in paths.items() for m in methods if "/api/" in path]
    assert len(routes) > 40
    for header in ("", "Bearer wrong", f"Basic {TOKEN}"):
        http.headers["Authorization"] = header
        assert {(await http.request(*route)).status_code for route in routes} == {401}
    assert (await http.get("/health")).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example:80"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
async def test_other_hosts_and_origins_are_refused_even_with_the_token(http, headers, status):
    assert (await http.get("/api/chats", headers=headers)).status_code == status


async def test_a_body_past_the_limit_is_refused_with_or_without_a_length(http, chat):
    async def chunks():
        for _ in range(9):
            yield b" " * 2**20

    for content in (b" " * 9 * 2**20, chunks()):
        response = await http.post(f"/api/chats/{chat.id}/turns", content=content)
        assert (response.status_code, "8 MB" in response.text) == (413, True)


def test_a_token_is_made_once_and_kept(tmp_path):
    first, again = (OwnerToken.of(Settings(home=tmp_path)) for _ in range(2))
    assert first.value == again.value == (tmp_path / "token").read_text()
    assert len(first.value) > 40 and first.value not in first.cookie_value
