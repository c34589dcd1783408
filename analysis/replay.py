"""One configuration, trained and scored without Ray, and the TOML file that holds it."""

import statistics
from pathlib import Path
from typing import Any, Literal

import tomli_w
import torch
from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.data.holdout import Holdout
from hgss_tune.data.library import dataset_name, open_dataset, reopen_dataset
from hgss_tune.errors import InputError, RunError, unknown
from hgss_tune.graph import Graph
from hgss_tune.search.plan import check_pair
from hgss_tune.search.request import MOST_SEED, pairs_of
from hgss_tune.spaces import builtin, overrides, plugins
from hgss_tune.spaces.overrides import Override
from hgss_tune.spaces.scopes import AUTO
from hgss_tune.toml_files import read_toml, validated
from hgss_tune.training.config import RunConfig
from hgss_tune.training.loop import Diverged, Training
from hgss_tune.training.task import Task

# Smaller graphs train on one thread, as a search's workers do, so that a replay is exact.
_MOST_NODES_ON_ONE_THREAD = 100_000


class Replay(BaseModel):
    """A stored format: `best/*.toml`, and what `train --config` reads."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dataset: str = "demo"
    fingerprint: str | None = None
    shift: str = "none"
    metric: str | None = None
    method: str = "erm"
    backbone: str | None = None
    epochs: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, le=2 * MOST_SEED)
    split: int = 0
    plugins: tuple[str, ...] = ()
    """Relative to the file."""
    settings: dict[str, Any] = {}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


def shipped_configurations() -> dict[str, Path]:
    """The choices behind docs/results.md."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("chosen").glob("*.toml"))}


def make_replay(config: Path | None, flags: dict[str, Any]) -> Replay:
    """Flags, where they are not None, over the file or the shipped configuration of that name."""
    if config and config.suffix.lower() != ".toml" and not config.is_file():
        if str(config) not in shipped_configurations():
            summary = "a .toml file, or a name from `hgss-tune list chosen`"
            raise unknown("configuration", str(config), shipped_configurations(), summary)
        config = shipped_configurations()[str(config)]
    saved = validated(Replay, read_toml(config), config) if config else Replay()
    if config:
        plugins.load_files(config.parent / name for name in saved.plugins)
    given = {key: value for key, value in flags.items() if value is not None}
    if "dataset" in given:  # the file's graph and metric no longer apply
        given = {"fingerprint": None, "metric": None} | given
    return validated(Replay, saved.model_dump() | given, "The flags")


def train_once(
    replay: Replay, user_overrides: list[Override], device: Literal["auto", "cpu", "cuda"]
) -> dict[str, Any]:
    """What `train --json` prints."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and there is none. Accepted: auto, cpu.")
    name = replay.dataset if replay.fingerprint else dataset_name(replay.dataset)
    config = _config(replay, builtin.presets_for(name), user_overrides)
    fingerprint = replay.fingerprint
    dataset = reopen_dataset(name, fingerprint) if fingerprint else open_dataset(replay.dataset)
    check_pair(config.backbone_name, config.method_name, dataset)
    supervision = dataset.supervision(replay.split, replay.shift, replay.metric)

    if dataset.graph.num_nodes <= _MOST_NODES_ON_ONE_THREAD:
        torch.set_num_threads(1)
    chosen = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
    graph = Graph.from_arrays(dataset.graph, chosen, config.train.feature_norm)
    training = Training(Task(graph, supervision), config, replay.seed, predict=True)
    try:
        seconds = [epoch.seconds for epoch in training]
    except Diverged as error:
        raise RunError(f"Training diverged: {error}. Try a smaller optim.lr.") from None
    assert training.best and training.snapshot

    test = Holdout(dataset).scores(training.snapshot.logits, replay.split, supervision.metric)
    return {
        "dataset": name,
        "method": config.method_name,
        "backbone": config.backbone_name,
        "metric": supervision.metric,
        "val": training.best.curves["validation"],
        "test": test.get("full"),
        "test_high": test.get("high"),
        "test_low": test.get("low"),
        "best_epoch": training.best.number,
        "epochs": len(seconds),
        "seconds_per_epoch": statistics.median(seconds),
        "device": chosen,
        "settings": config.values(),
    }


def _config(replay: Replay, presets: builtin.Presets, user_overrides: list[Override]) -> RunConfig:
    [(backbone, method)] = pairs_of(replay.method, [replay.backbone or presets.backbone])
    if backbone == AUTO:
        raise InputError("Only a search can choose a backbone. Name one in place of auto.")
    values = builtin.default_values(backbone, method, presets)
    for written in (overrides.from_table(replay.settings, "--config"), user_overrides):
        overrides.refuse_unused(written, [(backbone, method)])
        values |= overrides.resolve_values(written, backbone, method)
    return RunConfig.resolve(backbone, method, values, replay.epochs or presets.epochs)
