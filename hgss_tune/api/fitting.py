"""From a graph to the best model that a time budget allows."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgss_tune.api.graphs import name_for
from hgss_tune.api.host import one_call
from hgss_tune.api.models import Model
from hgss_tune.errors import InputError, say, speaking
from hgss_tune.execution.machine import this_node
from hgss_tune.execution.resources import Resources
from hgss_tune.ingest.options import GraphOptions
from hgss_tune.keywords import as_name, taking
from hgss_tune.options import FitRequest
from hgss_tune.plugins.metrics import plugin_for, try_metric
from hgss_tune.storage.graphs.library import is_path, open_dataset
from hgss_tune.tasks.metrics import BUILT_IN, metric_named

if TYPE_CHECKING:
    from hgss_tune.datasets.dataset import Dataset
    from hgss_tune.models.fit.launch import Fit
    from hgss_tune.models.fitted import FittedModel

_SECONDS_WORTH_RAY = 600


@taking(*FitRequest.keywords(), *Resources.keywords(), *GraphOptions.keywords())
def fit(dataset: Any = None, **keywords: Any) -> Model:
    """Find the best model for a graph within `time_budget`. The same call again goes on.

    The graph is a dataset's name, or whatever `import_graph` takes, with the same keywords. An
    interrupt ends it early, with the best model so far.
    """
    model, interrupt = fitted(dataset, keywords, time.monotonic())
    if interrupt and not isinstance(interrupt, KeyboardInterrupt):
        raise interrupt
    if interrupt:
        say("Warning: fit was interrupted. This is the best model so far.")
    return model


def fitted(
    data: Any,
    keywords: Mapping[str, Any],
    start: float,
    spare: float = 0,
    prepared: Callable[[], None] = lambda: None,
) -> tuple[Model, BaseException | None]:
    """With what has stopped it early, if anything. It leaves `spare` seconds to its caller."""
    from hgss_tune.execution.processes import ProcessExecutor
    from hgss_tune.execution.workers import new_executor

    request = FitRequest.asked(keywords)
    resources = _resources(keywords, request.time_budget)
    options = GraphOptions.asked(keywords).model_copy(update={"draws_test": not request.refit})
    if data is None and not options.used():
        raise InputError("Give a graph: --nodes, --edges, --id and --label, or else --dataset.")
    own = [plugin_for(request.metric)] if callable(request.metric) else []
    with (
        one_call(request.data_dir, own, request.verbose),
        closing(new_executor(resources)) as executor,
    ):
        if isinstance(executor, ProcessExecutor):
            executor.warm_up()
        from hgss_tune.api.overwriting import check_fit
        from hgss_tune.models.fit.launch import Clock, Fit
        from hgss_tune.models.folder import check_same_graph
        from hgss_tune.models.required_plugins import WithPlugins
        from hgss_tune.storage.runs.fit_folder import FitFolder, FitRecord
        from hgss_tune.storage.runs.folder import RUNS
        from hgss_tune.storage.runs.record import file_name

        metric = own[0].name if own else request.metric and metric_named(request.metric).name
        given = [options.nodes, options.edges, options.features, options.ogb]
        given += [Path(data)] if isinstance(data, str | Path) and is_path(str(data)) else []
        check_fit(request.out, request.run, [path for path in given if isinstance(path, Path)])
        name = name_for(data, options, metric if metric in BUILT_IN else None)
        dataset = open_dataset(
            str(name) if isinstance(name, Path) else as_name("dataset", name), True
        )
        if request.out:
            check_same_graph(request.out, dataset.fingerprint)
        metric = metric or dataset.metric
        try_metric(dataset.supervision(0, metric=metric, tested=False))

        def handed(model: "FittedModel") -> Model:
            held = Model(WithPlugins.trained(model), request.data_dir)
            if request.out:
                with speaking(request.verbose and bool(model.record.findings)):
                    held.save(request.out)
            return held

        record = FitRecord(
            dataset=dataset.name,
            fingerprint=dataset.fingerprint,
            refit=request.refit,
            seed=request.seed,
        )
        folder = FitFolder(request.run or RUNS / file_name(record.folder_name))
        clock = Clock(start, start + request.time_budget - spare)
        work = Fit(dataset, metric, record, folder, clock, handed if request.out else None)
        interrupt = None
        with folder.locked("fit"):
            work.prepare(executor.hardware, resources)
            prepared()
            try:
                work.run(executor, request.trials or math.inf)
            except BaseException as stop:
                if isinstance(stop, Exception) or not work.contest.candidates:
                    raise
                interrupt = stop
            if not work.contest.candidates:
                raise work.too_short()
            return handed(_tested(work, dataset)), interrupt


def _resources(keywords: Mapping[str, Any], seconds: float) -> Resources:
    """Ray takes several seconds to start, and pays only for a cluster or for several GPUs."""
    if keywords.get("executor") is not None:
        return Resources.asked(keywords)
    if (asked := Resources.asked({**keywords, "executor": "ray"})).address:
        return asked
    here = this_node().gpus * asked.allows_gpus if seconds >= _SECONDS_WORTH_RAY else 0
    several = (here if asked.gpus is None else asked.gpus) > 1
    return asked if several else asked.model_copy(update={"executor": "processes"})


def _tested(work: "Fit", dataset: "Dataset") -> "FittedModel":
    """The test labels are opened here, when all has been chosen."""
    from hgss_tune.datasets.holdout import Holdout

    model, outputs = work.model()
    score = (
        Holdout(dataset).test_score(outputs, 0, model.record.metric) if len(outputs) else math.nan
    )
    if not (math.isfinite(score) and (findings := model.record.findings)):
        return model
    tested = {"findings": findings.model_copy(update={"test": score})}
    return replace(model, record=model.record.model_copy(update=tested))
