import re

import numpy as np
import pytest
from scipy import stats

from analysis.report.verdicts import verdicts
from analysis.statistics.cells import benchmarks_of
from analysis.statistics.comparisons import comparisons, controls, variant_differences
from analysis.statistics.power import seeds_to_settle, smallest_gains
from hgss_tune.tasks.splits import Part
from tests.analysis.made_up import ample_graph, benchmark_of, final_run, small_graph, study_result

ERM = (70, 72, 74, 76, 78)


@pytest.fixture
def graph(ample):
    return ample


def gaining(*gains):
    return [score + gain for score, gain in zip(ERM, gains, strict=True)]


def pairs(differences):
    return [(str(d.cell.model), str(d.baseline.model)) for d in differences]


def words(benchmark):
    found = verdicts(benchmark)
    return " ".join([*map(str, found.remarks), *found.notes])


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ((5, 6, 5, 6, 5), "better"),
        ((-5, -6, -5, -6, -5), "worse"),
        ((-1, 1, 2, 3, 4), "inconclusive"),
    ],
)
def test_verdicts(graph, gains, verdict):
    benchmark = benchmark_of(study_result(graph), study_result(graph, "hei", gaining(*gains)))
    (comparison,) = comparisons(benchmark)
    assert comparison.verdict == verdict
    assert comparison.test.differences == gains


def test_the_margin_decides_what_is_equivalent(graph):
    results = study_result(graph), study_result(graph, "hei", gaining(-2, -1, 0, 1, 2))
    found = [comparisons(benchmark_of(*results, margin=m))[0].verdict for m in (1, 5)]
    assert found == ["inconclusive", "equivalent"]


