"""Run folders of formats 1 and 2, whose methods trained under the old warm-up rule.

There a warm-up came on top of the epoch limit, none of its epochs could be the best, and the
optimiser was reset after it. What they stored is never changed. Their re-runs are used for as long
as they suffice, and otherwise all are trained anew, in a folder of their own.
"""

from collections.abc import Mapping

from hgss_tune.settings import RETIRED, WARMUP, Value
from hgss_tune.storage.runs.record import RunRecord, Study

ANEW = "anew"
"""In a study's folder under `final/`."""
_HAD_NO_WARMUP = ("erm", "renode", "srgnn", "eerm", "flood", "canet", "gdn", "groupdro", "imgagn")


def migrated(run: RunRecord) -> RunRecord:
    if run.format_version > 2:
        return run
    return run.model_copy(update={"studies": tuple(map(_study, run.studies))})


def trained_anew(values: Mapping[str, Value], epochs: int) -> dict[str, Value]:
    """A trial's settings under today's rule."""
    values = {key: value for key, value in values.items() if key != RETIRED}
    if WARMUP in values:
        values[WARMUP] = min(int(values[WARMUP]), max(epochs // 2, 1))
    return values


def _study(study: Study) -> Study:
    tables = {
        name: {key: own for key, own in getattr(study, name).items() if key != RETIRED}
        for name in ("start", "ranges", "asked_ranges")
    }
    affected = study.key.method not in _HAD_NO_WARMUP
    return study.model_copy(update=tables | {"old_warmup_rule": affected})
