import pytest

from analysis.report.contents import write_report
from analysis.report.figures import KINDS
from analysis.statistics.cells import benchmarks_of
from analysis.statistics.pooling import across_graphs
from analysis.statistics.shared_nodes import families
from hgss_tune.api import Results
from hgss_tune.storage.graphs.library import open_dataset
from tests.analysis.made_up import ample_graph, final_run, study_result

NOISE = (-2, -1, 0, 1, 2)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("graphs")
    return [ample_graph(folder, 5, nodes=2000 + 10 * n, name=f"g{n}") for n in range(6)]


def gaining(graph, gain, **key):
    scores = [70 + gain + noise for noise in NOISE]
    control = [score - gain + noise / 10 for score, noise in zip(scores, NOISE, strict=True)]
    return [
        study_result(graph, scores=[70] * 5, **key),
        study_result(graph, "hei", scores, control=control, **key),
    ]


def pooled(*pairs):
    (found,) = across_graphs(benchmarks_of([r for pair in pairs for r in pair])).comparisons
    return found


def test_graphs_decide_together_what_none_does_alone_and_that_leads_the_report(graphs, tmp_path):
    written = write_report([r for graph in graphs for r in gaining(graph, 1.5)], tmp_path)
    results = Results(written)
    assert set(results.comparisons.verdict) == {"inconclusive"}
    (row,) = results.pooled.itertuples()
    assert (row.verdict, row.control_verdict) == ("better", "better")
    assert (row.n, row.wins, row.ties, row.losses, row.difference) == (6, 6, 0, 0, 1.5)
    assert str(results).startswith("Across graphs")
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert page.index("Pooled verdicts") < page.index("<img") < page.index("g0, accuracy")
    assert (tmp_path / "figures" / "forest__hei@linkx__erm@linkx.pdf").exists()


def test_wins_ties_and_losses_and_the_forests_rows(graphs):
    pairs = [gaining(graph, gain) for graph, gain in zip(graphs, (5, 0.5, -0.5, -4), strict=False)]
    assert pooled(*pairs).record == (1, 2, 1)
    (drawing,) = KINDS["forest"][1](benchmarks_of([r for pair in pairs for r in pair]))
    (ax,) = drawing.figure.axes
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "g0",
        "g1",
        "g2",
        "g3",
        "Pooled",
    ]
    points = [bars.lines[0].get_xdata()[0] for bars in ax.containers]
    assert points == pytest.approx([5, 0.5, -0.5, -4, 0.25], abs=0.02)


def test_a_copy_or_a_shift_of_a_graph_adds_no_certainty(graphs):
    three = [gaining(graph, 2) for graph in graphs[:3]]
    copies = gaining(graphs[0], 2, name="renamed"), gaining(graphs[1], 2, shift="degree-low")
    more = pooled(*three, *copies)
    assert [graph.name for graph in more.graphs] == ["g0 + renamed", "g1 + g1 degree-low", "g2"]
    assert more.judgement == pooled(*three).judgement


@pytest.mark.parametrize("completed", [4, 0])
def test_failures_on_one_graph_bar_the_pooled_verdict(graphs, completed):
    sound = [gaining(graph, 9) for graph in graphs[1:]]
    states = ["complete"] * completed + ["diverged"] * (5 - completed)
    finals = [final_run(79, split, state=state) for split, state in enumerate(states)]
    failing = (
        study_result(graphs[0], scores=[70] * 5),
        study_result(graphs[0], "hei", finals=finals),
    )
    verdicts = pooled(*sound).judgement.verdict, pooled(*sound, failing).judgement.verdict
    assert verdicts == ("better", "inconclusive")


def test_one_graph_under_two_shifts_has_no_pooled_verdict(graphs):
    found = pooled(gaining(graphs[0], 20), gaining(graphs[0], 20, shift="degree-low"))
    assert (len(found.graphs), found.judgement.verdict) == (1, "inconclusive")


def test_real_graphs_that_share_nodes_are_one_family(mirror):
    kin = ["chameleon", "chameleon-filtered"]
    others = ["squirrel-filtered", "texas", "cornell", "wisconsin", "actor"]
    first, second, *rest = families([open_dataset(name) for name in [*kin, *others]])
    assert first == second
    assert len({first, *rest}) == 1 + len(others)
