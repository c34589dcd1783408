"""The warm-up counts towards the epoch limit, so it must leave the penalty some epochs."""

from hgss_tune.errors import InputError, say
from hgss_tune.runs.record import Study
from hgss_tune.settings import WARMUP
from hgss_tune.spaces.ranges import Choices


def limited(study: Study) -> Study:
    """With a warm-up of at most half its epochs, unless the user has fixed it."""
    if WARMUP not in study.start:
        return study
    allowed = study.ranges.get(WARMUP) or Choices(choices=(study.start[WARMUP],))
    asked, least = study.asked_ranges.get(WARMUP), min(map(float, allowed.corners()))
    most = study.epochs - 1 if asked and asked.size == 1 else study.epochs // 2
    if asked and least > most:
        raise InputError(
            f"{study.key} has {study.epochs} epochs, warm-up included, so {WARMUP} can be {most} "
            f"at most, and not {asked}. Shorten it, or raise --epochs."
        )
    # A method whose range starts above 0 needs some warm-up.
    kept = allowed.up_to(most) if least <= most else Choices(choices=(max(most, 1),))
    if kept == allowed:
        return study
    if asked:
        say(f"{study.key}: to take at most half of the epochs, {WARMUP} is {kept}.")
    start = study.start | {WARMUP: kept.nearest(study.start[WARMUP])}
    return study.model_copy(update={"ranges": study.ranges | {WARMUP: kept}, "start": start})
