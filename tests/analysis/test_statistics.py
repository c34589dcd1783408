import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analysis.statistics.estimates import (
    ALPHA,
    Estimate,
    PairedTest,
    explained_share,
    holm,
    holm_level,
    judged,
    random_effects,
)
from benchmarks.false_verdicts import Mix, NodeMix, false_shares

p_values = st.lists(st.floats(0, 0.1), max_size=6)


def paired(runs, overlap=0.25, nodes=10**9):
    """On so many test nodes that their luck is nil."""
    return PairedTest(runs, np.zeros((len(runs), 100)), nodes, overlap)


def once_each(differences, overlap):
    return paired([[difference] for difference in differences], overlap)


def on_nodes(differences):
    """From each run's difference on each node, with a node in each lot."""
    nodes = differences.shape[1]
    resampled = (differences.sum(axis=1, keepdims=True) - differences) / (nodes - 1)
    return PairedTest(differences.mean(axis=1, keepdims=True).tolist(), resampled, nodes)


def test_corrected_interval_by_hand():
    # Mean 2 and variance 2.5; (1/5 + 1/4) · 2.5 = 1.125; t with 4 degrees of freedom is 2.776445.
    test = once_each((0, 1, 2, 3, 4), overlap=0.25)
    assert test.estimate.interval() == pytest.approx((2 - 2.944865, 2 + 2.944865))
    assert test.estimate.p_value == pytest.approx(2 * stats.t.sf(2 / 1.125**0.5, 4))
    assert test.wins == 4
    # With ten pairs: 2.262157 · √((1/10 + 1/4) · 2.5).
    assert test.outlook([1] * 10).half_width() == pytest.approx(2.116054)


@given(st.integers(0, 1000), st.integers(3, 12))
def test_without_overlap_it_is_scipys_paired_test(seed, pairs):
    ours, theirs = np.random.default_rng(seed).normal(70, 5, size=(2, pairs))
    test, expected = once_each(ours - theirs, 0.0).estimate, stats.ttest_rel(ours, theirs)
    assert test.p_value == pytest.approx(expected.pvalue)
    assert test.interval() == pytest.approx(tuple(expected.confidence_interval()))
    sides = [(-3, "greater"), (3, "less")]
    one_sided = [stats.ttest_1samp(ours - theirs, end, alternative=way) for end, way in sides]
    assert test.p_equivalent(3) == pytest.approx(max(side.pvalue for side in one_sided))


def test_the_overlap_multiplies_split_noise_and_not_seed_noise():
    by_seeds = [[mean - 2, mean, mean + 2] for mean in (-0.1, 0, 0.1, 0, 0)]
    assert paired(by_seeds).seed_variance == pytest.approx(4)
    assert paired(by_seeds).estimate.error == pytest.approx((4 / 15) ** 0.5)
    by_splits = paired([[mean] * 3 for mean in range(5)])
    assert by_splits.split_variance(by_splits.seed_variance) == 2.5
    assert by_splits.estimate.error == pytest.approx(1.125**0.5)


@given(st.integers(0, 1000), st.integers(2, 10), st.integers(2, 5))
def test_the_outlook_for_the_same_runs_is_the_estimate_and_more_seeds_narrow_it_to_a_floor(
    seed, splits, seeds
):
    random = np.random.default_rng(seed)
    runs = random.normal(size=(splits, 1)) + random.normal(size=(splits, seeds))
    test = paired(runs.tolist())
    if test.split_variance(test.seed_variance):
        assert test.outlook(test.counts).error == pytest.approx(test.estimate.error)
    floor = (test.split_variance(test.seed_variance) * (1 / splits + 0.25)) ** 0.5
    assert test.outlook([10**8] * splits).error == pytest.approx(floor, abs=1e-3)


@pytest.mark.parametrize(
    ("mean", "error", "verdict"),
    [
        (0.1, 0.2, "equivalent"),
        (0.1, 0.6, "inconclusive"),
        (-3, 0.6, "worse"),
        (0.5, 0.1, "better"),
    ],
)
def test_the_four_verdicts(mean, error, verdict):
    assert judged([Estimate(mean, error, 9)], margin=1)[0].verdict == verdict


def test_equivalence_is_corrected_like_the_others():
    close, vague = Estimate(0, 0.4, 9), Estimate(0, 5, 9)
    assert judged([close], 1)[0].verdict == "equivalent"
    assert judged([close, vague], 1)[0].verdict == "inconclusive"


def test_equal_scores_on_few_nodes_are_not_yet_equivalent():
    few, many = (paired([[0]] * 50, nodes=nodes).estimate for nodes in (200, 2000))
    assert [j.verdict for j in judged([few, many], 1)] == ["inconclusive", "equivalent"]


def test_runs_that_agree_on_their_nodes_still_have_the_error_of_those_nodes():
    differences = np.random.default_rng(0).choice([-100, 0, 100], 400, p=[0.1, 0.8, 0.1])
    for runs in (3, 30):
        estimate = on_nodes(np.tile(differences, (runs, 1))).estimate
        assert estimate.error**2 == pytest.approx(stats.sem(differences) ** 2 + 3 * 0.25**2)


