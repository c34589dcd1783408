"""Unpruned random searches, recorded once and kept in a folder."""

import json
from pathlib import Path

import optuna

from benchmarks.searches import Curve, study_on, trained
from hgss_tune.files import write_text
from hgss_tune.settings import Value
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.tuning.parameters import distribution_of

TRIALS = 100

Recording = list[tuple[dict[str, Value], Curve]]


def random_search(folder: Path, dataset: str, method: str, seed: int) -> Recording:
    path = folder / f"{dataset}-{method}-{seed}.json"
    if not path.exists():
        study = study_on(dataset, method)
        sampler = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        ranges = {key: distribution_of(allowed) for key, allowed in study.ranges.items()}
        rows = []
        for number in range(TRIALS):
            values = study.start | sampler.ask(ranges).params
            trial = Trial(number=number, values=values, seed=seed * TRIALS + number)
            run = trained(study, trial)
            rows.append((values, list(run.scores)))
        write_text(path, json.dumps(rows))
    return [(values, Curve(scores)) for values, scores in json.loads(path.read_bytes())]
