"""Training what a run still lacks after its search. No test label is opened."""

from collections.abc import Sequence
from contextlib import closing

from analysis.final_runs import StudyFinals, planned
from analysis.rerun_source import RerunSource
from hgss_tune.data.library import reopen_dataset
from hgss_tune.errors import InputError
from hgss_tune.execution.hardware import Resources
from hgss_tune.execution.workers import Workers
from hgss_tune.runs import plugin_copies
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import ranked, read_trials
from hgss_tune.runs.record import RunRecord


def finish(folder: RunFolder, ensemble: bool, resources: Resources) -> None:
    """Choose, and make the final runs, without a report."""
    run = folder.read()
    with folder.locked("summarize"), closing(Workers(resources, "summarize")) as workers:
        studies = planned(folder, run, read_trials(folder, run.studies), run.seeds, None, ensemble)
        refuse_unscored(studies)
        train_missing(folder, run, studies, workers)
        for finals in studies:
            name = finals.study.key.dataset
            finals.blended(reopen_dataset(name, run.datasets[name].fingerprint))


def refuse_unscored(studies: Sequence[StudyFinals]) -> None:
    if not any(ranked(finals.trials) for finals in studies):
        raise InputError("No trial has a score yet, so there is nothing to summarize.")


def train_missing(
    folder: RunFolder, run: RunRecord, studies: list[StudyFinals], workers: Workers
) -> None:
    unfinished = [finals for finals in studies if finals.missing() or finals.undecided]
    if not unfinished:
        return
    plugin_copies.check(folder, run, {name for f in unfinished for name in f.study.components})
    used_gpus = any(launch.device == "cuda" for launch in run.launches)
    if used_gpus and workers.hardware.device == "cpu" and workers.resources.allows_gpus:
        raise InputError(
            f"The search in {folder.path} used GPUs, and there is none here. Where there is one, "
            f"run:\n  {folder.summarize_command}\n"
            "To train here on the CPU all the same, add --device cpu."
        )
    names = {finals.study.key.dataset for finals in unfinished}
    datasets = {name: reopen_dataset(name, run.datasets[name].fingerprint) for name in names}
    tasks = {task for finals in unfinished for task in finals.tasks}
    source = RerunSource(unfinished)
    workers.run(
        source, source.progress, folder, run, [f.study for f in unfinished], datasets, tasks
    )
