"""Opening the test labels, once a choice is saved and its final runs are done."""

from functools import cache

from analysis.selection.final_runs import StudyFinals
from analysis.statistics.results import FinalRun, StudyResult
from hgss_tune.datasets.dataset import Dataset
from hgss_tune.datasets.holdout import Holdout
from hgss_tune.storage.graphs.library import reopen_dataset
from hgss_tune.storage.runs.final_store import FinalStore
from hgss_tune.storage.runs.finals import Blend, HoldoutScores, Rerun, RerunResult
from hgss_tune.storage.runs.record import RunRecord


def scored(run: RunRecord, studies: list[StudyFinals]) -> list[StudyResult]:
    @cache
    def dataset(name: str) -> Dataset:
        return reopen_dataset(name, run.datasets[name].fingerprint)

    @cache
    def holdout(name: str, shift: str) -> Holdout:
        return Holdout(dataset(name), shift)

    def test_scores(store: FinalStore, rerun: Rerun) -> HoldoutScores:
        stored, key = store.scores(rerun), store.key
        # Earlier formats stored fewer groups. Their logits give all of today's.
        if stored and (stored.resampled is not None or not store.has_logits(rerun)):
            return stored
        labels, metric = holdout(key.dataset, key.shift), run.datasets[key.dataset].metric
        asked = store.logits(rerun), rerun.split, metric, key.tuning_split
        scores = HoldoutScores(
            groups=labels.scores(*asked),
            nodes=labels.sizes(rerun.split, key.tuning_split),
            resampled=labels.resampled(*asked),
        )
        store.save_scores(rerun, scores)
        return scores

    def final_runs(store: FinalStore, reruns: list[Rerun]) -> list[FinalRun]:
        found = []
        for result in filter(None, map(store.result, reruns)):
            complete = result.state == "complete"
            scores = test_scores(store, result.rerun) if complete else HoldoutScores(groups={})
            found.append(FinalRun(result, scores.groups, scores.nodes, scores.resampled or ()))
        return found

    def blend_run(store: FinalStore, blend: Blend) -> FinalRun:
        rerun, labels = blend.members[0][0], holdout(store.key.dataset, store.key.shift)
        blended = labels.target.blended((store.logits(own), w) for own, w in blend.members)
        logits, tuned = labels.target.outputs(blended), store.key.tuning_split
        scores = labels.scores(logits, rerun.split, run.datasets[store.key.dataset].metric, tuned)
        result = RerunResult(rerun=rerun, state="complete", validation=blend.validation)
        return FinalRun(result, scores, labels.sizes(rerun.split, tuned))

    def study_result(finals: StudyFinals) -> StudyResult:
        store = finals.store
        blends = finals.blended(dataset(store.key.dataset))
        return StudyResult(
            store.folder,
            run,
            finals.study,
            finals.trials,
            finals.choice,
            final_runs(store, finals.final_reruns()),
            final_runs(store, finals.sweep_reruns()),
            final_runs(store, finals.control_reruns()),
            blends,
            [blend_run(store, blend) for blend in blends],
            store.old_warmup_rule,
            chose_alone=finals.study.chose_alone and len(finals.pool) == 1,
        )

    return list(map(study_result, studies))
