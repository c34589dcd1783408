"""What a run has done so far, in text. It imports no torch, to answer quickly."""

from collections import Counter
from collections.abc import Iterator

from tabulate import tabulate

from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import State, ranked, read_trials, spent

_COUNTED: tuple[State, ...] = ("pruned", "diverged", "out_of_memory", "failed")


def status(folder: RunFolder) -> str:
    return "\n".join(_status_lines(folder))


def _status_lines(folder: RunFolder) -> Iterator[str]:
    record = folder.read()
    trials = {key: spent(found) for key, found in read_trials(folder, record.studies).items()}
    rows, unfinished = [], 0
    budgets: dict[str, set[int]] = {}
    for study in record.studies:
        own = trials[study.key]
        states, best = Counter(trial.state for trial in own), ranked(own)
        rows.append(
            [
                str(study.key),
                f"{len(own)}/{study.budget}",
                f"{best[0].value:.2f}" if best else "-",
                ", ".join(f"{n} {state}" for state in _COUNTED if (n := states[state])),
            ]
        )
        unfinished += len(own) < study.budget
        # A study that has tried every configuration lacks nothing.
        exhausted = len(own) == study.budget < study.trials
        budgets.setdefault(study.key.dataset, set()).add(study.trials if exhausted else len(own))
    yield f"{folder.path}: {record.protocol} protocol, seed {record.seed}\n"
    headers = ["study", "trials", "best validation", "of which"]
    yield tabulate(rows, headers, disable_numparse=True, colalign=("left", "right", "right"))
    if unfinished:
        yield f"\nUnfinished: {unfinished} of {len(rows)} studies have budget left."
    for dataset, counts in budgets.items():
        if len(counts) > 1:
            yield f"Unequal budgets on {dataset}: {min(counts)} to {max(counts)} trials."
