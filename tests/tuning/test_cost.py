"""What a search spends on width, and on each candidate of `auto`."""

import math
from collections import Counter

import pytest
from optuna.storages import InMemoryStorage

from hgss_tune.settings import WIDTH
from hgss_tune.spaces.ranges import Choices, Interval
from hgss_tune.spaces.scopes import NAME
from hgss_tune.storage.runs.record import Study, StudyKey
from hgss_tune.tuning.optimizer import StudyOptimizer

KEY = StudyKey(dataset="demo", shift="none", backbone="mlp", method="erm")
CHOICES = Choices(choices=(16, 32, 64, 128, 256, 512))
X = Interval(low=0.0, high=1.0)


def spent(study, score, work, seed=0):
    optimizer = StudyOptimizer(InMemoryStorage(), study, seed)
    while optimizer.unclaimed:
        trial = optimizer.ask()
        cost = {"epochs": 10, "epoch_work": work(trial.values)}
        value = score(trial.values)
        state = "diverged" if value is None else "complete"
        optimizer.tell(trial.number, state=state, value=value, **cost)
    return [trial.values for trial in optimizer.finished]


def widths(gain_per_doubling, allowed=CHOICES, price=0.5, seed=0, trials=40):
    space = {"ranges": {WIDTH: allowed, "x": X}, "start": {WIDTH: allowed.nearest(32), "x": 0.5}}
    study = Study(key=KEY, trials=trials, epochs=10, price=price, **space)
    tried = spent(
        study,
        lambda v: gain_per_doubling * math.log2(v[WIDTH]) + v["x"] / 10,
        lambda v: v[WIDTH],
        seed,
    )
    return [values[WIDTH] for values in tried]


@pytest.mark.parametrize("allowed", [CHOICES, Interval(low=16, high=512, log=True)])
@pytest.mark.parametrize("seed", range(3))
def test_it_starts_narrow_and_widens_step_by_step_where_width_pays_its_price(allowed, seed):
    paying = widths(1.0, allowed, seed=seed)
    assert max(paying[:10]) <= 64
    assert all(width <= 2 * max(paying[:at]) for at, width in enumerate(paying) if at >= 10)
    assert 512 in paying[:20]
    assert max(widths(0.25, allowed, seed=seed)) <= 64


def test_a_study_without_a_price_follows_the_score_alone():
    assert max(widths(0.25, price=0)[:10]) > 64
    assert Counter(widths(0.25, price=0)[20:]).most_common(1)[0][0] == 512


def test_it_starts_at_the_narrowest_of_wide_choices():
    tried = widths(1.0, Choices(choices=(1024, 256)), trials=12)
    assert (set(tried[:10]), tried[10]) == ({256}, 1024)


def test_a_grid_is_tried_whole_even_where_width_does_not_pay():
    study = Study(
        key=KEY, trials=99, epochs=10, price=1, ranges={WIDTH: CHOICES}, start={WIDTH: 16}
    )
    tried = spent(study, lambda _: 0.0, lambda values: values[WIDTH])
    assert sorted(values[WIDTH] for values in tried) == list(CHOICES.choices)


def portfolio(scores, works, sign=1):
    ranges = {NAME: Choices(choices=tuple(scores))} | {f"{name}/x": X for name in scores}
    start = {NAME: "a"} | {f"{name}/x": 0.5 for name in scores}
    key = KEY.model_copy(update={"backbone": "auto"})
    study = Study(key=key, trials=60, epochs=10, price=0.5, ranges=ranges, start=start)
    study = study.model_copy(update={"sign": sign})
    tried = spent(study, lambda values: scores[values[NAME]], lambda values: works[values[NAME]])
    return Counter(values[NAME] for values in tried)


@pytest.mark.parametrize(("scores", "sign"), [((50, 70, 60), 1), ((0.7, 0.5, 0.6), -1)])
def test_the_better_candidate_gets_more_trials_and_none_is_dropped(scores, sign):
    trials = portfolio(dict(zip("abc", scores, strict=True)), dict.fromkeys("abc", 1), sign)
    assert trials["b"] > 2 * trials["c"] > 2 * trials["a"] > 6


def test_of_two_equal_candidates_the_cheaper_gets_more_trials():
    trials = portfolio({"a": 50, "b": 50}, {"a": 20, "b": 1})
    assert trials["b"] > 2 * trials["a"] > 6


def test_a_candidate_without_any_score_or_work_does_not_take_the_budget():
    assert portfolio({"a": None, "b": 50}, {"a": 0, "b": 1})["b"] > 40


def test_a_wide_default_is_tried_narrow_next_and_leads_no_further_unless_it_was_better():
    space = {"ranges": {WIDTH: CHOICES, "x": X}, "start": {WIDTH: 128, "x": 1.0}}
    study = Study(key=KEY, trials=20, epochs=10, price=0.5, **space)
    tried = spent(study, lambda values: 100 * values["x"], lambda values: values[WIDTH])
    assert tried[:2] == [study.start, study.start | {WIDTH: 64}]
    assert max(values[WIDTH] for values in tried) == 128


def test_choices_may_mix_words_and_numbers():
    ranges = {"k": Choices(choices=("all", 5, 10)), "x": X}
    study = Study(key=KEY, trials=20, epochs=10, ranges=ranges, start={"k": "all", "x": 0.5})
    tried = spent(study, lambda values: values["x"], lambda _: 1)
    assert {values["k"] for values in tried[10:]} == {"all", 5, 10}
