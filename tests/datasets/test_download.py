import hashlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hgss_tune.datasets import transfer
from hgss_tune.datasets.download import SourceFile, fetch
from hgss_tune.datasets.file_checks import GitBlob, Sha256
from hgss_tune.errors import InputError, RunError

BODY = b"0123456789" * 1000
PATH = "owner/repo/some file.bin"
CHECK = Sha256(hashlib.sha256(BODY).hexdigest())

pytestmark = pytest.mark.usefixtures("cache", "server")


def source(server, *names):
    return SourceFile(PATH, tuple(f"{server.url}/{name}" for name in names), CHECK)


def kept(cache):
    return [path.name for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_file_is_downloaded_once(server, cache):
    server.replies["a"] = [BODY]
    for _ in range(2):
        assert fetch([source(server, "a")]) == [cache / "downloads" / PATH]
    assert (cache / "downloads" / PATH).read_bytes() == BODY
    assert server.requests == ["a"]


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        (404, "HTTP 404", 1),
        (429, "HTTP 429", 3),
        (503, "HTTP 503", 3),
        (b"\n<!DOCTYPE html><html>Quota exceeded</html>", "HTML page", 1),
        (b"", "empty", 1),
        ((BODY[:100], len(BODY)), "IncompleteRead", 3),
        (BODY[::-1], "wrong checksum", 1),
    ],
    ids=["404", "429", "503", "html", "empty", "cut-off", "checksum"],
)
def test_a_bad_answer_is_named_and_never_kept(server, cache, reply, cause, attempts):
    server.replies["a"] = [reply]
    with pytest.raises(RunError, match=cause) as raised:
        fetch([source(server, "a")])
    assert str(cache / "downloads" / PATH) in str(raised.value)
    assert len(server.requests) == attempts
    assert kept(cache) == []


def test_an_unreachable_host_gets_one_short_line():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a"
        with pytest.raises(RunError, match=f"\n  {url}: Connection refused\n"):
            fetch([SourceFile(PATH, (url,), CHECK)])


def test_a_terminal_gets_a_progress_bar(server, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    server.replies["a"] = [BODY]
    fetch([source(server, "a")])
    assert "100%" in capsys.readouterr().err


def test_passing_failures_are_retried(server, capsys, monkeypatch):
    pauses = []
    monkeypatch.setattr(transfer._attempts.retry, "sleep", pauses.append)
    server.replies["a"] = [500, (BODY[:100], len(BODY)), BODY]
    assert fetch([source(server, "a")])[0].read_bytes() == BODY
    assert pauses == [0.5, 2]
    assert "Trying again: HTTP 500" in capsys.readouterr().err


@pytest.fixture
def resuming(server, monkeypatch):
    monkeypatch.setattr(transfer, "_CHUNK_BYTES", 100)
    server.resumes = True
    return server


def test_a_download_goes_on_from_each_break(resuming, cache):
    resuming.replies["a"] = [*((BODY[:end], len(BODY)) for end in range(2000, 10000, 2000)), BODY]
    assert fetch([source(resuming, "a")])[0].read_bytes() == BODY
    assert resuming.starts == [0, 2000, 4000, 6000, 8000]
    assert kept(cache) == ["some file.bin"]


@pytest.mark.parametrize(
    ("first", "starts"),
    [(BODY[:3000], [3000]), (b"x" * 3000, [3000, 0]), (BODY * 2, [20000, 0])],
    ids=["same", "changed", "longer"],
)
def test_a_later_command_goes_on_unless_the_file_has_changed(resuming, first, starts):
    resuming.replies["a"] = [(first, 30000), 404]
    with pytest.raises(RunError, match="404"):
        fetch([source(resuming, "a")])
    resuming.replies["a"], resuming.starts = [BODY], []
    assert fetch([source(resuming, "a")])[0].read_bytes() == BODY
    assert resuming.starts == starts


def test_the_mirror_and_then_each_host_is_tried(server, monkeypatch):
    monkeypatch.setenv("HGSS_DATA_MIRROR", f"{server.url}/mirror/")
    server.replies = {"a": [b"<html>gone</html>"], "b": [BODY]}
    assert fetch([source(server, "a", "b", "c")])[0].read_bytes() == BODY
    assert server.requests == [f"mirror/{PATH}", "a", "b"]


@pytest.mark.parametrize("as_url", [False, True])
def test_a_mirror_folder_is_read_in_place_and_checked(server, tmp_path, monkeypatch, as_url):
    folder = tmp_path / "my mirror"
    monkeypatch.setenv("HGSS_DATA_MIRROR", folder.as_uri() if as_url else str(folder))
    (folder / PATH).parent.mkdir(parents=True)
    (folder / PATH).write_bytes(BODY)
    assert fetch([source(server, "a")]) == [folder / PATH]
    assert server.requests == []
    (folder / PATH).write_bytes(BODY[:-1])
    with pytest.raises(RunError, match="wrong checksum"):
        fetch([source(server, "a")])


def test_a_damaged_copy_in_the_cache_is_replaced(server):
    file = source(server, "a")
    file.cached.parent.mkdir(parents=True)
    file.cached.write_bytes(BODY[:5])
    server.replies["a"] = [BODY]
    assert fetch([file])[0].read_bytes() == BODY


def test_parallel_jobs_share_one_download(server):
    server.replies["a"], server.delay = [BODY], 0.3
    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(fetch, [[source(server, "a")]] * 3))
    assert [path.read_bytes() for (path,) in paths] == [BODY] * 3
    assert server.requests == ["a"]


def test_blob_ids_are_those_of_git(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(BODY)
    blob = subprocess.check_output(["git", "hash-object", path], cwd=tmp_path, text=True).strip()
    GitBlob(blob)(path)
    path.write_bytes(BODY + b"\n")
    with pytest.raises(InputError, match="git blob id"):
        GitBlob(blob)(path)
