"""Opening the test labels, once a choice is saved and its final runs are done."""

from functools import cache

from analysis.final_runs import StudyFinals
from analysis.results import FinalRun, StudyResult
from hgss_tune.data.holdout import Holdout
from hgss_tune.data.library import reopen_dataset
from hgss_tune.runs.final_store import FinalStore
from hgss_tune.runs.finals import HoldoutScores, Rerun
from hgss_tune.runs.record import RunRecord


def scored(run: RunRecord, studies: list[StudyFinals]) -> list[StudyResult]:
    @cache
    def holdout(name: str, shift: str) -> Holdout:
        return Holdout(reopen_dataset(name, run.datasets[name].fingerprint), shift)

    def test_scores(store: FinalStore, rerun: Rerun) -> HoldoutScores:
        stored, key = store.scores(rerun), store.key
        # Those without sizes are of format 1, whose halves were wrong at a median of 0.
        if stored and stored.nodes:
            return stored
        labels, metric = holdout(key.dataset, key.shift), run.datasets[key.dataset].metric
        seen = labels.dataset.supervision(key.tuning_split, key.shift, metric).val_nodes
        if stored and not store.has_logits(rerun):
            groups = stored.groups
        else:
            groups = labels.scores(store.logits(rerun), rerun.split, metric, seen)
        scores = HoldoutScores(groups=groups, nodes=labels.sizes(rerun.split, seen))
        store.save_scores(rerun, scores)
        return scores

    def final_runs(store: FinalStore, reruns: list[Rerun]) -> list[FinalRun]:
        found = []
        for result in filter(None, map(store.result, reruns)):
            complete = result.state == "complete"
            scores = test_scores(store, result.rerun) if complete else HoldoutScores(groups={})
            found.append(FinalRun(result, scores.groups, scores.nodes))
        return found

    return [
        StudyResult(
            finals.store.folder,
            run,
            finals.study,
            finals.trials,
            finals.choice,
            final_runs(finals.store, finals.final_reruns()),
            final_runs(finals.store, finals.sweep_reruns()),
            final_runs(finals.store, finals.control_reruns()),
        )
        for finals in studies
    ]
