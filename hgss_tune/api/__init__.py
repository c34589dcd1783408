"""The public Python API. The names in `__all__` keep working in every later release; no others do.

`search` and `open_run` are the way to a run and its results (docs/python.md), `load_model` opens a
saved model (docs/models.md), and `import_graph` brings in a graph (docs/own-graph.md). The rest is
for plugins (docs/plugins.md). Workers import this module with each plugin, so the functions import
the search and the analysis themselves.
"""

from __future__ import annotations

import inspect
import math
import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hgss_tune import keywords
from hgss_tune.backbones.base import Backbone, Encoded
from hgss_tune.backbones.parts.heads import LinearHead
from hgss_tune.backbones.parts.layers import InputLinear, take
from hgss_tune.datasets import cache
from hgss_tune.errors import InputError, RunError, unknown
from hgss_tune.execution.hardware import Resources, assumed_hardware, local_hardware
from hgss_tune.importable import own_analysis
from hgss_tune.ingest import pyg
from hgss_tune.methods.base import Method, descend
from hgss_tune.plugins import registry
from hgss_tune.plugins.pyg import register_pyg
from hgss_tune.plugins.registry import register
from hgss_tune.settings import Fidelity, Settings
from hgss_tune.storage.graphs.imports import import_graph, imported_name

if TYPE_CHECKING:
    import pandas as pd

    from analysis.report.contents import Written
    from analysis.statistics.options import Options
    from hgss_tune.models.required_plugins import WithPlugins

__all__ = [
    "Backbone",
    "Encoded",
    "Fidelity",
    "InputError",
    "InputLinear",
    "LinearHead",
    "Method",
    "Model",
    "Results",
    "Run",
    "RunError",
    "Settings",
    "check_plugin",
    "descend",
    "import_graph",
    "load_model",
    "open_run",
    "register",
    "register_pyg",
    "search",
    "take",
]

_Path = str | os.PathLike[str]
_Names = str | Iterable[str]
_Data = Any
"""A PyG `Data`, or a PyG dataset of one graph."""


def search(
    dataset: _Path | Iterable[_Path] | _Data | None = None,
    *,
    method: _Names | None = None,
    backbone: _Names | None = None,
    shift: _Names | None = None,
    metric: str | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    space: _Path | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | _Names | None = None,
    protocol: Literal["shared", "nested"] | None = None,
    seeds: int | None = None,
    study: _Path | None = None,
    warm_start: _Path | Run | None = None,
    plugin: _Path | Iterable[_Path] | None = None,
    out: _Path | None = None,
    seed: int | None = None,
    time_budget: str | float | timedelta | None = None,
    widen: bool = False,
    dry_run: bool = False,
    summarize: bool = False,
    against: _Names | None = None,
    margin: float | None = None,
    ensemble: bool | None = None,
    data_dir: _Path | None = None,
    **resources: Any,
) -> Run:
    """Tune each method on each dataset. The same call again resumes.

    The keywords are the flags of `hgss-tune search`. The resources are `executor`, `cpus`, `gpus`,
    `gpus_per_trial`, `address`, `device` and `device_memory`. Trials run in this process unless
    one of the first five asks for Ray.
    """
    seconds = math.inf if time_budget is None else keywords.as_seconds(time_budget)
    deadline = time.monotonic() + seconds
    machines = _resources(search, resources)
    if not machines.address:  # refuses too many GPUs before any download
        (assumed_hardware if dry_run else local_hardware)(machines)
    lists = {"method": method, "backbone": backbone, "shift": shift}
    flags: dict[str, Any] = {name: keywords.as_names(name, given) for name, given in lists.items()}
    flags |= {"metric": metric, "protocol": protocol, "trials": trials, "epochs": epochs}
    flags |= {"seed": seed, "seeds": seeds}
    cache_folder, saved = keywords.as_path("data_dir", data_dir), keywords.as_path("study", study)
    with _one_call(cache_folder):
        from hgss_tune.api.overwriting import check_search
        from hgss_tune.tuning.dry_run import describe
        from hgss_tune.tuning.launch import Search
        from hgss_tune.tuning.request import Order, make_request, user_overrides

        named = imported_name(dataset, metric) if pyg.is_pyg(dataset) else dataset
        flags["dataset"] = keywords.as_names("dataset", named)
        order = Order(
            make_request(str(saved) if saved else None, flags),
            user_overrides(space, set),
            keywords.as_path("out", out),
            keywords.as_paths("plugin", plugin),
            keywords.as_path("warm_start", warm_start),
            widen=bool(widen),
            dry_run=bool(dry_run),
        )
        graphs = [name for name in order.request.dataset if name.lower().endswith(".npz")]
        ranges = None if isinstance(space, Mapping) else space
        read = keywords.as_paths("dataset", [*graphs, ranges, saved, order.warm_start])
        check_search(order.folder.path, order.plugins, read)
        for_summary = _summary_keywords(against, margin, ensemble)
        options = _options(for_summary)
        planned = Search(order)
        options.check(study.key for study in (*planned.asked.studies, *planned.stored().studies))
        if dry_run:
            print(*describe(planned, machines), sep="\n")
        else:
            planned.run(machines, deadline)
    run = Run(planned.folder.path, cache_folder, machines, for_summary)
    if summarize and not dry_run:
        run.summarize()
    return run


