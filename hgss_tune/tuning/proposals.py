"""A study's next configuration. It follows from the trials so far and the run's seed alone."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler, TPESampler

from hgss_tune.settings import INPUTS, Value, of_method, width_in
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.spaces.scopes import NAME, of_trial
from hgss_tune.storage.runs.journal import Trial, ranked
from hgss_tune.storage.runs.record import Study, derived_seed
from hgss_tune.tuning import auto, cost
from hgss_tune.tuning.plan import clipped

_TRIES = 3
# Finished trials of a backbone before TPE takes over. The candidates of `auto` share one budget.
_STARTUP, _STARTUP_OF_A_CANDIDATE = 10, 6
# Of the settings, and of a range's length.
_SHARE_NUDGED, _NUDGE = 0.4, 0.2

Values = dict[str, Value]


def proposal(study: Study, trials: Sequence[Trial], lent: Sequence[Values], seed: int) -> Values:
    """One that `trials`, finished or running, have not tried. `lent` follow the defaults."""
    parts = dict(zip(study.candidates, auto.parts(study), strict=True))
    own = {name: [t for t in trials if t.values.get(NAME) == name] for name in parts}
    tried = [trial.values for trial in trials]
    defaults = [of_trial(part.start, name) for name, part in parts.items()]

    def today(values: Values) -> Values:
        """An earlier trial's may have a setting that is gone, or lie outside a narrowed range."""
        part = parts[values.get(NAME)]
        kept = {key: value for key, value in values.items() if key in part.start}
        return of_trial(clipped(kept, part.ranges), values.get(NAME))

    for values in (*defaults, *map(today, lent)):
        if values not in tried:
            return values
    name = cost.most_deserving({n: own[n] for n in parts if len(own[n]) < parts[n].distinct})
    startup = _STARTUP if len(parts) == 1 else _STARTUP_OF_A_CANDIDATE
    offers = (of_trial(values, name) for values in _offers(parts[name], own[name], startup, seed))
    return next(values for values in map(today, offers) if values not in tried)


def _offers(part: Study, trials: Sequence[Trial], startup: int, seed: int) -> Iterator[Values]:
    """For one backbone, in order of preference."""
    # Not seeded by the study, so that all methods start on the same random backbones.
    draws = (derived_seed(seed, "sampler", len(trials), attempt) for attempt in count())
    # A wide default is tried narrow as well, or it might lead without its width having paid.
    narrow = cost.narrowed(part.start, part.ranges) if part.price else part.start
    yield narrow
    if INPUTS in part.ranges:
        yield from (narrow | {INPUTS: inputs} for inputs in part.ranges[INPUTS].corners())
    history, leader = [], None
    if sum(trial.state != "interrupted" for trial in trials) >= startup:
        history = list(zip(trials, cost.worths(trials, part.price), strict=True))
        leader = max(history, key=lambda pair: pair[1])[0] if ranked(trials) else None
    ranges = cost.affordable(part.ranges, leader) if part.price else part.ranges
    if leader and (width := width_in(ranges)) in ranges:
        yield leader.values | {width: cost.wider(ranges[width], leader.values[width])}
    if leader and len(trials) % 2:
        yield from (_nudged(leader.values, ranges, draw) for draw in islice(draws, _TRIES))
    yield from (part.start | _sampled(ranges, history, draw) for draw in islice(draws, _TRIES))
    # Only a small grid gets this far, and all of it must be within reach.
    yield from (part.start | random_values(part.ranges, draw) for draw in draws)


def _nudged(values: Values, ranges: Mapping[str, Range], seed: int) -> Values:
    """A neighbour. With few trials and many settings, TPE alone keeps too little of the best."""
    draw = random.Random(seed)
    moved = [key for key in ranges if ranges[key].size > 1 and draw.random() < _SHARE_NUDGED]
    return values | {key: _near(ranges[key], values[key], draw) for key in moved}


def _near(allowed: Range, value: Value, draw: random.Random) -> Value:
    if isinstance(allowed, Choices) and not allowed.ordered:
        return draw.choice([other for other in allowed.choices if other != value])
    if isinstance(allowed, Choices):
        ordered = sorted(allowed.choices)
        place = ordered.index(allowed.nearest(value))
        return draw.choice(ordered[:place][-1:] + ordered[place + 1 : place + 2])
    step, low, high = draw.gauss(0, _NUDGE), allowed.low, allowed.high
    moved = (
        float(value) * (high / low) ** step if allowed.log else float(value) + (high - low) * step
    )
    if isinstance(low, int):
        moved = math.ceil(moved) if step > 0 else math.floor(moved)
    return allowed.nearest(moved)


def random_values(ranges: Mapping[str, Range], seed: int) -> Values:
    return _sampled(ranges, [], seed)


def _sampled(
    ranges: Mapping[str, Range], history: Sequence[tuple[Trial, float]], seed: int
) -> Values:
    """At random without a history. A running trial counts as bad, which keeps workers apart."""
    # The method's settings draw last, so that they do not shift the backbone's draws.
    keys = sorted(ranges, key=of_method)
    space = {key: distribution_of(ranges[key]) for key in keys if ranges[key].size > 1}
    sampler = TPESampler(seed=seed, n_startup_trials=0) if history else RandomSampler(seed)
    with quiet():
        study = optuna.create_study(sampler=sampler, direction="maximize")
    for trial, worth in history:
        params = {key: ranges[key].nearest(trial.values[key]) for key in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=worth))
    return {key: ranges[key].corners()[0] for key in keys} | study.ask(space).params


@contextmanager
def quiet() -> Iterator[None]:
    """Optuna announces every new study."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def distribution_of(allowed: Range) -> BaseDistribution:
    if isinstance(allowed, Choices):
        return CategoricalDistribution(allowed.choices)
    if isinstance(allowed.low, int):
        return IntDistribution(allowed.low, int(allowed.high), log=allowed.log)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.log)
