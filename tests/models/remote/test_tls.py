"""Streams over TLS, on both event loops."""

import json
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
import trustme

from greenroom.errors import ModelUnreachable, SetupError, StreamBroken
from greenroom.models.model import Recovery
from greenroom.models.response import Delta
from tests.models.calls import answer_of, ask, ignore, model_at

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
KNOWN = {"provider": "generic", "name": "any", "context_tokens": 8192}
LEAD = 12


@pytest.fixture(params=["asyncio", "uvloop"])
def run(request):
    return pytest.importorskip(request.param).run


@pytest.fixture
def certified(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return context


def chunk(text=None, finish=None):
    event = {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}
    data = f"data: {json.dumps(event)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


@contextmanager
def serving(context, answer):
    """Answers one request, and hangs up at once."""

    def serve():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = b""
            while not request.endswith(b"}") and (data := peer.recv(65536)):
                request += data
            answer(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread.join()


@pytest.mark.parametrize("count", [60, 12_000])
@pytest.mark.parametrize("notifies", [True, False])
@pytest.mark.parametrize("complete", [True, False])
def test_nothing_is_lost_when_the_server_hangs_up(run, certified, complete, notifies, count):
    words, pieces, paced = [f"{number} " for number in range(count)], [], threading.Event()

    def answer(peer):
        peer.sendall(HEAD + b"".join(map(chunk, words[:LEAD])))
        paced.wait(30)
        ending = chunk(finish="stop") + b"0\r\n\r\n" if complete else b""
        peer.sendall(b"".join(map(chunk, words[LEAD:])) + ending)
        if notifies:
            peer.setblocking(False)  # It does not wait for the client's own notice.
            peer.unwrap()

    async def listen(url):
        async with model_at(url, Recovery(retries=0), **KNOWN) as model:
            async for event in model.stream(ask(), ignore):
                pieces.extend([event.text] if isinstance(event, Delta) else [])
                if words[LEAD - 1].strip() in event.text:
                    paced.set()

    with serving(certified, answer) as url:
        if complete:
            run(listen(url))
        else:
            with pytest.raises(StreamBroken, match="dropped the connection"):
                run(listen(url))
    assert "".join(pieces).split() == "".join(words).split()
    assert len(pieces) < count / 2


async def test_a_certificate_that_nobody_vouches_for_is_refused(certified, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with serving(certified, lambda peer: None) as url:
        async with model_at(url, Recovery(retries=0), **KNOWN) as model:
            with pytest.raises(ModelUnreachable, match=r"(?i)certificate"):
                await model.complete(ask(), ignore)


@pytest.mark.parametrize("content", [None, "No certificate."])
async def test_a_bad_certificate_file_is_named_and_matters_only_to_tls(
    server, monkeypatch, tmp_path, content
):
    if content:
        (tmp_path / "trusted.pem").write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    server.expect("Done.")
    assert (await answer_of(server)).text == "Done."
    async with model_at(server.url.replace("http", "https")) as model:
        with pytest.raises(SetupError, match=r"SSL_CERT_FILE.*trusted\.pem"):
            await model.complete(ask(), ignore)