def with_noise(graph, gain, seed_noise, split_noise, seeds):
    """Each round of the ten splits has the opposite seed noise of the one before."""
    wave = np.resize([1, -1], 10)
    rounds = [gain + wave * split_noise + (-1) ** n * wave * seed_noise for n in range(seeds // 10)]
    hei = study_result(graph, "hei", (70 + np.concatenate(rounds)).tolist())
    return benchmark_of(study_result(graph, scores=[70] * seeds), hei)


def test_the_seeds_that_a_verdict_asks_for_do_settle_it(graph):
    benchmark = with_noise(graph, 1, seed_noise=2, split_noise=0, seeds=20)
    seeds = seeds_to_settle(comparisons(benchmark)[0])
    # 2.262 · √(8 / seeds) falls below 1 at 41.
    assert seeds == 50
    assert "--seeds 50 (about 3 min of training) has about an even chance" in words(benchmark)
    assert comparisons(with_noise(graph, 1, 2, 0, seeds))[0].verdict == "better"


def test_no_number_of_seeds_mends_splits_that_disagree(graph):
    benchmark = with_noise(graph, 1, seed_noise=0.5, split_noise=3, seeds=20)
    assert seeds_to_settle(comparisons(benchmark)[0]) is None
    assert "No number of seeds" in words(benchmark)


def test_two_pairs_are_too_few_to_say_anything(graph):
    hei = study_result(graph, "hei", [68, 76])
    text = words(benchmark_of(study_result(graph, scores=[70, 72]), hei))
    assert "+1.00 points, 1 win out of 2. There are too few runs to tell." in text
    assert "(95% interval" not in text


def test_equal_scores_are_ties_and_not_losses(graph):
    erm, hei = study_result(graph, scores=[70] * 4), study_result(graph, "hei", [70, 70, 73, 69])
    assert "1 win out of 4, and 2 ties." in words(benchmark_of(erm, hei))


@pytest.mark.parametrize(
    ("control", "penalty", "settings"),
    [
        (gaining(5, 6, 5, 6, 5), "equivalent. The penalty made no difference", "+5.40"),
        (gaining(0, 0, 0.1, 0, 0), "better. The penalty helped", "+0.02"),
    ],
)
def test_a_control_tells_the_penalty_from_the_settings(graph, control, penalty, settings):
    hei = study_result(graph, "hei", gaining(5, 6, 5, 6, 5), control=control)
    benchmark = benchmark_of(study_result(graph), hei, margin=5)
    assert pairs(controls(benchmark)) == [("hei@linkx", "hei@linkx")]
    assert f"hei@linkx against its control: {penalty}" in words(benchmark)
    assert f"with the penalty off, give {settings} points" in words(benchmark)


@pytest.mark.parametrize(("method", "alone"), [("hei", True), ("inpl", False)])
def test_a_control_that_is_not_erm_is_more_than_its_settings(graph, method, alone):
    own = study_result(graph, method, gaining(5, 6, 5, 6, 5), control=gaining(5, 6, 5, 6, 4))
    text = words(benchmark_of(study_result(graph), own))
    assert ("Its settings, with" in text, "and what else it does," in text) == (alone, not alone)


def test_against_adds_a_baseline_and_a_mirrored_pair_is_one_test(graph):
    results = [
        study_result(graph),
        study_result(graph, "hei", gaining(1, 2, 1, 2, 1)),
        study_result(graph, "vrex", gaining(5, 7, 6, 6, 5)),
    ]
    family = comparisons(benchmark_of(*results, against=["hei@linkx"]))
    assert pairs(family) == [
        ("erm@linkx", "hei@linkx"),
        ("hei@linkx", "erm@linkx"),
        ("vrex@linkx", "erm@linkx"),
        ("vrex@linkx", "hei@linkx"),
    ]
    assert [c.verdict for c in family] == ["worse", "better", "better", "better"]
    best = min(family, key=lambda c: c.test.estimate.p_value)
    assert best.judgement.adjusted_p == pytest.approx(3 * best.test.estimate.p_value)


def test_the_smallest_gain_is_where_holms_verdict_turns(graph):
    def first(shift):
        hei = study_result(graph, "hei", gaining(*(shift + gain for gain in (-2, -1, 0, 1, 2))))
        rival = study_result(graph, "vrex", gaining(1, -1, 1, -1, 1))
        benchmark = benchmark_of(study_result(graph), hei, rival)
        return comparisons(benchmark)[0], words(benchmark)

    needed, _ = smallest_gains(first(0)[0])
    assert first(needed + 0.01)[0].verdict == "better"
    comparison, text = first(needed - 0.01)
    assert comparison.verdict == "inconclusive"
    assert comparison.test.estimate.interval()[0] > 0, "but for the correction"
    assert "(95% interval -0.01 to" in text


def test_who_is_compared(graph):
    models = [("erm", "linkx"), ("erm", "anp"), ("inpl", "anp"), ("hei", "anp"), ("hei", "mlp")]
    benchmark = benchmark_of(
        *(study_result(graph, method, backbone=backbone) for method, backbone in models),
        study_result(graph, "inpl", variant="woLayer"),
    )
    assert pairs(comparisons(benchmark)) == [
        ("inpl@linkx (woLayer)", "erm@linkx"),
        ("inpl@anp", "erm@anp"),
        ("inpl@anp", "erm@linkx"),
        ("hei@anp", "erm@anp"),
    ]
    assert pairs(variant_differences(benchmark)) == [("inpl@linkx (woLayer)", "inpl@anp")]
    assert "hei@mlp: no verdict. Its baseline, erm@mlp, was not run." in words(benchmark)


def test_other_protocols_and_shifts_are_never_compared(graph):
    results = [
        study_result(graph),
        study_result(graph, "hei", protocol="nested"),
        study_result(graph, "vrex", shift="degree-low"),
    ]
    assert [comparisons(benchmark) for benchmark in benchmarks_of(results)] == [[], [], []]


def test_seeds_that_share_a_split_are_averaged_first(tmp_path):
    graph = ample_graph(tmp_path, splits=2)
    benchmark = benchmark_of(
        study_result(graph, scores=[70, 70, 70, 70]), study_result(graph, "hei", [71, 72, 73, 78])
    )
    assert comparisons(benchmark)[0].test.differences == (2, 5)
    assert "Too few splits can tell" in words(benchmark)


def test_a_single_split_is_paired_over_seeds(tmp_path):
    graph, hei = ample_graph(tmp_path, splits=1), gaining(1, 2, 3, 4, 5)
    benchmark = benchmark_of(study_result(graph), study_result(graph, "hei", hei))
    assert comparisons(benchmark)[0].judgement.adjusted_p == pytest.approx(
        stats.ttest_rel(hei, ERM).pvalue, rel=0.05
    )
    assert "luck of both the seeds and the nodes" in words(benchmark)


@pytest.mark.parametrize(
    ("gain", "loser", "verdict"),
    [
        *[(9, "hei", "inconclusive"), (0, "hei", "inconclusive"), (-9, "hei", "worse")],
        *[(9, "erm", "better"), (0, "erm", "inconclusive"), (-9, "erm", "inconclusive")],
    ],
)
def test_a_failed_run_counts_against_its_method(graph, gain, loser, verdict):
    def runs(method, score):
        states = ["diverged" if method == loser else "complete", *["complete"] * 4]
        return study_result(
            graph, method, finals=[final_run(score, n, state=s) for n, s in enumerate(states)]
        )

    benchmark = benchmark_of(runs("erm", 70), runs("hei", 70 + gain))
    assert comparisons(benchmark)[0].verdict == verdict
    expected = ("at most", "its own") if loser == "hei" else ("at least", "the baseline's")
    assert re.search("interval {} .* 1 of {} final runs failed".format(*expected), words(benchmark))


def test_the_best_epochs_inside_the_warm_up_are_counted(graph):
    finals = [final_run(70, n, warmup_epochs=10, best_epoch=9 + n) for n in range(5)]
    benchmark = benchmark_of(study_result(graph), study_result(graph, "hei", finals=finals))
    assert "In 2 of 5 final runs the best epoch fell inside the warm-up" in words(benchmark)


@pytest.mark.parametrize(("protocol", "gain", "overlap"), [("shared", 1, 0), ("nested", 9, 0.25)])
def test_only_nodes_that_chose_nothing_decide(tmp_path, protocol, gain, overlap):
    graph = small_graph(tmp_path)
    gains = {"erm": {"full": 70, "untouched": 70}, "hei": {"full": 79, "untouched": 71}}
    results = [study_result(graph, m, [own] * 5, protocol=protocol) for m, own in gains.items()]
    test = comparisons(benchmark_of(*results))[0].test
    tested = [graph.nodes(split, Part.TEST) for split in range(5 if overlap else 1)]
    assert (test.mean, test.overlap, test.nodes) == (gain, overlap, len(np.unique(tested)))
    assert ("--protocol nested" in words(benchmark_of(*results))) == (protocol == "shared")


def test_nested_studies_make_one_cell(graph):
    benchmark = benchmark_of(
        *(
            study_result(
                graph,
                method,
                finals=[final_run(score, split)],
                protocol="nested",
                tuning_split=split,
            )
            for method, scores in (("erm", (70, 72, 74)), ("hei", (71, 74, 77)))
            for split, score in enumerate(scores)
        )
    )
    assert comparisons(benchmark)[0].test.differences == (1, 2, 3)


@pytest.mark.parametrize(("shift", "gain"), [("degree-low", 1), ("hom-low", 2), ("hom-high", 3)])
def test_the_primary_group_is_the_opposite_half(graph, shift, gain):
    hei = study_result(
        graph, "hei", [{"full": 71, "high": 72, "low": 73, "untouched": 0}], shift=shift
    )
    benchmark = benchmark_of(study_result(graph, scores=[70], shift=shift), hei)
    assert comparisons(benchmark)[0].test.mean == gain
    assert "There are too few runs to tell." in words(benchmark)


@pytest.mark.parametrize(("runs", "pairs_with_ten"), [(5, 9), (10, None)])
def test_more_seeds_do_not_bring_back_a_failed_run(graph, runs, pairs_with_ten):
    finals = [final_run(0, state="diverged"), *(final_run(70 + s % 3, s) for s in range(1, runs))]
    erm, hei = study_result(graph, scores=[71] * runs), study_result(graph, "hei", finals=finals)
    (comparison,) = comparisons(benchmark_of(erm, hei))
    expected = pairs_with_ten and comparison.test.outlook([1] * pairs_with_ten).half_width()
    assert smallest_gains(comparison)[1] == expected


def test_variants_of_erm_need_no_baseline(graph):
    assert not verdicts(benchmark_of(study_result(graph, backbone="h2gcn", variant="1"))).remarks
