"""A plugin's first steps, before the search starts: a slip is one message with the user's line."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice

from torch import Tensor

from hgss_tune.backbones.base import Backbone, Encoded
from hgss_tune.data.dataset import Dataset
from hgss_tune.errors import InputError, WrongResult, say
from hgss_tune.graph import Graph
from hgss_tune.methods.base import Method
from hgss_tune.runs.record import Study
from hgss_tune.search import auto
from hgss_tune.settings import Value
from hgss_tune.spaces import plugins
from hgss_tune.training.config import RunConfig
from hgss_tune.training.loop import Diverged, Training
from hgss_tune.training.memory import stand_in
from hgss_tune.training.metrics import ACCURACY
from hgss_tune.training.process_state import borrowed
from hgss_tune.training.task import Loaded, Task

_MOST_CONFIGURATIONS = 12
_MOST_EDGES_TO_CONFIRM = 2_000_000


def try_plugins(studies: Sequence[Study], datasets: Mapping[str, Dataset]) -> None:
    """Refuses a pair for which nothing works, and warns of one for which something fails."""
    parts = chain.from_iterable(map(auto.parts, studies))
    pairs = {(part.key.backbone, part.key.method): part for part in parts}
    warned: set[str] = set()
    for pair, part in pairs.items():
        if plugins.behind({*pair}):
            with borrowed("cpu", threads=1):
                fault = _fault(part, datasets[part.key.dataset])
            if fault and (cause := fault.partition("\n")[2]) not in warned:
                warned.add(cause)
                say(f"Warning: {fault}")


def first_steps(task: Task, config: RunConfig) -> None:
    """Raises what a training would, or says which function returns what it must not."""
    training = Training(task, config, seed=0)
    method = training.method
    if method.backbone.differentiable:
        _check_embeddings(method.backbone, task.graph, method.data.nodes)
    method.warmup_epochs = min(method.warmup_epochs, 1)
    _check_logs(method, method.train().step(method.stem(), 0))
    with suppress(Diverged):
        training = Training(task, config, seed=0)
        training.method.warmup_epochs = method.warmup_epochs
        list(islice(training, 2))


def _fault(study: Study, dataset: Dataset) -> str | None:
    key = study.key
    known = dataset.supervision(key.tuning_split, key.shift, ACCURACY.name)

    def tried(changes: Mapping[str, Value], task: Callable[[RunConfig], Task]) -> InputError | None:
        at = "".join(f" at {name} = {value}" for name, value in changes.items())
        subject = f"{key.method}@{key.backbone} fails a trial step{at}"
        try:
            with plugins.blamed({key.backbone, key.method}, subject):
                config = RunConfig.resolve(key.backbone, key.method, {**study.start, **changes}, 2)
                first_steps(task(config), config)
        except InputError as error:
            return error
        return None

    def small(config: RunConfig) -> Task:
        return stand_in(dataset.graph, known, config.train.inputs)

    def real(config: RunConfig) -> Task:
        return Loaded.of(dataset.graph, "cpu", config.train).task(known)

    faults = [tried(own, small) for own in islice(_changes(study), _MOST_CONFIGURATIONS)]
    if all(faults) and dataset.num_edges <= _MOST_EDGES_TO_CONFIRM:
        if fault := tried({}, real):  # its code may be written for this very graph
            raise fault
        return None
    if all(faults) and faults[0] and isinstance(faults[0].__cause__, WrongResult):
        raise faults[0]
    return next((str(fault) for fault in faults if fault), None)


def _changes(study: Study) -> Iterator[dict[str, Value]]:
    """The first trial, and then each of the plugin's own settings at its other ends."""
    yield {}
    names = {"backbone": study.key.backbone, "method": study.key.method}
    for setting, allowed in study.ranges.items():
        if plugins.behind({names.get(setting.partition(".")[0], "")}):
            others = (value for value in allowed.corners() if value != study.start[setting])
            yield from ({setting: value} for value in others)


def _check_embeddings(backbone: Backbone, graph: Graph, nodes: Tensor) -> None:
    if not hasattr(backbone, "head"):
        raise WrongResult(type(backbone).__init__, "__init__ must set self.head.")
    rows = backbone.head_rows(nodes)
    encoded = backbone.encode(backbone.stem(graph), graph, rows)
    if not (isinstance(encoded, Encoded) and isinstance(encoded.embeddings, Tensor)):
        found = type(encoded).__name__
        raise WrongResult(backbone.encode, f"encode must return Encoded(tensor), not {found}.")
    wanted = graph.num_nodes if rows is None else len(rows)
    if len(encoded.embeddings) != wanted:
        raise WrongResult(
            backbone.encode,
            f"encode returns {len(encoded.embeddings)} rows, and was asked for {wanted}. Cut them "
            "out with take(embeddings, rows).",
        )
    try:
        backbone.head(encoded.embeddings, graph, nodes)
    except RuntimeError as error:
        raise WrongResult(
            backbone.encode,
            f"encode returns the shape {[*encoded.embeddings.shape]}, which the head cannot take: "
            f"{error}",
        ) from error


def _check_logs(method: Method, logs: object) -> None:
    if not (isinstance(logs, Mapping) and "loss" in logs):
        found = f"the keys {[*logs]}" if isinstance(logs, Mapping) else type(logs).__name__
        raise WrongResult(method.step, f'step must return a dict with "loss", not {found}.')
    for name, value in logs.items():
        if not isinstance(value, Tensor) or (name == "loss" and value.dim()):
            wanted = "a tensor of one number" if name == "loss" else "a tensor"
            found = (
                f"the shape {[*value.shape]}" if isinstance(value, Tensor) else type(value).__name__
            )
            raise WrongResult(method.step, f"step must return {name!r} as {wanted}, not {found}.")
