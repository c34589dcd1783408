"""One study in Optuna's journal: its trials are proposed, pruned and recorded here."""

from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from hgss_tune.spaces.scopes import NAME, scoped
from hgss_tune.storage.runs.journal import OUTCOME, SETUP, Trial, recorded, spent
from hgss_tune.storage.runs.record import FORMAT_VERSION, Study, derived_seed
from hgss_tune.tuning.proposals import distribution_of, proposal, quiet
from hgss_tune.tuning.pruning import Hyperband


class StudyOptimizer:
    """A trial that was left running comes first, with its own number, settings and seed.

    All else follows from the journal and the run's seed, so a stop changes nothing.
    """

    def __init__(self, storage: BaseStorage, study: Study, seed: int) -> None:
        self.study, self._storage, self._seed = study, storage, seed
        with quiet():
            self._optuna = optuna.create_study(
                storage=storage,
                study_name=study.key.name,
                direction="maximize",
                load_if_exists=True,
            )
        self._id = storage.get_study_id_from_name(study.key.name)
        self.pruner = Hyperband(study.epochs, seed)
        stored = self._optuna.get_trials(deepcopy=False)
        self._parameters = dict(_parameters(study, stored))

        self.left_running: list[int] = []
        for frozen in self._optuna.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            if OUTCOME in frozen.user_attrs:  # only its last line is missing
                self._close(frozen.number, frozen.user_attrs[OUTCOME])
            else:
                self.left_running.append(frozen.number)
        trials = recorded(stored, study)
        self.finished = spent(trials)
        self.running: dict[int, Trial] = {}
        warm = [start.values for start in study.warm_starts]
        # Those that format 1 or --widen left as interrupted are closed, so they need a new number.
        interrupted = [trial.values for trial in trials if trial.state == "interrupted"]
        self._lent = [*warm, *interrupted]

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
            trials = sorted((*self.finished, *self.running.values()), key=lambda t: t.number)
            values = proposal(self.study, trials, self._lent, self._seed)
            seed = derived_seed(self._seed, "trial", number)
            setup = {"values": values, "seed": seed, "format_version": FORMAT_VERSION}
            self._storage.set_trial_user_attr(trial_id, SETUP, setup)
        trial = self.running[number] = Trial(number=number, **setup)
        for key, value in trial.values.items():
            name = scoped(key, trial.values.get(NAME))
            if name in self._parameters and self.study.ranges[name].contains(value):
                name, distribution = self._parameters[name]
                internal = distribution.to_internal_repr(value)
                self._storage.set_trial_param(trial_id, name, internal, distribution)
        return trial

    def should_prune(self, number: int, rung: int, best_so_far: float) -> bool:
        self._storage.set_trial_intermediate_value(self._trial_id(number), rung, best_so_far)
        # An epoch of one backbone says little about the same epoch of another.
        backbone = self.running[number].values.get(NAME)
        scores = {
            other.number: other.intermediate_values[rung]
            for other in self._optuna.get_trials(deepcopy=False)
            if rung in other.intermediate_values
            and other.user_attrs[SETUP]["values"].get(NAME) == backbone
        }
        return self.pruner.prunes(number, rung, scores)

    def tell(self, number: int, **outcome: Any) -> Trial:
        """`outcome` has fields of a Trial, `state` and `value` among them."""
        self._storage.set_trial_user_attr(self._trial_id(number), OUTCOME, outcome)
        self._close(number, outcome)
        trial = self.running.pop(number).model_copy(update=outcome)
        self.finished.append(trial)
        return trial

    def _close(self, number: int, outcome: dict[str, Any]) -> None:
        # Any other ending is PRUNED to Optuna. The outcome says what it really was.
        state = TrialState.COMPLETE if outcome["state"] == "complete" else TrialState.PRUNED
        values = None if outcome.get("value") is None else [outcome["value"]]
        self._storage.set_trial_state_values(self._trial_id(number), state, values)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def _parameters(
    study: Study, trials: Sequence[FrozenTrial]
) -> Iterator[tuple[str, tuple[str, BaseDistribution]]]:
    """Optuna's name and distribution for each searched setting. It refuses changed choices."""
    used = {name: own for trial in trials for name, own in trial.distributions.items()}
    for setting, allowed in study.ranges.items():
        if allowed.size > 1:
            name, distribution = setting, distribution_of(allowed)
            while used.get(name, distribution) != distribution:
                name += "+"
            yield setting, (name, distribution)
