"""`trials.csv`: a line for each trial."""

from collections.abc import Mapping, Sequence

from hgss_tune.estimators.config import former_values
from hgss_tune.spreadsheet import Sheet
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.storage.runs.record import StudyKey

_STUDY = ("dataset", "shift", "backbone", "method", "variant", "tuning_split")
_OUTCOME = ("number", "state", "value", "epochs", "seconds")


def trial_sheet(trials: Mapping[StudyKey, Sequence[Trial]]) -> Sheet:
    used = {name for own in trials.values() for trial in own for name in trial.values}
    added = former_values()  # they go last, as programs may count columns
    settings = sorted(used, key=lambda name: (name in added, name))
    lines = [
        [
            *(getattr(key, name) for name in _STUDY),
            *(getattr(trial, name) for name in _OUTCOME),
            *map(trial.values.get, settings),
        ]
        for key, own in trials.items()
        for trial in own
    ]
    return Sheet([*_STUDY, *_OUTCOME, *settings], lines)
