"""The plugins that a model needs. A saved model names them, and never runs them by itself."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hgss_tune.errors import InputError, say
from hgss_tune.models import folder
from hgss_tune.models.fitted import FittedModel
from hgss_tune.models.record import PluginNote
from hgss_tune.spaces import plugins, user_code
from hgss_tune.spaces.plugins import Plugin


@dataclass(frozen=True)
class WithPlugins:
    """It holds their code as it is now, whatever is registered later."""

    model: FittedModel
    needed: list[Plugin]
    sources: dict[str, bytes]

    @classmethod
    def of(cls, model: FittedModel) -> Self:
        needed = plugins.behind(model.components)
        return cls(
            model, needed, {own.file: plugins.SOURCES[own.file] for own in needed if own.file}
        )

    @classmethod
    def loaded(cls, path: Path) -> Self:
        model = folder.load(path)
        for name, note in model.record.plugins.items():
            found = plugins.behind({name})
            if not found:
                raise InputError(
                    f"The model {path} needs the plugin {name!r}. {_remedy(path, note)}"
                )
            if all(user_code.differs(own.digest, note.digest) for own in found):
                say(f"Warning: the code of {name!r} is not the code that trained this model.")
        return cls.of(model)

    def save(self, path: Path) -> None:
        notes = {own.name: PluginNote(file=own.file, digest=own.digest) for own in self.needed}
        record = self.model.record.model_copy(update={"plugins": notes})
        folder.save(replace(self.model, record=record), path, self.sources)
        for name in notes:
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
