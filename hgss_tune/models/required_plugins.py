"""The plugins that a model needs. A saved model names them, and never runs them by itself."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hgss_tune.errors import InputError, say
from hgss_tune.models import folder
from hgss_tune.models.fitted import FittedModel
from hgss_tune.models.record import PluginNote
from hgss_tune.plugins import registry, user_code
from hgss_tune.plugins.registry import Plugin


@dataclass(frozen=True)
class WithPlugins:
    """It holds their code, whatever is registered under their names later."""

    model: FittedModel
    needed: list[Plugin]
    sources: dict[str, bytes]

    @classmethod
    def trained(cls, model: FittedModel) -> Self:
        needed = registry.behind(model.components)
        notes = {own.name: PluginNote(file=own.file, digest=own.digest) for own in needed}
        record = model.record.model_copy(update={"plugins": notes})
        sources = {own.file: registry.SOURCES[own.file] for own in needed if own.file}
        return cls(replace(model, record=record), needed, sources)

    @classmethod
    def loaded(cls, path: Path) -> Self:
        model, sources = folder.load(path), {}
        for name, note in model.record.plugins.items():
            if not registry.behind({name}):
                remedy = _remedy(path, note)
                raise InputError(f"The model {path} needs the plugin {name!r}. {remedy}")
            if note.file and (copy := path / folder.PLUGINS / note.file).is_file():
                sources[note.file] = copy.read_bytes()
        return cls(model, registry.behind(model.components), sources)

    @contextmanager
    def installed(self) -> Iterator[None]:
        """A cell that ran again unchanged gives a new class, and the old one may no longer work."""
        chosen = []
        for held in self.needed:
            note = self.model.record.plugins.get(held.name)
            offered = registry.REGISTERED.get(held.key, held), held
            same = [
                own for own in offered if note and not user_code.differs(own.digest, note.digest)
            ]
            if not same:
                say(f"Warning: the code of {held.name!r} is not the code that trained this model.")
            chosen.append((same or offered)[0])
        with registry.scope(chosen):
            yield

    def save(self, path: Path) -> None:
        folder.save(self.model, path, self.sources)
        for name in self.model.record.plugins:
            say(f"Loading this model will need the plugin {name!r}.")


def _remedy(path: Path, note: PluginNote) -> str:
    if note.file is None:
        return (
            "A script or a notebook registered it. Run that code first, or put it in a file and "
            "pass --plugin FILE (plugin= in Python)."
        )
    copy = shlex.quote(str(path / folder.PLUGINS / note.file))
    return (
        "Loading runs no code unless you ask. Read the model's copy and, if you trust it, pass "
        f"--plugin {copy} (plugin= in Python)."
    )
