"""A run's own copies of its plugins, which let it resume and be summarized anywhere."""

from collections.abc import Iterable

from hgss_tune.files import replacing
from hgss_tune.runs.folder import RunFolder
from hgss_tune.spaces import plugins


def load(folder: RunFolder, names: Iterable[str]) -> None:
    plugins.load_files(folder.plugins / name for name in names)


def store(folder: RunFolder, names: Iterable[str]) -> None:
    for name in names:
        with replacing(folder.plugins / name) as file:
            file.write(plugins.SOURCES[name])


def changed(folder: RunFolder, names: Iterable[str]) -> list[str]:
    """Those that are loaded with other code than the run has stored."""
    return [name for name in names if plugins.SOURCES[name] != (folder.plugins / name).read_bytes()]
