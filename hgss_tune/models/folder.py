"""A saved model: one folder of JSON, safetensors and LightGBM's text. Reading it runs no code.

    model.json                     classes, columns, each member's settings and share, checksums
    member0-….safetensors, .txt    each member's weights or trees
    preprocessing-….safetensors    scales, and any nodes, labels and edges that the model keeps
    nodes-….json                   the node ids, if it keeps them
    fit-report.html                what `fit` found
    plugins/                       a copy of each plugin file that it needs

A member is one of the trainings that the model averages. Loading refuses a folder that is damaged,
edited or of a newer format.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError

from hgss_tune.errors import InputError, say
from hgss_tune.estimators.base import Weights
from hgss_tune.files import write_bytes, write_text
from hgss_tune.models import contents
from hgss_tune.models.fitted import FittedModel
from hgss_tune.models.record import FORMAT_VERSION, ModelRecord
from hgss_tune.storage import migrations

RECORD, PLUGINS, PAGE = "model.json", "plugins", "fit-report.html"
_MEMBERS = "member[0-9]*-*.safetensors"
_ARRAYS, _IDS = "preprocessing.safetensors", "nodes.json"
_PARTS = [
    name.replace(".", f"-{8 * '[0-9a-f]'}.")
    for name in (_ARRAYS, _IDS, "member[0-9]*.safetensors", "member[0-9]*.txt")
]
NAMES = RECORD, PAGE, *_PARTS
"""As patterns."""


def holds_model(folder: Path) -> bool:
    """Whole or not."""
    return (folder / RECORD).is_file() or any(folder.glob(_MEMBERS))


def check_place(folder: Path) -> None:
    """Other programs write a model.json too, so that file alone proves nothing."""
    real = Path(os.path.realpath(folder))
    nearest = next(place for place in (real, *real.parents) if place.exists())
    if not nearest.is_dir() or (any(real.glob("*")) and not any(real.glob(_MEMBERS))):
        raise InputError(f"{nearest} exists, and is not a saved model. Name a new or empty folder.")


def check_same_graph(folder: Path, fingerprint: str) -> None:
    """`fit` saves as it goes, and its first, weak model must not take an unrelated one's place."""
    if (folder / RECORD).is_file() and _read_record(folder).home.fingerprint != fingerprint:
        raise InputError(
            f"{folder} holds a model of other data or labels, which fit does not replace. Name "
            "another folder with --out, or delete that one."
        )


def save(model: FittedModel, folder: Path, plugins: Mapping[str, bytes]) -> None:
    """Parts are named by content, so an earlier model stays whole until the record changes."""
    check_place(folder)
    earlier = _earlier_parts(folder)
    files = {}
    for part, content in _parts(model):
        files[part] = hashlib.sha256(content).hexdigest()
        path = _path(folder, part, files[part])
        if not (path.is_file() and _checksum(path) == files[part]):  # `fit` saves many times
            write_bytes(path, content)
    for name, source in plugins.items():
        write_bytes(folder / PLUGINS / name, source)
    record = model.record.model_copy(update={"files": files, "format_version": FORMAT_VERSION})
    stored = record.model_dump(mode="json")
    write_text(folder / RECORD, json.dumps(stored | {"digest": _digest(stored)}, indent=1) + "\n")
    for path in earlier - {_path(folder, *own) for own in files.items()}:
        path.unlink(missing_ok=True)
    if kept := contents.kept_data(model):
        say(f"The model holds a part of your data, which it needs to predict: {'; '.join(kept)}.")


def _earlier_parts(folder: Path) -> set[Path]:
    """Without a record, as after an interrupted save, a part is known by its name's checksum."""
    found = set()
    for path in (path for pattern in _PARTS for path in folder.glob(pattern) if path.is_file()):
        if path.stem.endswith(_checksum(path)[:8]):
            found.add(path)
    with suppress(InputError):
        record = _read_record(folder)
        found |= {_path(folder, *own) for own in record.files.items()}
        found |= {folder / PAGE} if record.findings else set()
    return found


def load(folder: Path) -> FittedModel:
    record = _read_record(folder)

    def checked(part: str) -> Path:
        if part not in record.files:
            raise _damaged(folder, f"{RECORD} does not list {part}")
        path = _path(folder, part, record.files[part])
        if not path.is_file():
            raise _damaged(folder, f"{path.name} is missing")
        if _checksum(path) != record.files[part]:
            raise _damaged(folder, f"{path.name} is cut short or changed")
        return path

    def text(part: str) -> str:
        return checked(part).read_bytes().decode() if part in record.files else ""

    def mapped(part: str) -> dict[str, np.ndarray]:
        """With weights for each node, the members together may not fit in memory."""
        return {k: v.numpy() for k, v in safetensors.torch.load_file(checked(part)).items()}

    try:
        weights = [
            Weights(mapped(f"member{place}.safetensors"), text(f"member{place}.txt"))
            for place in range(len(record.members))
        ]
        arrays = safetensors.numpy.load(checked(_ARRAYS).read_bytes())
    except SafetensorError as error:
        raise _damaged(folder, error) from None
    ids = json.loads(text(_IDS) or "[]")
    return contents.trimmed(FittedModel(record, weights, arrays, ids))  # format 1 kept more


def _parts(model: FittedModel) -> Iterator[tuple[str, bytes]]:
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.ascontiguousarray(own) for name, own in model.arrays.items()}
    yield _ARRAYS, safetensors.numpy.save(arrays)
    if model.node_ids:
        yield _IDS, json.dumps(model.node_ids).encode()
    for place, weights in enumerate(model.weights):
        yield f"member{place}.safetensors", safetensors.numpy.save(weights.arrays)
        if weights.text:
            yield f"member{place}.txt", weights.text.encode()


def _read_record(folder: Path) -> ModelRecord:
    if not holds_model(folder):
        hint = " Export its model first." if (folder / "run.json").exists() else ""
        raise InputError(f"{folder} is not a saved model: it has no {RECORD}.{hint}")
    try:
        content = json.loads((folder / RECORD).read_bytes())
        version = content["format_version"]
        if version <= FORMAT_VERSION:
            if content.pop("digest") != _digest(content):
                raise ValueError("it has been changed")
            for member in content["members"]:
                member["settings"] = migrations.configuration(member["method"], member["settings"])
            return ModelRecord.model_validate(content)
    except (OSError, ValueError, LookupError, TypeError) as error:
        reason = " ".join(str(error).splitlines()[:2])
        raise _damaged(folder, f"{RECORD} cannot be read ({reason})") from None
    raise InputError(
        f"The model {folder} has the newer format {version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade hgss-tune."
    )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(content: Mapping[str, object]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _path(folder: Path, part: str, digest: str) -> Path:
    plain = Path(part)
    return folder / f"{plain.stem}-{digest[:8]}{plain.suffix}"


def _damaged(folder: Path, reason: object) -> InputError:
    return InputError(f"The model {folder} is damaged: {reason}. Copy or export it again.")
