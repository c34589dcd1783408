"""Source files: from the cache, the mirror or their hosts, and checked before they are kept."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import pooch
import tenacity

from hgss_tune.data import cache
from hgss_tune.data.checks import Check
from hgss_tune.errors import InputError, RunError, say

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class SourceFile:
    path: str
    """Its place in a mirror and in the cache's `downloads` folder."""
    urls: tuple[str, ...]
    """Tried in turn, after the mirror."""
    check: Check

    @property
    def cached(self) -> Path:
        return cache.cache_dir() / "downloads" / self.path


def fetch(files: Sequence[SourceFile]) -> list[Path]:
    """The checked files. If one cannot be had, the RunError says what to put where."""
    paths = []
    for index, file in enumerate(files):
        failures: list[str] = []
        with cache.locked(file.cached):
            path = _first_good_copy(file, failures)
        if path is None:
            raise RunError(_advice(file, failures, files[index + 1 :]))
        paths.append(path)
    return paths


def _first_good_copy(file: SourceFile, failures: list[str]) -> Path | None:
    sources: list[Path | str] = [file.cached] if file.cached.exists() else []
    for source in [*sources, *_mirrored(file), *file.urls]:
        try:
            if isinstance(source, Path):
                _check(file, source)
                return source
            _download(file, source)
            return file.cached
        except (InputError, OSError) as error:
            failures.append(f"{source}: {_reason(error)}")
    return None


def _mirrored(file: SourceFile) -> list[Path | str]:
    mirror = os.environ.get("HGSS_DATA_MIRROR")
    if not mirror:
        return []
    address = urlsplit(mirror)
    if address.scheme in ("http", "https"):
        return [f"{mirror.rstrip('/')}/{quote(file.path)}"]
    folder = url2pathname(address.path) if address.scheme == "file" else mirror
    return [Path(folder).expanduser() / file.path]


def _download(file: SourceFile, url: str) -> None:
    say(f"Downloading {url}")
    # The lock is held, so one name will do, and a killed job's draft gets overwritten.
    draft = file.cached.with_name(f".part.{file.cached.name}")
    try:
        _transfer(url, draft)
        _check(file, draft)
        draft.replace(file.cached)
    finally:
        draft.unlink(missing_ok=True)


def _may_pass(error: BaseException) -> bool:
    status = _http_status(error)
    return isinstance(error, OSError) and (not status or status == 429 or status >= 500)


def _report_retry(state: tenacity.RetryCallState) -> None:
    if state.outcome and (error := state.outcome.exception()):
        say(f"Trying again: {_reason(error)}")


# Around the whole transfer: urllib3's own retries do not cover a body that is cut off.
@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_attempt(3),
    wait=tenacity.wait_exponential(0.5, exp_base=4),
    before_sleep=_report_retry,
    reraise=True,
)
def _transfer(url: str, target: Path) -> None:
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=2**18, timeout=_TIMEOUT_SECONDS
    )
    downloader(url, target, None)


def _check(file: SourceFile, path: Path) -> None:
    with path.open("rb") as content:
        start = content.read(256).lstrip().lower()
    if not start or start.startswith((b"<!doctype", b"<html")):
        raise InputError("it is an HTML page, not the data" if start else "it is empty")
    file.check(path)


def _http_status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _reason(error: BaseException) -> str:
    """The first cause: the libraries wrap it in several long messages."""
    if status := _http_status(error):
        return f"HTTP {status}"
    cause = error
    while isinstance(error, OSError) and (earlier := cause.__cause__ or cause.__context__):
        cause = earlier
    return getattr(cause, "strerror", None) or str(cause)


def _advice(file: SourceFile, failures: list[str], later: Sequence[SourceFile]) -> str:
    lines = [f"Could not get {file.cached.name}. Tried:", *(f"  {line}" for line in failures)]
    lines += [f"Get a copy of {file.cached.name} and put it at", f"  {file.cached}"]
    if missing := [other for other in later if not other.cached.exists()]:
        lines.append("If these cannot be fetched either, they are needed too:")
        lines += [f"  {other.cached}" for other in missing]
    return "\n".join(lines)
