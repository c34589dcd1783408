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
from optuna.pruners import BasePruner, HyperbandPruner
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from hgss_tune.runs.journal import OUTCOME, SETUP, State, Trial, recorded, spent
from hgss_tune.runs.record import Study, derived_seed
from hgss_tune.settings import Value
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.spaces.scopes import NAME, of_trial, scoped, unscoped

# A factor of 3 throws away over a third of the good slow starters (benchmarks/pruning.py).
FIRST_RUNG, RUNG_FACTOR = 10, 2
_TPE_TRIES = 3
# Trials before TPE takes over. One default alone would be a poor reason to drop a backbone.
_STARTUP, _STARTUP_PER_CANDIDATE = 10, 3

# TPE ignores FAIL and would return to the same region, so what is a configuration's own fault
# is told as PRUNED.
_OPTUNA_STATES: dict[State, TrialState] = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.PRUNED,
    "out_of_memory": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "interrupted": TrialState.FAIL,
}


class StudyOptimizer:
    """Opening one repairs the study: a trial that was left running becomes interrupted."""

    def __init__(self, storage: BaseStorage, study: Study, seed: int) -> None:
        self.study, self._storage, self._seed = study, storage, seed
        # The pruner stays outside Optuna's study, or TPE would see one bracket's trials only.
        self._optuna = optuna.create_study(
            storage=storage, study_name=study.key.name, direction="maximize", load_if_exists=True
        )
        self._id = storage.get_study_id_from_name(study.key.name)
        self.pruner: BasePruner = HyperbandPruner(FIRST_RUNG, study.epochs, RUNG_FACTOR)
        self.rungs = rungs(study.epochs, FIRST_RUNG, RUNG_FACTOR)
        self._searched = {k: distribution_of(r) for k, r in study.ranges.items() if r.size > 1}

        self.interrupt_running()
        trials = recorded(self._optuna.get_trials(deepcopy=False))
        self.finished = spent(trials)
        self.interrupted = [trial for trial in trials if trial.state == "interrupted"]
        self.running: dict[int, Trial] = {}
        warm = [start.values for start in study.warm_starts]
        defaults = [of_trial(study.start, candidate) for candidate in study.candidates]
        self._queue = [*defaults, *warm, *(trial.values for trial in self.interrupted)]

    @property
    def unclaimed(self) -> int:
        """The budget that no trial has taken yet."""
        return max(self.study.budget - len(self.finished) - len(self.running), 0)

    def ask(self) -> Trial:
        """A configuration that the study has not tried."""
        number = self._optuna.ask().number
        trial_id = self._trial_id(number)
        tried = [trial.values for trial in (*self.finished, *self.running.values())]
        values = next(v for v in self._proposals(trial_id, number) if v not in tried)
        for key, value in values.items():
            name = scoped(key, values.get(NAME))
            if distribution := self._searched.get(name):
                internal = distribution.to_internal_repr(value)
                self._storage.set_trial_param(trial_id, name, internal, distribution)
        trial = Trial(number=number, values=values, seed=derived_seed(self._seed, "trial", number))
        self._storage.set_trial_user_attr(trial_id, SETUP, {"values": values, "seed": trial.seed})
        self.running[number] = trial
        return trial

    def should_prune(self, number: int, rung: int, best_so_far: float) -> bool:
        trial_id = self._trial_id(number)
        self._storage.set_trial_intermediate_value(trial_id, rung, best_so_far)
        return self.pruner.prune(self._optuna, self._storage.get_trial(trial_id))

    def tell(self, number: int, **outcome: Any) -> Trial:
        """`outcome` has fields of a Trial, `state` and `value` among them."""
        self._storage.set_trial_user_attr(self._trial_id(number), OUTCOME, outcome)
        self._close(number, outcome)
        trial = self.running.pop(number).model_copy(update=outcome)
        self.finished.append(trial)
        return trial

    def interrupt_running(self) -> None:
        for trial in self._optuna.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            # With an outcome it had finished, and only its last line is missing.
            self._close(trial.number, trial.user_attrs.get(OUTCOME, {"state": "interrupted"}))

    def _close(self, number: int, outcome: dict[str, Any]) -> None:
        value = outcome.get("value")
        state, values = _OPTUNA_STATES[outcome["state"]], None if value is None else [value]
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


def rungs(epochs: int, first: int, factor: int) -> tuple[int, ...]:
    return tuple(rung for power in range(32) if (rung := first * factor**power) < epochs)


def distribution_of(allowed: Range) -> BaseDistribution:
    if isinstance(allowed, Choices):
        return CategoricalDistribution(allowed.choices)
    if isinstance(allowed.low, int):
        return IntDistribution(allowed.low, int(allowed.high), log=allowed.log)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.log)
