"""Running a source's jobs as the trials of one Ray Tune experiment. Import it after `connect`."""

import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from hgss_tune.errors import RunError
from hgss_tune.execution import stopping
from hgss_tune.execution.dispatch import Attempt, Dispatcher
from hgss_tune.execution.hardware import Hardware
from hgss_tune.execution.jobs import JobSource, TaskKey
from hgss_tune.execution.packing import Share
from hgss_tune.execution.ray.trainable import Shipment, train_job
from hgss_tune.graph import GraphArrays
from hgss_tune.spaces import plugins
from hgss_tune.training.task import Supervision


def run_jobs(
    source: JobSource,
    graphs: Mapping[str, GraphArrays],
    supervisions: Mapping[TaskKey, Supervision],
    shares: Mapping[str, Share],
    hardware: Hardware,
) -> None:
    """Returns once the source has no job left and none is running."""
    link = _Link(Dispatcher(source, shares, hardware.gpus))
    with stopping.deferred(), tempfile.TemporaryDirectory() as unused_storage:
        shipment = Shipment(
            {name: ray.put(graph) for name, graph in graphs.items()},
            {key: ray.put(supervision) for key, supervision in supervisions.items()},
            plugins.SOURCES,
            hardware.device,
        )
        tuner = tune.Tuner(
            tune.with_resources(tune.with_parameters(train_job, shipment=shipment), _resources),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(link),
                scheduler=_Scheduler(link),
                num_samples=-1,
                max_concurrent_trials=max(share.slots for share in shares.values()),
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=unused_storage,
                callbacks=[_Watcher(link)],
                verbose=0,
            ),
        )
        try:
            tuner.fit()
        except _Abort as abort:
            raise abort.error from None
        except (tune.TuneError, ray.exceptions.RayError) as error:
            raise RunError(f"Ray failed: {error}") from error
    stopping.check()
    if not link.dispatcher.finished:
        raise RunError("Ray Tune ended before the work did. Run the command again to resume.")


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    # A GPU trial asks for no core: `share_for` has already allowed one for each.
    bundle = {"GPU": config["gpus"]} if config["gpus"] else {"CPU": config["threads"]}
    return tune.PlacementGroupFactory([bundle])


class _Abort(BaseException):
    """Carries an error past Tune, which would blame a trial for it or wait on running ones."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Link:
    """What Tune's three hooks share."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.attempts: dict[str, Attempt] = {}

    def __reduce__(self) -> tuple[Callable[[], object], tuple[()]]:
        return object, ()  # Tune pickles its hooks for `Tuner.restore`, which is never used

    @contextmanager
    def turn(self) -> Iterator[Dispatcher]:
        stopping.check()
        try:
            yield self.dispatcher
        except Exception as error:
            raise _Abort(error) from None


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def suggest(self, trial_id: str) -> Any:
        with self.link.turn() as dispatcher:
            attempt = dispatcher.next_attempt()
            if attempt is None:
                return Searcher.FINISHED if dispatcher.finished else None
        self.link.attempts[trial_id] = attempt
        return {"job": attempt.job, "gpus": attempt.share.gpus, "threads": attempt.share.threads}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        with self.link.turn() as dispatcher:
            over = dispatcher.reported(self.link.attempts[trial.trial_id], result["report"].pop())
        if over:
            del self.link.attempts[trial.trial_id]
        return self.STOP if over else self.CONTINUE

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """None, or Tune would give each freed worker to a trial whose own is still starting.

        It then kills that one, and with short trials the pool never grows.
        """


class _Watcher(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self.link = link

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        with self.link.turn() as dispatcher:
            dispatcher.watch()

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        with self.link.turn() as dispatcher:
            dispatcher.placed(self.link.attempts[trial.trial_id])

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        error = trial.get_pickled_error()
        killed_for_memory = isinstance(error, ray.exceptions.OutOfMemoryError)
        with self.link.turn() as dispatcher:
            if attempt := self.link.attempts.pop(trial.trial_id, None):
                dispatcher.died(attempt, str(error), killed_for_memory)
