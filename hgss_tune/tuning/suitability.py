"""Whether a backbone, a method and its settings can work on a dataset."""

from collections.abc import Callable, Iterable

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.errors import InputError
from hgss_tune.estimators.registry import ALL_BACKBONES, estimator_for
from hgss_tune.methods import method_named
from hgss_tune.plugins import registry
from hgss_tune.settings import Value


def obstacle(backbone: str, method: str, dataset: Dataset) -> str | None:
    """Why the pair cannot run, if it cannot."""
    estimator = estimator_for(backbone)
    if dataset.inductive and (reason := estimator.why_not_new_nodes(backbone)):
        return f"{backbone} {reason}, so it cannot score nodes that are new to it."
    try:
        with registry.blamed({backbone, method}, "It fails on a small graph"):
            estimator.check(backbone, method, dataset.graph)
    except InputError as error:
        return str(error)
    return None


def check_pair(backbone: str, method: str, dataset: Dataset) -> None:
    if reason := obstacle(backbone, method, dataset):
        others = [name for name in ALL_BACKBONES if not obstacle(name, method, dataset)]
        advice = f" These backbones would work: {', '.join(others)}." if others else ""
        raise InputError(f"{method}@{backbone} cannot run on {dataset.name}: {reason}{advice}")


def check_environments(
    method: str, possible: Callable[[str], Iterable[Value]], dataset: Dataset
) -> None:
    """`possible` gives the values that a setting may take."""
    for key, value in method_named(method).needs_environments.items():
        if value in possible(key) and not dataset.environments:
            raise InputError(
                f"{method} with {key}={value} needs known environments, and {dataset.name} has "
                "none. They come from `data import --environment COL`, or from `data combine` "
                "with several training graphs."
            )
