from analysis.final_runs import StudyFinals
from hgss_tune.runs.finals import RerunResult
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import Trial
from hgss_tune.runs.record import DatasetRecord, RunRecord, Study, StudyKey, Sweep

KEY = StudyKey(dataset="g", shift="none", backbone="mlp", method="hei")
STUDY = Study(key=KEY, trials=5, epochs=9, ranges={}, start={"method.num_envs": 6})
DATASET = DatasetRecord(fingerprint="f", metric="accuracy", num_splits=3, catalogued=False)
RUN = RunRecord(seed=0, protocol="shared", datasets={"g": DATASET}, studies=(STUDY,))
TRIALS = [
    Trial(number=number, values={"method.num_envs": number + 2}, seed=number, state=s, value=value)
    for number, (s, value) in enumerate(
        [("complete", 60), ("complete", 90), ("diverged", None), ("pruned", 70), ("complete", 80)]
    )
]


def selected(folder, scores, run=RUN):
    """`scores` gives each candidate's validation scores with the fresh seeds."""
    finals = StudyFinals(RunFolder(folder), run, STUDY, TRIALS, seeds=5)
    reruns = finals.missing()
    assert [rerun.trial for rerun in reruns] == [1] * 3 + [4] * 3 + [3] * 3
    assert {rerun.split for rerun in reruns} == {0}
    assert len({rerun.seed for rerun in reruns} - set(range(5))) == 3
    for rerun in reruns:
        assert finals.choice is None
        assert not finals.job(rerun).predict
        score = scores[rerun.trial].pop()
        state = "diverged" if score is None else "complete"
        finals.store.save_result(RerunResult(rerun=rerun, state=state, validation=score), None)
    return finals, finals.missing()


def test_the_best_mean_wins_over_the_luckiest_trial(tmp_path):
    finals, reruns = selected(tmp_path, {1: [95, 50, 50], 4: [70, 70, 70], 3: [99, 99, None]})
    assert finals.store.choice().trial == 4
    assert [(r.trial, r.seed, r.split) for r in reruns] == [(4, i, i % 3) for i in range(5)]
    assert finals.job(reruns[0]).values == TRIALS[4].values


def test_a_sweep_changes_one_setting_of_the_choice(tmp_path):
    sweep = Sweep(method="hei", setting="method.num_envs", values=(2, 12))
    run = RUN.model_copy(update={"sweeps": (sweep,)})
    finals, reruns = selected(tmp_path, {1: [9] * 3, 4: [1] * 3, 3: [1] * 3}, run)
    counts = [finals.job(rerun).values["method.num_envs"] for rerun in reruns]
    assert counts == [3] * 5 + [2] * 5 + [12] * 5
    assert len({rerun.name for rerun in reruns}) == 15
