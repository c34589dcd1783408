"""Opening the test labels, once a choice is saved and its final runs are done."""

from functools import cache

from analysis.final_runs import StudyFinals
from analysis.results import FinalRun, StudyResult
from hgss_tune.data.holdout import Holdout
from hgss_tune.data.library import reopen_dataset
from hgss_tune.runs.finals import HoldoutScores, Rerun
from hgss_tune.runs.record import RunRecord


def scored(run: RunRecord, studies: list[StudyFinals]) -> list[StudyResult]:
    @cache
    def holdout(name: str) -> Holdout:
        return Holdout(reopen_dataset(name, run.datasets[name].fingerprint))

    def final_run(finals: StudyFinals, rerun: Rerun) -> FinalRun:
        store, key = finals.store, finals.study.key
        result, scores = store.result(rerun), store.scores(rerun)
        assert result
        if scores is None and result.state == "complete":
            labels, metric = holdout(key.dataset), run.datasets[key.dataset].metric
            seen = labels.dataset.supervision(key.tuning_split, key.shift, metric).val_nodes
            groups = labels.scores(store.logits(rerun), rerun.split, metric, seen)
            scores = HoldoutScores(groups=groups)
            store.save_scores(rerun, scores)
        return FinalRun(result, scores.groups if scores else {})

    return [
        StudyResult(
            finals.store.folder,
            run,
            finals.study,
            finals.trials,
            finals.choice,
            [final_run(finals, rerun) for rerun in (finals.choice.finals if finals.choice else ())],
            [final_run(finals, rerun) for rerun in finals.sweep_reruns()],
        )
        for finals in studies
    ]
