"""Fixtures for the tests of data, which reach no host but a server of their own."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from hgss_tune.datasets import transfer


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A test that reaches for a dataset's real host fails before any look-up."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"tried to reach {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and no mirror."""
    monkeypatch.setenv("HGSS_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("HGSS_DATA_MIRROR", raising=False)
    return tmp_path / "cache"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path).lstrip("/")
        self.server.requests.append(path)
        replies = self.server.replies.get(path, [404])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        time.sleep(self.server.delay)
        if isinstance(reply, int):
            return self.send_error(reply)
        body, promised = reply if isinstance(reply, tuple) else (reply, len(reply))
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        self.server.starts.append(start)
        if start >= promised > 0:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Accept-Ranges", "bytes" if self.server.resumes else "none")
        self.send_header("Content-Length", str(promised - start))
        self.end_headers()
        return self.wfile.write(body[start:])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """`replies[path]` lists answers in turn: a body, a status, or (body, promised length)."""
    monkeypatch.setattr(transfer._attempts.retry, "sleep", lambda seconds: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.replies, httpd.requests, httpd.delay = {}, [], 0
        httpd.resumes, httpd.starts = False, []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
