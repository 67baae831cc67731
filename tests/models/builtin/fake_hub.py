"""The two routes of the Hugging Face hub that a download uses, on a real socket."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.fetches = []
        """The file's name and the first byte asked for."""
        self.calls = 0
        self.status = None
        self.honours_ranges = True
        self.corrupts = False
        self.claimed_size = None
        self.cut_after = None
        """Hangs up on any answer after this many bytes, once `release` is set."""
        self.release = threading.Event()
        self.release.set()

    def publish(self, repo, folder):
        self.repos[repo] = {path.name: path.read_bytes() for path in folder.iterdir()}

    def fetches_of(self, name):
        return [start for fetched, start in self.fetches if fetched == name]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.calls += 1
        parts = self.path.split("?")[0].removeprefix("/api/models").split("/", 5)
        files = hub.repos.get("/".join(parts[1:3]))
        if hub.status or files is None:
            self._send(hub.status or 403, b"")
        elif parts[3] == "tree":
            self._send(200, json.dumps([self._entry(*item) for item in files.items()]).encode())
        else:
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            hub.fetches.append((parts[5], start))
            start *= hub.honours_ranges
            data = files[parts[5]][start:]
            self._send(206 if start else 200, data[::-1] if hub.corrupts else data, hub.cut_after)

    def _entry(self, name, data):
        digest, size = hashlib.sha256(data).hexdigest(), self.server.claimed_size or len(data)
        entry = {"type": "file", "path": name, "size": size, "oid": digest[:40]}
        large = {"lfs": {"oid": digest, "size": size, "pointerSize": 134}}
        return entry if name.endswith(".json") else entry | large

    def _send(self, status, data, limit=None):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[:limit])
        if limit is not None and limit < len(data):
            self.server.release.wait()

    def log_message(self, *args):
        pass
