"""One study's Optuna side: TPE proposes, Hyperband prunes, and the journal keeps both."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from hgss_tune.runs.journal import OUTCOME, SETUP, Trial, recorded, spent
from hgss_tune.runs.record import FORMAT_VERSION, Study, derived_seed
from hgss_tune.search.pruning import Hyperband
from hgss_tune.settings import Value
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.spaces.scopes import NAME, of_trial, scoped, unscoped

_TPE_TRIES = 3
# Trials before TPE takes over. One default alone would be a poor reason to drop a backbone.
_STARTUP, _STARTUP_PER_CANDIDATE = 10, 3


class StudyOptimizer:
    """A trial that was left running comes first, with its own number, settings and seed.

    All else follows from the journal and the run's seed, so a stop changes nothing.
    """

    def __init__(self, storage: BaseStorage, study: Study, seed: int) -> None:
        self.study, self._storage, self._seed = study, storage, seed
        self._optuna = _optuna_study(storage, study.key.name)
        self._id = storage.get_study_id_from_name(study.key.name)
        self.pruner = Hyperband(study.epochs, seed)
        self._searched = {k: distribution_of(r) for k, r in study.ranges.items() if r.size > 1}

        self.left_running: list[int] = []
        for frozen in self._optuna.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            if OUTCOME in frozen.user_attrs:  # only its last line is missing
                self._close(frozen.number, frozen.user_attrs[OUTCOME])
            else:
                self.left_running.append(frozen.number)
        trials = recorded(self._optuna.get_trials(deepcopy=False))
        self.finished = spent(trials)
        self.running: dict[int, Trial] = {}
        warm = [start.values for start in study.warm_starts]
        defaults = [of_trial(study.start, candidate) for candidate in study.candidates]
        # Format 1 closed its interrupted trials, so their settings need a new number.
        interrupted = [trial.values for trial in trials if trial.state == "interrupted"]
        self._queue = [*defaults, *warm, *interrupted]

    @property
    def unclaimed(self) -> int:
        """The budget that no trial has taken yet."""
        return max(self.study.budget - len(self.finished) - len(self.running), 0)

    def ask(self) -> Trial:
        """A configuration that the study has not tried."""
        number = self.left_running.pop(0) if self.left_running else self._optuna.ask().number
        trial_id = self._trial_id(number)
        setup = self._storage.get_trial(trial_id).user_attrs.get(SETUP)
        if setup is None:
            tried = [trial.values for trial in (*self.finished, *self.running.values())]
            values = next(v for v in self._proposals(trial_id, number) if v not in tried)
            seed = derived_seed(self._seed, "trial", number)
            setup = {"values": values, "seed": seed, "format_version": FORMAT_VERSION}
            self._storage.set_trial_user_attr(trial_id, SETUP, setup)
        trial = self.running[number] = Trial(number=number, **setup)
        for key, value in trial.values.items():
            name = scoped(key, trial.values.get(NAME))
            if distribution := self._searched.get(name):
                internal = distribution.to_internal_repr(value)
                self._storage.set_trial_param(trial_id, name, internal, distribution)
        return trial

    def should_prune(self, number: int, rung: int, best_so_far: float) -> bool:
        self._storage.set_trial_intermediate_value(self._trial_id(number), rung, best_so_far)
        curves = {t.number: t.intermediate_values for t in self._optuna.get_trials(deepcopy=False)}
        scores = {other: curve[rung] for other, curve in curves.items() if rung in curve}
        return self.pruner.prunes(number, rung, scores)

    def tell(self, number: int, **outcome: Any) -> Trial:
        """`outcome` has fields of a Trial, `state` and `value` among them."""
        self._storage.set_trial_user_attr(self._trial_id(number), OUTCOME, outcome)
        self._close(number, outcome)
        trial = self.running.pop(number).model_copy(update=outcome)
        self.finished.append(trial)
        return trial

    def _close(self, number: int, outcome: dict[str, Any]) -> None:
        # TPE ignores FAIL and would return to the same region, so a bad end is told as PRUNED.
        state = TrialState.COMPLETE if outcome["state"] == "complete" else TrialState.PRUNED
        values = None if outcome.get("value") is None else [outcome["value"]]
        self._storage.set_trial_state_values(self._trial_id(number), state, values)

    def _proposals(self, trial_id: int, number: int) -> Iterator[dict[str, Value]]:
        while self._queue:
            yield self._queue.pop(0)
        trial = self._storage.get_trial(trial_id)
        startup = max(_STARTUP, _STARTUP_PER_CANDIDATE * len(self.study.candidates))
        for attempt in count():
            # Not seeded by the study, so that all methods start on the same random backbones.
            seed = derived_seed(self._seed, "sampler", number, attempt)
            tpe = TPESampler(seed=seed, n_startup_trials=startup)
            sampler = tpe if attempt < _TPE_TRIES else RandomSampler(seed)
            candidate = self.study.start.get(NAME)
            if NAME in self._searched:
                candidate = self._sample(sampler, trial, {NAME: self._searched[NAME]})[NAME]
            # The method's settings draw last, so that they do not shift the backbone's draws.
            own = sorted(unscoped(self._searched, candidate), key=lambda k: k.startswith("method."))
            keys = (scoped(key, candidate) for key in own)
            sampled = self._sample(sampler, trial, {key: self._searched[key] for key in keys})
            yield of_trial(self.study.start | sampled, candidate)

    def _sample(
        self, sampler: BaseSampler, trial: FrozenTrial, space: dict[str, BaseDistribution]
    ) -> dict[str, Value]:
        return sampler.sample_relative(self._optuna, trial, space) or {
            key: sampler.sample_independent(self._optuna, trial, key, distribution)
            for key, distribution in space.items()
        }

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def _optuna_study(storage: BaseStorage, name: str) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            storage=storage, study_name=name, direction="maximize", load_if_exists=True
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


def distribution_of(allowed: Range) -> BaseDistribution:
    if isinstance(allowed, Choices):
        return CategoricalDistribution(allowed.choices)
    if isinstance(allowed.low, int):
        return IntDistribution(allowed.low, int(allowed.high), log=allowed.log)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.log)
