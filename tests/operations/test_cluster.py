import pytest

from tests.operations.support import on_postgresql


@on_postgresql
async def test_killing_a_server_and_a_worker_loses_and_doubles_nothing(database_url, tmp_path):
    pytest.importorskip("procrastinate")
    from benchmarks.cluster import play

    found = await play(database_url, tmp_path, chats=12, turns=4)

    assert found["killed"] == ["server-a", "worker-a"] and found["requests_interrupted"]
    assert (found["acknowledged_messages"], found["lost"], found["doubled"]) == (96, 0, 0)
    assert (found["chats_behind"], found["chats_with_director_state"]) == (0, 12)
    assert found["helper_calls"]["server-a"] == found["helper_calls"]["server-b"] == 0
