"""From run folders to a report: train what is missing, score it, write it up."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from analysis.best import write_best
from analysis.final_runs import RerunSource, StudyFinals
from analysis.report import write_report
from analysis.scoring import scored
from hgss_tune.data.library import reopen_dataset
from hgss_tune.errors import InputError
from hgss_tune.execution.hardware import Resources
from hgss_tune.execution.workers import Workers
from hgss_tune.runs.folder import RunFolder, latest_run
from hgss_tune.runs.journal import ranked, read_trials
from hgss_tune.runs.record import RunRecord, StudyKey
from hgss_tune.spaces import plugins


def summarize(
    paths: Sequence[Path], seeds: int | None, out: Path | None, resources: Resources
) -> None:
    folders = [RunFolder(path) for path in paths]
    if not folders:
        folders = [latest_run()]
        print(f"Summarizing the latest run, {folders[0].path}.", file=sys.stderr)
    if len(folders) > 1 and out is None:
        raise InputError("Several runs make one report. Say where with --out DIR.")
    if out and out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Name a folder.")
    runs = {folder: folder.read() for folder in folders}
    _refuse_clashes(folders, runs)

    with ExitStack() as locks:
        studies = {}
        for folder, run in runs.items():
            locks.enter_context(folder.locked("summarize"))
            plugins.load_stored(folder, run.plugins)
            trials = read_trials(folder, run.studies)
            studies[folder] = [
                StudyFinals(folder, run, s, trials[s.key], seeds or run.seeds) for s in run.studies
            ]
        if not any(ranked(finals.trials) for own in studies.values() for finals in own):
            raise InputError("No trial has a score yet, so there is nothing to summarize.")
        with Workers(resources) as workers:
            for folder, run in runs.items():
                _train_missing(folder, run, studies[folder], workers)
        for path in (p for own in studies.values() for f in own for p in f.out_of_memory()):
            print(f"A re-run was out of memory. To try it again, delete {path}", file=sys.stderr)
        results = [result for f, run in runs.items() for result in scored(run, studies[f])]
        out = out or folders[0].report
        write_best(results, out / "best")
        write_report(results, out)
    print(f"The report is in {out}; open {out / 'index.html'}.", file=sys.stderr)


def _train_missing(
    folder: RunFolder, run: RunRecord, studies: list[StudyFinals], workers: Workers
) -> None:
    unfinished = [finals for finals in studies if finals.missing()]
    if not unfinished:
        return
    resources = workers.resources
    chose_cpu = resources.device == "cpu" or resources.gpus == 0
    used_gpus = any(launch.device == "cuda" for launch in run.launches)
    if used_gpus and workers.hardware.device == "cpu" and not chose_cpu:
        command = shlex.join(["python", *sys.orig_argv[1:]])
        raise InputError(
            f"The search in {folder.path} used GPUs, and there is none here. Where there is one, "
            f"run:\n  {command}\nTo train here on the CPU all the same, add --device cpu."
        )
    names = {finals.study.key.dataset for finals in unfinished}
    datasets = {name: reopen_dataset(name, run.datasets[name].fingerprint) for name in names}
    tasks = {task for finals in unfinished for task in finals.tasks}
    source = RerunSource(unfinished)
    workers.run(source, source.progress, run, [f.study for f in unfinished], datasets, tasks)


def _refuse_clashes(folders: Sequence[RunFolder], runs: dict[RunFolder, RunRecord]) -> None:
    holders: dict[StudyKey, RunFolder] = {}
    first_seen: dict[str, RunFolder] = {}
    for folder in folders:
        for study in runs[folder].studies:
            if study.key in holders:
                other = holders[study.key].path
                raise InputError(f"Both {other} and {folder.path} hold the study {study.key}.")
            holders[study.key] = folder
        for name, dataset in runs[folder].datasets.items():
            first = first_seen.setdefault(name, folder)
            if runs[first].datasets[name] != dataset:
                raise InputError(
                    f"{name} has other data or another metric in {folder.path} than in "
                    f"{first.path}, so they cannot share a table."
                )
