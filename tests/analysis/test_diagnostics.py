import pytest

from analysis.report.diagnostics import diagnostics
from analysis.report.hints import hints
from hgss_tune.spaces.ranges import Choices, Interval
from tests.analysis.made_up import RANGES, benchmark_of, final_run, study_result, trial


def findings(*results):
    benchmark = benchmark_of(*results)
    remarks = [*diagnostics(benchmark).remarks, *hints(benchmark).remarks]
    return {remark.finding: remark.text for remark in remarks}


def with_logs(graph, weight=1.0, **result):
    trials = [trial(0, 70.0, **{"method.penalty_weight": weight})]
    return study_result(graph, "hei", trials=trials, finals=[final_run(90, **result)])


def test_a_healthy_study_has_none(graph):
    assert findings(study_result(graph), study_result(graph, "hei")) == {}


@pytest.mark.parametrize(
    ("key", "allowed", "value", "end"),
    [
        ("optim.lr", Interval(low=1e-4, high=1e-2, log=True), 9e-3, "top"),
        ("optim.lr", Interval(low=1e-4, high=1e-2, log=True), 1.1e-4, "bottom"),
        ("optim.lr", Interval(low=1e-4, high=1e-2, log=True), 3e-4, None),
        ("backbone.hidden", Choices(choices=(16, 64, 32)), 64, "top"),
        ("backbone.hidden", Choices(choices=(16, 64)), 64, None),
        ("backbone.layers", Interval(low=1, high=4), 1, None),  # there is nothing below
        ("backbone.layers", Interval(low=2, high=4), 2, "bottom"),
        ("train.feature_norm", Choices(choices=("none", "row", "standard")), "none", None),
    ],
)
def test_edge_of_range(graph, key, allowed, value, end):
    trials = [trial(number, 70.0, **{key: value}) for number in range(10)]
    found = findings(study_result(graph, trials=trials, study={"ranges": {key: allowed}}))
    assert (f"at the {end} of" in found["edge of range"]) if end else not found


@pytest.mark.parametrize(("on_edge", "trials"), [(1, 10), (5, 5)])
def test_an_edge_that_chance_may_have_reached_is_no_hint(graph, on_edge, trials):
    widths = [64] * on_edge + [32] * (trials - on_edge)
    trials = [trial(n, 80.0 - n, **{"backbone.hidden": width}) for n, width in enumerate(widths)]
    assert not findings(study_result(graph, trials=trials))


@pytest.mark.parametrize(
    ("weight", "loss", "penalty", "nil"),
    [(1, 0.5, 1e-3, True), (100, 0.5, 1e-3, False), (1, 1e-5, 1e-5, True), (0, 0.5, 0, False)],
)
def test_nil_penalty(graph, weight, loss, penalty, nil):
    hei = with_logs(graph, weight, curves={"loss": loss, "penalty": penalty})
    assert ("nil penalty" in findings(hei)) == nil


def test_a_penalty_is_not_judged_by_an_epoch_of_its_warm_up(graph):
    nil = {"curves": {"loss": 0.5, "penalty": 0.0}, "warmup_epochs": 5}
    assert [list(findings(with_logs(graph, **nil, best_epoch=best))) for best in (5, 6)] == [
        [],
        ["nil penalty"],
    ]


@pytest.mark.parametrize(("control", "idle"), [(90, True), (60, False)])
def test_a_nil_penalty_that_beats_its_control_has_acted(ample, control, idle):
    finals = [final_run(90 - i, i, i, curves={"loss": 0.5, "penalty": 0.0}) for i in range(5)]
    scores = [control - i + i % 2 for i in range(5)]
    text = findings(study_result(ample, "hei", finals=finals, control=scores))["nil penalty"]
    assert ("did little" in text, "acted earlier" in text) == (idle, not idle)


@pytest.mark.parametrize(
    ("shares", "weights", "expected"),
    [
        ([0.97, 0.03], [[1, 0.5], [0, 0.5]], ["environments collapsed"]),
        ([0.5, 0.5], [[0.5, 0.51], [0.5, 0.49]], ["environments alike"]),
        ([0.5, 0.5], [[1, 0], [0, 1]], []),
        ([1.0], [[1, 1]], []),
    ],
)
def test_environments(graph, shares, weights, expected):
    curves = {f"env_share/{k}": share for k, share in enumerate(shares)}
    result = with_logs(graph, curves=curves, explanation={"z": [0, 1], "env_weights": weights})
    assert list(findings(result)) == expected


def test_below_the_majority_class(graph):
    constant = benchmark_of(study_result(graph, scores=[0])).majority[0]["full"]
    assert list(findings(study_result(graph, scores=[constant - 1]))) == [
        "below the majority class"
    ]
    assert not findings(study_result(graph, scores=[constant]))


@pytest.mark.parametrize(("best", "gain", "late"), [(7, 5, False), (8, 5, True), (8, 1, False)])
def test_search_still_improving_by_more_than_seed_noise(graph, best, gain, late):
    trials = [trial(number, 70.0 + gain * (number >= best)) for number in range(10)]
    assert ("search still improving" in findings(study_result(graph, trials=trials))) == late


@pytest.mark.parametrize(
    ("epochs", "best", "late"), [(100, 99, True), (100, 60, False), (50, 49, False)]
)
def test_training_still_improving(graph, epochs, best, late):
    result = study_result(graph, finals=[final_run(90, epochs=epochs, best_epoch=best)])
    assert ("training still improving" in findings(result)) == late


def test_failures_are_counted(graph):
    trials = [trial(0, None, "diverged"), trial(1, None, "out_of_memory")]
    assert "1 diverged, 1 out of memory" in findings(study_result(graph, trials=trials))["no score"]
    finals = [final_run(90), final_run(0, 1, state="diverged")]
    assert "1 diverged, of 2" in findings(study_result(graph, finals=finals))["failed final runs"]


def test_a_failed_run_says_nothing_about_the_penalty(graph):
    result = with_logs(graph, curves={"loss": 0.5, "penalty": 0}, state="diverged")
    assert list(findings(result)) == ["failed final runs"]


def test_a_method_with_a_wider_backbone_is_pointed_out(graph):
    wider = {"ranges": RANGES | {"backbone.hidden": Choices(choices=(16, 32, 512))}}
    found = findings(study_result(graph), study_result(graph, "hei", study=wider))
    assert "16, 32, 512 for hei@linkx" in found["unequal ranges"]
