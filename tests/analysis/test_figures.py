import numpy as np
import pytest

from analysis.report.figures import KINDS, pictures
from analysis.report.figures.canvas import few_enough
from analysis.report.figures.search import importances
from analysis.statistics.cells import benchmarks_of
from tests.analysis.made_up import benchmark_of, searched_result, study_result, trial

pytestmark = pytest.mark.figures


def axes_of(kind, *results):
    (drawing,) = KINDS[kind][1](benchmarks_of(results))
    return drawing.figure.axes


def test_only_figures_with_data_are_drawn(graph):
    names = [
        p.name for p in pictures(benchmarks_of([study_result(graph, trials=[trial(0, 70.0)])]))
    ]
    assert names == ["homophily__small"]


def test_names_that_differ_in_case_get_files_of_their_own(graph):
    results = [study_result(graph, name=name, trials=[]) for name in ("Web", "web")]
    assert [p.name for p in pictures(benchmarks_of(results))] == [
        "homophily__Web",
        "homophily__web-2",
    ]


def test_progress_is_the_best_so_far(graph):
    values = [(None, "diverged"), (60.0, "pruned"), (None, "interrupted"), (70.0,), (65.0,)]
    trials = [trial(number, *outcome) for number, outcome in enumerate(values)]
    (ax,) = axes_of("progress", study_result(graph, trials=trials))
    np.testing.assert_equal(ax.lines[0].get_ydata(), [np.nan, 60, 70, 70])


def test_importance_finds_the_setting_that_matters(graph):
    (cell,) = benchmark_of(searched_result(graph, "hei", 70, num_trials=60)).cells.values()
    shares = importances(cell)
    assert shares.pop("method.penalty_weight") > 0.5
    assert max(shares.values()) < 0.15


@pytest.mark.parametrize("best", [1e-4, 1e-2])
def test_importance_sees_a_value_that_the_search_settled_on(graph, best):
    rates = [*np.linspace(2e-4, 9e-3, 8), *[best] * 32]
    trials = [trial(n, 70.0 + (lr == best), **{"optim.lr": lr}) for n, lr in enumerate(rates)]
    (cell,) = benchmark_of(study_result(graph, trials=trials)).cells.values()
    assert importances(cell)["optim.lr"] == pytest.approx(1)


def test_shift_bars_show_the_opposite_half(graph):
    scores = [{"full": 50, "high": 60, "low": 40}]
    results = [study_result(graph, scores=scores, shift=s) for s in ("hom-low", "hom-high")]
    (ax,) = axes_of("shift", *results)
    bars = {
        bars.get_label(): bars[0].get_width() for bars in ax.containers if hasattr(bars, "patches")
    }
    assert bars == {"trained on High, tested on Low": 40, "trained on Low, tested on High": 60}


def test_histograms_follow_the_shift(graph):
    homophily, _ = axes_of("homophily", study_result(graph, shift="hom-high"))
    train, test = ([bar.get_height() for bar in bars] for bars in homophily.containers)
    assert (sum(train), sum(test)) == pytest.approx((100, 100))
    assert sum(train[:4]) == 0 < sum(test[:4])


def test_many_models_are_shared_out_by_backbone(graph):
    results = [study_result(graph, f"m{n}", backbone=b) for b in ("a", "b") for n in range(11)]
    results += [study_result(graph, backbone=f"c{n}") for n in range(9)]
    cells = list(benchmark_of(*results).cells.values())
    assert [len(own) for own in few_enough(cells)] == [11, 11, 7, 2]