def test_what_runs_do_not_share_is_not_counted_twice():
    differences = np.random.default_rng(0).choice([-100, 100], (40, 1000))
    assert on_nodes(differences).estimate.error == pytest.approx(100 / 40_000**0.5, rel=0.25)


estimates = st.builds(
    Estimate,
    st.floats(-3, 3),
    st.floats(0.01, 1),
    st.sampled_from([1, 2, 4, 30]),
    st.sampled_from([(0, 0), (0, 0), (0, 0), (1, 0), (0, 2), (1, 1)]),
)


@settings(max_examples=200)
@given(st.lists(estimates, min_size=1, max_size=5))
def test_a_verdict_its_interval_and_its_p_values_always_agree(family):
    for own in judged(family, margin=1):
        (low, high), (failed, baseline_failed) = own.interval, own.estimate.failed
        assert (own.verdict == "better") == (low > 0) and (own.verdict == "worse") == (high < 0)
        assert (own.verdict == "equivalent") == (-1 < low <= 0 <= high < 1)
        assert (own.adjusted_p <= ALPHA) == (own.verdict in ("better", "worse"))
        assert (own.adjusted_p_equivalent <= ALPHA) == (low > -1 and high < 1)
        assert not failed or own.verdict in ("worse", "inconclusive")
        assert not baseline_failed or own.verdict in ("better", "inconclusive")


def test_pooling_graphs_with_equal_errors_finds_their_spread():
    means = [0, 2, 4, 6]
    pooled, tau = random_effects([Estimate(mean, 1, 9) for mean in means])
    assert (pooled.mean, pooled.freedom) == (pytest.approx(3), 3)
    assert tau**2 == pytest.approx(np.var(means, ddof=1) - 1)
    assert pooled.error >= stats.sem(means)
    alike, tau = random_effects([Estimate(2, 1, 9)] * 4)
    assert (alike.error, tau) == (pytest.approx(0.5), 0)


def test_a_vague_graph_counts_for_less():
    pooled, _ = random_effects([Estimate(1, 0.1, 9), Estimate(1, 0.1, 9), Estimate(9, 10, 9)])
    assert pooled.mean == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "mix",
    [
        Mix(1, 10, 3, 0.3, 0.3),
        Mix(1, 5, 10, 1.7, 1),
        Mix(3, 5, 1, 0.3, 0, 0.5),
        NodeMix("one split", 500, 5, 0, 0.1, 0),
        NodeMix("untouched nodes", 500, 5, 0, 0.05, 0.2),
    ],
)
def test_false_verdicts_stay_within_the_level(mix):
    repeats = 600
    shares = false_shares(mix, repeats)
    assert 0 < max(shares.values()) <= stats.binom.isf(0.01, repeats, ALPHA) / repeats


@pytest.mark.parametrize("differences", [(2.7,), (20.0, 20.1)])
def test_two_pairs_are_no_evidence(differences):
    test = once_each(differences, 0.25).estimate
    assert (test.interval(), test.p_value) == ((-np.inf, np.inf), 1)


def test_one_more_node_in_every_run_is_no_evidence():
    assert judged([paired([[2.7]] * 10, nodes=37).estimate], 1)[0].verdict == "inconclusive"


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]


@given(p_values)
def test_holm_level_is_where_the_verdict_turns(others):
    level = holm_level(others)
    assert holm([level * 0.999, *others])[0] <= ALPHA < holm([level * 1.001, *others])[0]


def test_false_verdicts_on_overlapping_splits():
    """Methods that are equally good, but each lucky on nodes of its own, which splits share."""
    random = np.random.default_rng(0)
    repeats, methods, nodes, tested, splits = 1000, 3, 200, 40, 5
    false_verdicts = {0.0: 0, tested / (nodes - tested): 0}
    for _ in range(repeats):
        correct = random.random((1 + methods, nodes)) < 0.6
        tests = [random.permutation(nodes)[:tested] for _ in range(splits)]
        scores = 100 * correct[:, tests].mean(axis=2)
        for overlap in false_verdicts:
            family = [once_each(own - scores[0], overlap).estimate.p_value for own in scores[1:]]
            false_verdicts[overlap] += min(holm(family)) <= ALPHA
    uncorrected, corrected = (count / repeats for count in false_verdicts.values())
    assert 0.02 < corrected <= 0.06
    assert uncorrected > 0.12


def test_explained_share_follows_from_scipys_anova():
    random = np.random.default_rng(0)
    groups = random.integers(3, size=30)
    scores = groups + random.normal(size=30)
    ranks = stats.rankdata(scores)
    f = stats.f_oneway(*(ranks[groups == group] for group in range(3))).statistic
    assert explained_share(groups, scores) == pytest.approx(2 * (f - 1) / (2 * f + 27))
    assert explained_share("aabb", [1, 1, 1, 1]) == 0
    assert explained_share("abcd", [1, 2, 3, 4]) == 0
