"""From a request to studies: new ones, and those that a run already holds."""

from collections.abc import Mapping, Sequence

from hgss_tune.backbones import backbone_named
from hgss_tune.data.dataset import Dataset
from hgss_tune.errors import InputError
from hgss_tune.methods import method_named
from hgss_tune.runs.record import DEFAULT_SEEDS, DatasetRecord, RunRecord, Study
from hgss_tune.search import auto
from hgss_tune.search.request import Request, Wanted
from hgss_tune.settings import Value
from hgss_tune.spaces import builtin
from hgss_tune.spaces.ranges import Range
from hgss_tune.spaces.scopes import AUTO, NAME, unscoped
from hgss_tune.training.config import RunConfig


def new_studies(
    request: Request, wanted: Sequence[Wanted], datasets: Mapping[str, Dataset]
) -> list[Study]:
    """As they would be in an empty run. Refuses what cannot work on the data."""
    studies = []
    for item in wanted:
        key, dataset = item.key, datasets[item.key.dataset]
        presets = builtin.presets_for(key.dataset)
        blank = Study(
            key=key,
            trials=request.trials or presets.trials,
            epochs=request.epochs or presets.epochs,
            ranges={},
            start={},
            asked_ranges=item.asked_ranges,
            own_keys=item.own_keys,
            asked_epochs=request.epochs,
        )
        study = auto.with_parts(blank, [_on(b, blank, dataset, presets) for b in item.backbones])
        seeds = request.seeds or DEFAULT_SEEDS
        splits = min(seeds, dataset.num_splits) if request.protocol == "nested" else 1
        for split in range(splits):
            dataset.supervision(split, key.shift, request.metric)
            on_split = key.model_copy(update={"tuning_split": split})
            studies.append(study.model_copy(update={"key": on_split}))
    return studies


def _on(backbone: str, study: Study, dataset: Dataset, presets: builtin.Presets) -> Study:
    """The study on one backbone, with its ranges and its first trial."""
    method = study.key.method
    hint = f" With auto, leave it out of {NAME}." if study.key.backbone == AUTO else ""
    check_pair(backbone, method, dataset, hint)
    ranges = builtin.builtin_space(backbone, method, presets) | unscoped(
        study.asked_ranges, backbone
    )
    start = clipped(builtin.default_values(backbone, method, presets), ranges)
    RunConfig.resolve(backbone, method, start, study.epochs)
    key = study.key.model_copy(update={"backbone": backbone})
    return study.model_copy(update={"key": key, "ranges": ranges, "start": start})


def check_pair(backbone: str, method: str, dataset: Dataset, hint: str = "") -> None:
    try:
        backbone_named(backbone).check(dataset.graph)
        method_named(method).check(backbone_named(backbone), dataset.graph)
    except InputError as error:
        message = f"{method}@{backbone} cannot run on {dataset.name}: {error}{hint}"
        raise InputError(message) from None


def clipped(values: Mapping[str, Value], ranges: Mapping[str, Range]) -> dict[str, Value]:
    return {k: ranges[k].nearest(value) if k in ranges else value for k, value in values.items()}


def dataset_records(request: Request, datasets: Mapping[str, Dataset]) -> dict[str, DatasetRecord]:
    return {
        name: DatasetRecord(
            fingerprint=dataset.fingerprint,
            metric=request.metric or dataset.metric,
            num_splits=dataset.num_splits,
            catalogued=dataset.catalogued,
        )
        for name, dataset in datasets.items()
    }


def refuse_contradictions(stored: RunRecord, asked: RunRecord) -> None:
    """`asked` is the request as a run of its own."""
    differences: list[tuple[str, object, object]] = [
        ("--seed", stored.seed, asked.seed),
        ("--protocol", stored.protocol, asked.protocol),
    ]
    for name in asked.datasets.keys() & stored.datasets.keys():
        then, now = stored.datasets[name], asked.datasets[name]
        differences.append((f"the data of {name}", then.fingerprint, now.fingerprint))
        differences.append((f"the metric of {name}", then.metric, now.metric))
    held = {study.key for study in stored.studies}
    for new in asked.studies:
        for old in stored.studies:
            # A changed default contradicts nothing: only what the user said differently can.
            if old.key.dataset == new.key.dataset and old.asked_epochs != new.asked_epochs:
                differences.append((f"--epochs on {old.key.dataset}", old.epochs, new.epochs))
            if old.key == new.key:
                keys = {*old.asked_ranges, *new.asked_ranges}
            else:
                keys = set() if new.key in held else _shared_keys(old, new)
            differences += [
                (f"{key} of {old.key}", _allowed(old, key), _allowed(new, key))
                for key in sorted(keys)
                if old.asked_ranges.get(key) != new.asked_ranges.get(key)
            ]
    lines = [f"  {what}: {a} in the run, {b} now" for what, a, b in differences if a != b]
    if lines:
        shown = "\n".join(list(dict.fromkeys(lines))[:12])
        raise InputError(
            f"This request contradicts the run that it would resume:\n{shown}\n"
            "Repeat the run's own flags, or start another run with --out."
        )


def resumed(stored: RunRecord, new: Study, raise_only: bool) -> Study | None:
    """The run's own study of that key, with the new budget."""
    for old in stored.studies:
        if old.key == new.key:
            trials = max(old.trials, new.trials) if raise_only else new.trials
            return old.model_copy(update={"trials": trials})
    return None


def aligned(others: Sequence[Study], new: Study, own_budget: bool) -> Study:
    """A study that joins a run takes its siblings' budget, epochs and shared ranges, to be fair."""
    siblings = [old for old in others if old.key.dataset == new.key.dataset]
    if not siblings:
        return new
    ranges = dict(new.ranges)
    for old in reversed(siblings):
        # Not the candidates of `auto`: this study has no ranges for others than its own.
        shared = _shared_keys(old, new) & old.ranges.keys() - {NAME}
        ranges |= {key: old.ranges[key] for key in sorted(shared)}
    taken = {
        "trials": new.trials if own_budget else max(old.trials for old in siblings),
        "epochs": siblings[0].epochs,
        "ranges": ranges,
        "start": clipped(new.start, ranges),
    }
    return new.model_copy(update=taken)


def _shared_keys(one: Study, other: Study) -> set[str]:
    """The settings whose ranges two studies must have in common."""
    if (one.key.dataset, one.key.backbone) != (other.key.dataset, other.key.backbone):
        return set()
    common = {key for key in one.start.keys() & other.start.keys() if not key.startswith("method.")}
    return common - {*one.own_keys, *other.own_keys}


def _allowed(study: Study, key: str) -> str:
    return str(study.ranges.get(key, study.start.get(key)))
