"""`trials.csv`: a line for each trial."""

from collections.abc import Mapping, Sequence

from hgss_tune.spreadsheet import Sheet
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.storage.runs.record import StudyKey

_STUDY = ("dataset", "shift", "backbone", "method", "variant", "tuning_split")
_OUTCOME = ("number", "state", "value", "epochs", "seconds")


def trial_sheet(trials: Mapping[StudyKey, Sequence[Trial]]) -> Sheet:
    settings = sorted(
        {name for own in trials.values() for t in own for name in t.values | t.as_written}
    )
    lines = [
        [
            *(getattr(key, name) for name in _STUDY),
            *(getattr(trial, name) for name in _OUTCOME),
            *map((trial.values | trial.as_written).get, settings),
        ]
        for key, own in trials.items()
        for trial in own
    ]
    return Sheet([*_STUDY, *_OUTCOME, *settings], lines)
