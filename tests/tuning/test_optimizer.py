import errno
from contextlib import closing, contextmanager

import pytest

from hgss_tune.errors import InputError
from hgss_tune.spaces.ranges import Choices, Interval
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Journal, read_trials
from hgss_tune.storage.runs.record import Study, StudyKey, WarmStart
from hgss_tune.tuning.optimizer import StudyOptimizer

KEY = StudyKey(dataset="demo", shift="none", backbone="mlp", method="erm")
STUDY = Study(
    key=KEY,
    trials=60,
    epochs=100,
    ranges={"x": Interval(low=0.0, high=1.0), "k": Choices(choices=("a", "b"))},
    start={"x": 0.5, "k": "a", "fixed": 7},
)


@contextmanager
def opened(folder, study=STUDY, seed=0):
    with closing(Journal(RunFolder(folder).journal_file)) as journal:
        yield StudyOptimizer(journal.storage, study, seed)


def spend(optimizer, count):
    for _ in range(count):
        trial = optimizer.ask()
        optimizer.tell(trial.number, state="complete", value=-abs(trial.values["x"] - 0.9))
    return optimizer.finished


def stored(folder):
    return read_trials(RunFolder(folder), [STUDY])[KEY]


def test_the_default_comes_first_and_then_the_warm_starts(tmp_path):
    warm = WarmStart(dataset="other", values={"x": 0.1, "k": "b", "fixed": 7})
    with opened(tmp_path, STUDY.model_copy(update={"warm_starts": (warm,)})) as optimizer:
        trials = spend(optimizer, 3)
    assert [trial.values for trial in trials[:2]] == [STUDY.start, warm.values]
    assert trials[2].values["fixed"] == 7
    assert len({trial.seed for trial in trials}) == 3


def test_the_search_homes_in(tmp_path):
    with opened(tmp_path) as optimizer:
        late = spend(optimizer, 60)[30:]
    # Random draws would land there one time in five.
    assert sum(trial.values["x"] > 0.8 for trial in late) > 15


def test_a_resumed_study_equals_an_unbroken_one_and_another_seed_does_not(tmp_path):
    runs = []
    for seed, pieces in [(0, [16]), (0, [3, 9, 4]), (1, [16])]:
        folder = tmp_path / str(len(runs))
        folder.mkdir()
        for count in pieces:
            with opened(folder, seed=seed) as optimizer:
                spend(optimizer, count)
        runs.append(stored(folder))
    assert runs[0] == runs[1] != runs[2]


def test_a_small_grid_is_tried_once_and_then_the_study_ends(tmp_path):
    ranges = {"x": Interval(low=1, high=8), "k": Choices(choices=("a", "b"))}
    grid = STUDY.model_copy(update={"ranges": ranges, "start": {"x": 1, "k": "a"}})
    with opened(tmp_path, grid) as optimizer:
        trials = spend(optimizer, optimizer.unclaimed)
    assert len(trials) == len({tuple(trial.values.values()) for trial in trials}) == 16


def test_hyperband_prunes_some_poor_trials_spares_others_and_remembers_its_rungs(tmp_path):
    with opened(tmp_path) as optimizer:
        assert optimizer.pruner.rungs == (10, 20, 40, 80)
        for _ in range(10):
            good = optimizer.ask().number
            assert not optimizer.should_prune(good, 10, 90.0)
            optimizer.tell(good, state="complete", value=90.0)
    with opened(tmp_path) as optimizer:
        verdicts = [optimizer.should_prune(optimizer.ask().number, 10, 20.0) for _ in range(10)]
    assert 0 < sum(verdicts) < 10


def test_wherever_the_journal_is_cut_the_study_ends_as_an_unbroken_one(tmp_path):
    path = RunFolder(tmp_path).journal_file
    with opened(tmp_path) as optimizer:
        spend(optimizer, 11)  # from here on TPE proposes
        safe = path.stat().st_size
        spend(optimizer, 1)
        whole = path.read_bytes()
        unbroken = spend(optimizer, 2)
    line_ends = [at for at in range(safe, len(whole) + 1) if whole[at - 1 : at] == b"\n"]
    for cut in sorted({*line_ends, *(at - 1 for at in line_ends[1:]), safe + 9}):
        path.write_bytes(whole[:cut])
        with opened(tmp_path) as optimizer:
            spend(optimizer, 14 - len(optimizer.finished))
        assert stored(tmp_path) == unbroken


def test_a_full_disk_in_mid_line_leaves_a_journal_that_goes_on(tmp_path, monkeypatch):
    with closing(Journal(RunFolder(tmp_path).journal_file)) as journal:
        optimizer = StudyOptimizer(journal.storage, STUDY, 0)
        first = spend(optimizer, 2)[:]
        write = journal._file.write

        def fill_up(data):
            write(data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(journal._file, "write", fill_up)
            optimizer.ask()
        assert stored(tmp_path) == first
        spend(optimizer, 1)
    assert len(stored(tmp_path)) == 3


def test_damage_before_the_last_line_is_reported(tmp_path):
    with opened(tmp_path) as optimizer:
        spend(optimizer, 2)
    path = RunFolder(tmp_path).journal_file
    path.write_bytes(path.read_bytes().replace(b'{"op_code":5', b"{oops", 1))
    with pytest.raises(InputError, match=r"journal\.log is damaged"):
        stored(tmp_path)
