import pytest

from hgss_tune.errors import RunError
from hgss_tune.execution import dispatch
from hgss_tune.execution.dispatch import Dispatcher
from hgss_tune.execution.jobs import Job, Report, TaskKey
from hgss_tune.execution.packing import Share

QUARTER, WHOLE = Share(0.25, 1, 8), Share(1, 1, 2)


class Source:
    def __init__(self, **left):
        self.left, self.endings = left, []

    def waiting(self):
        return [name for name, count in self.left.items() if count]

    def take(self, dataset):
        self.left[dataset] -= 1
        return Job(TaskKey(dataset, "none", 0), "mlp", "erm", {}, 1, 0)

    def starting(self, job):
        pass

    def reported(self, job, report):
        return False

    def ended(self, job, report):
        self.endings.append(report.ending)


def dispatcher(**left):
    return Dispatcher(Source(**left), {"small": QUARTER, "large": WHOLE}, gpus=2)


def fill(pool):
    attempts = []
    while attempt := pool.next_attempt():
        pool.placed(attempt)
        attempts.append(attempt)
    return attempts


def test_mixed_shares_fill_the_gpus_and_never_exceed_them():
    pool = dispatcher(large=1, small=20)
    assert [attempt.share.gpus for attempt in fill(pool)] == [1, 0.25, 0.25, 0.25, 0.25]


def test_a_freed_worker_gets_a_job_of_its_own_share():
    pool = dispatcher(small=0, large=3)
    first, _ = fill(pool)
    pool.source.left["small"] = 5
    pool.reported(first, Report(ending="complete"))
    assert pool.next_attempt().share == WHOLE


def test_out_of_memory_counts_only_after_a_retry_on_a_whole_gpu():
    pool = dispatcher(small=20)
    running = fill(pool)
    hungry = running.pop()
    pool.reported(hungry, Report(ending="out_of_memory"))
    for _ in range(3):
        assert pool.next_attempt() is None
        pool.reported(running.pop(), Report(ending="complete"))
    retry = pool.next_attempt()
    assert (retry.job, retry.share) == (hungry.job, WHOLE)
    pool.reported(running.pop(), Report(ending="complete"))
    assert pool.next_attempt() is None, "small jobs wait until it has found its GPU"
    assert "out_of_memory" not in pool.source.endings
    pool.reported(retry, Report(ending="out_of_memory"))
    assert pool.source.endings[-1] == "out_of_memory"


def test_a_job_runs_again_after_a_death_but_not_for_ever():
    pool, jobs = dispatcher(large=1), []
    while not pool.finished:
        [attempt] = fill(pool)
        jobs.append(attempt.job)
        pool.died(attempt, "gone", out_of_memory=False)
    assert jobs == [jobs[0]] * dispatch.MOST_DEATHS
    assert pool.source.endings == ["failed"]


def test_a_silent_worker_is_announced(capsys):
    pool = dispatcher(large=2)
    silent, _ = fill(pool)
    silent.heard_at -= 700
    pool.watch()
    pool.watch()
    assert capsys.readouterr().err.count("erm@mlp on large has ended no epoch") == 1


def test_waiting_for_a_worker_is_announced_and_has_an_end(capsys):
    pool = dispatcher(large=1)
    pool.next_attempt()
    pool._last_alive -= 70
    pool.watch()
    assert "Waiting for a node" in capsys.readouterr().err
    pool._last_alive -= 900
    with pytest.raises(RunError, match="No node has had room"):
        pool.watch()