def open_run(path: _Path | None = None, *, data_dir: _Path | None = None) -> Run:
    """The run in that folder or, by default, the latest under `runs/`."""
    from hgss_tune.storage.runs.folder import RunFolder, latest_run

    given = keywords.as_path("path", path)
    folder = RunFolder(given) if given else latest_run()
    folder.read()
    return Run(folder.path, keywords.as_path("data_dir", data_dir), Resources.asked({}), {})


def load_model(
    path: _Path, *, plugin: _Path | Iterable[_Path] | None = None, data_dir: _Path | None = None
) -> Model:
    """Open a saved model. It runs no code but that of `plugin`."""
    from hgss_tune.models.required_plugins import WithPlugins

    cache_folder = keywords.as_path("data_dir", data_dir)
    with _one_call(cache_folder):
        registry.load_files(keywords.as_paths("plugin", plugin))
        return Model(WithPlugins.loaded(keywords.as_path("path", path) or Path()), cache_folder)


def check_plugin(name: str, *, plugin: _Path | Iterable[_Path] | None = None) -> None:
    """For your own tests: raises InputError unless it keeps the built-in components' contract."""
    from hgss_tune.plugins import contract

    with _one_call(None):
        registry.load_files(keywords.as_paths("plugin", plugin))
        contract.check(name)


class Run:
    """A run folder, from `search` or `open_run`. It can stand wherever its path can."""

    def __init__(
        self, path: Path, data_dir: Path | None, resources: Resources, for_summary: dict[str, Any]
    ) -> None:
        self.path = path
        # As they are now, since a notebook may change its working folder.
        self._absolute, self._data_dir = path.absolute(), data_dir and data_dir.absolute()
        self._resources, self._for_summary = resources, for_summary

    def __fspath__(self) -> str:
        return str(self.path if self.path.absolute() == self._absolute else self._absolute)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def trials(self) -> pd.DataFrame:
        """As `trials.csv`, and as the journal stands now."""
        from hgss_tune.storage.runs.folder import RunFolder
        from hgss_tune.storage.runs.journal import read_trials
        from hgss_tune.storage.runs.trial_sheet import trial_sheet

        folder = RunFolder(Path(self))
        return trial_sheet(read_trials(folder, folder.read().studies)).frame()

    def summarize(
        self,
        *others: _Path,
        seeds: int | None = None,
        out: _Path | None = None,
        against: _Names | None = None,
        margin: float | None = None,
        ensemble: bool | None = None,
        data_dir: _Path | None = None,
        **resources: Any,
    ) -> Results:
        """Choose each study's configuration, train it with several seeds, and write the report.

        `others` are more runs for the same report. The keywords are the flags of `summarize`.
        All but `seeds` and `out` default to those of the `search` that gave this run.
        """
        from hgss_tune.api.overwriting import check_report
        from hgss_tune.storage.runs.folder import RunFolder

        machines = _resources(Run.summarize, resources) if resources else self._resources
        folders = [RunFolder(path) for path in keywords.as_paths("others", [self, *others])]
        with _one_call(keywords.as_path("data_dir", data_dir) or self._data_dir), own_analysis():
            from analysis.report import figures, pipeline

            asked = {"seeds": seeds, "out": keywords.as_path("out", out)}
            options = _options(
                asked | self._for_summary | _summary_keywords(against, margin, ensemble)
            )
            runs = [folder.path for folder in folders]
            check_report(options.out or folders[0].report, runs, figures.KINDS)
            return Results(pipeline.summarize(folders, options, machines))

    def model(
        self,
        *,
        dataset: str | None = None,
        method: str | None = None,
        variant: str | None = None,
        shift: str | None = None,
        ensemble: bool = False,
        **resources: Any,
    ) -> Model:
        """The final runs of the best study on validation, among those that match, as one model.

        If the run has not been summarized, they are trained first, on the `resources` of `search`.
        """
        from hgss_tune.models.chosen import Wish
        from hgss_tune.models.required_plugins import WithPlugins
        from hgss_tune.storage.runs.folder import RunFolder

        machines = _resources(Run.model, resources) if resources else self._resources
        with _one_call(self._data_dir), own_analysis():
            from analysis.selection.export import model_of

            wish = Wish(dataset, method, variant, shift, ensemble)
            fitted = model_of(RunFolder(Path(self)), wish, machines)
            return Model(WithPlugins.trained(fitted), self._data_dir)


