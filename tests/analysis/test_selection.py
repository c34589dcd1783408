import pytest

from analysis.selection.final_runs import planned
from hgss_tune.spaces.ranges import Choices
from hgss_tune.storage.runs.finals import RerunResult
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.storage.runs.record import DatasetRecord, RunRecord, Study, StudyKey, Sweep

DATASET = DatasetRecord(fingerprint="f", metric="accuracy", num_splits=3, catalogued=False)
WIDTH, ENVS, WEIGHT = "backbone.hidden", "method.num_envs", "method.penalty_weight"
WIDTHS = Choices(choices=(8, 16, 32, 64, 128))
OUTCOMES = [
    ("complete", 60),
    ("complete", 90),
    ("diverged", None),
    ("pruned", 75),
    ("complete", 80),
]


def study(method, backbone="mlp", widths=WIDTHS, **start):
    """With its trials. Their ranking is 1, 4, 3, 0, and ERM tried the widths in reverse."""
    key = StudyKey(dataset="g", shift="none", backbone=backbone, method=method)
    start = {WIDTH: 8} if method == "erm" else {WIDTH: 8, ENVS: 6, WEIGHT: 1.0} | start
    trials = []
    for number, (state, value) in enumerate(OUTCOMES):
        width = widths.nearest(WIDTHS.choices[-1 - number if method == "erm" else number])
        values = start | {WIDTH: width} | ({} if method == "erm" else {ENVS: number + 2})
        trials.append(Trial(number=number, values=values, seed=number, state=state, value=value))
    return Study(key=key, trials=5, epochs=9, ranges={WIDTH: widths}, start=start), trials


def plan(folder, *studies, **record):
    record = {"seed": 0, "protocol": "shared"} | record
    run = RunRecord(datasets={"g": DATASET}, studies=tuple(own for own, _ in studies), **record)
    return planned(RunFolder(folder), run, {own.key: trials for own, trials in studies}, seeds=5)


def select(finals, scores):
    """`scores` gives, by width, the validation scores with the fresh seeds."""
    left = {width: list(own) for width, own in scores.items()}
    for rerun in finals.next_reruns():
        job = finals.job(rerun)
        assert not job.predict
        score = left.setdefault(job.values[WIDTH], [1, 1, 1]).pop()
        state = "diverged" if score is None else "complete"
        finals.store.save_result(RerunResult(rerun=rerun, state=state, validation=score), None)


def to_run(finals, *settings):
    jobs = map(finals.job, finals.next_reruns())
    return [(*(job.values[key] for key in settings), job.task.split, job.seed) for job in jobs]


def test_the_best_mean_wins_over_the_luckiest_trial(tmp_path):
    (erm,) = plan(tmp_path, study("erm"))
    assert [rerun.trial for rerun in erm.next_reruns()] == [1] * 3 + [4] * 3 + [3] * 3
    assert {rerun.split for rerun in erm.next_reruns()} == {0}
    assert len({rerun.seed for rerun in erm.next_reruns()} - set(range(5))) == 3
    select(erm, {64: [95, 50, 50], 8: [70, 70, 70], 16: [99, 99, None]})
    assert to_run(erm, WIDTH) == [(8, seed % 3, seed) for seed in range(5)]
    assert erm.store.choice().trial == 4


def test_methods_on_a_backbone_run_the_same_finalists_with_the_same_seeds(tmp_path):
    erm, hei, apart = plan(tmp_path, study("erm"), study("hei"), study("hei", "gcn"))
    assert to_run(erm, WIDTH) == to_run(hei, WIDTH)
    assert {width for width, *_ in to_run(erm, WIDTH)} == {64, 8, 16, 128}
    # A finalist of its own keeps its method settings, and a lent one gets those of its best trial.
    assert {row[:2] for row in to_run(hei, WIDTH, ENVS)} == {(16, 3), (128, 6), (64, 3), (8, 3)}
    assert [rerun.trial for rerun in apart.next_reruns()] == [1] * 3 + [4] * 3 + [3] * 3


@pytest.mark.parametrize(("with_16", "chosen"), [([70, 72, 74], 64), ([76, 78, 80], 16)])
def test_a_method_leaves_the_common_winner_only_for_a_clear_lead(tmp_path, with_16, chosen):
    erm, hei = plan(tmp_path, study("erm"), study("hei"))
    select(erm, {64: [78, 80, 82], 16: [58, 60, 62]})
    assert (erm.next_reruns(), erm.choice) == ([], None), "it waits for the pool"
    select(hei, {64: [69, 71, 73], 16: with_16})
    assert [to_run(own, WIDTH)[0][0] for own in (erm, hei)] == [64, chosen]


def test_a_lent_setting_stays_within_the_takers_range(tmp_path):
    _, hei = plan(tmp_path, study("erm"), study("hei", widths=Choices(choices=(16, 32))))
    assert {width for width, *_ in to_run(hei, WIDTH)} == {16, 32}


def test_a_trial_far_behind_is_no_finalist(tmp_path):
    erm, trials = study("erm")
    (finals,) = plan(tmp_path, (erm, trials[:2]))
    assert len({rerun.trial for rerun in finals.next_reruns()}) == 1


def test_a_control_and_a_sweep_each_change_one_setting_of_the_choice(tmp_path):
    sweep = Sweep(method="hei", setting=ENVS, values=(2, 12))
    (hei,) = plan(tmp_path, study("hei"), sweeps=(sweep,))
    select(hei, {16: [9] * 3})
    assert to_run(hei, WIDTH, WEIGHT, ENVS) == [
        (16, weight, count, seed % 3, seed)
        for weight, count in [(1, 3), (0, 3), (1, 2), (1, 12)]
        for seed in range(5)
    ]
    assert len({rerun.name for rerun in hei.next_reruns()}) == 20


def test_a_penalty_that_is_off_already_trains_no_control(tmp_path):
    (hei,) = plan(tmp_path, study("hei", **{WEIGHT: 0.0}))
    select(hei, {})
    assert hei.next_reruns() == hei.final_reruns() == hei.control_reruns()