class Model:
    """A trained model, from `Run.model` or `load_model`."""

    def __init__(self, held: WithPlugins, data_dir: Path | None) -> None:
        self._held, self._data_dir = held, data_dir and data_dir.absolute()
        self.classes: list[str] = list(held.model.record.classes)

    def __repr__(self) -> str:
        record = self._held.model.record
        return f"<Model of {record.study}, validation {record.metric} {record.validation:.2f}>"

    def save(self, path: _Path) -> Path:
        """Write it as one folder, in place of any model that is there."""
        folder = keywords.as_path("path", path) or Path()
        self._held.save(folder)
        return folder

    def predict(
        self,
        data: _Path | _Data | None = None,
        *,
        nodes: _Path | None = None,
        edges: _Path | None = None,
        id: str | None = None,
        features: _Path | None = None,
        source: str | None = None,
        target: str | None = None,
        sep: str | None = None,
        decimal: str | None = None,
    ) -> pd.DataFrame:
        """Each node's `id`, `class`, and a `p_` column for each class.

        The graph is a `Data`, a dataset's name, or the tables `nodes` and `edges`. By default it
        is the one that the model was trained on, from the cache.
        """
        from hgss_tune.ingest.columns import Headings
        from hgss_tune.ingest.tables.table import Dialect
        from hgss_tune.models.inputs import Tables, new_graph
        from hgss_tune.models.predictions import prediction_table
        from hgss_tune.toml_files import validated

        files = {"nodes": nodes, "edges": edges, "features": features}
        paths = {flag: keywords.as_path(flag, path) for flag, path in files.items()}
        headings = validated(Headings, {"id": id, "source": source, "target": target}, "predict")
        tables = Tables(**paths, headings=headings, dialect=Dialect(sep, decimal))
        model = self._held.model
        with _one_call(self._data_dir), self._held.installed():
            new = new_graph(data, tables, model.record)
            with registry.blamed(model.components, f"The model cannot score {new.name}"):
                return prediction_table(new.ids, self.classes, model.probabilities(new))


class Results:
    """What `Run.summarize` wrote. It prints as text, and shows as tables in a notebook."""

    def __init__(self, written: Written) -> None:
        self._written = written
        self.path: Path = written.path
        """The report's folder."""
        self.scores: pd.DataFrame = written.sheets["results"].frame()
        """As `results.csv`."""
        self.comparisons: pd.DataFrame = written.sheets["comparisons"].frame()
        """As `comparisons.csv`."""
        self.controls: pd.DataFrame = written.sheets["controls"].frame()
        """As `controls.csv`."""
        self.pooled: pd.DataFrame = written.sheets["pooled"].frame()
        """As `pooled.csv`."""

    def show(self) -> None:
        """Print it, with bold text where the output is a terminal."""
        import typer

        typer.echo(self._written.terminal)

    def __repr__(self) -> str:
        from rich.text import Text

        return Text.from_ansi(self._written.terminal).plain

    def _repr_html_(self) -> str:
        return self._written.notebook


def _resources(function: Any, given: Mapping[str, Any]) -> Resources:
    own = inspect.getfullargspec(function).kwonlyargs
    for name in given.keys() - Resources.model_fields.keys():
        raise unknown("keyword", name, [*own, *Resources.model_fields])
    return Resources.asked(given)


def _summary_keywords(
    against: _Names | None, margin: float | None, ensemble: bool | None
) -> dict[str, Any]:
    given = {
        "against": keywords.as_names("against", against),
        "margin": margin,
        "ensemble": ensemble,
    }
    return {name: value for name, value in given.items() if value is not None}


def _options(given: Mapping[str, Any]) -> Options:
    with own_analysis():
        from analysis.statistics.options import Options
    return Options.asked(given)


@contextmanager
def _one_call(data_dir: Path | None) -> Iterator[None]:
    """Neither its plugins nor its cache outlast a call."""
    drawn = random.getstate()  # some libraries draw from it as they are imported
    try:
        with registry.scope(), cache.located_at(data_dir):
            yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("Finished work is saved. To resume, make the same call again.")
        raise
    finally:
        random.setstate(drawn)
