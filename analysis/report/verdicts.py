"""The comparisons in words."""

import math

from analysis.report.document import Remark, Remarks
from analysis.report.formats.text import counted
from analysis.statistics.cells import GROUPS, Benchmark, Cell
from analysis.statistics.comparisons import Comparison, baselines, comparisons, controls, difference
from analysis.statistics.estimates import LEAST_PAIRS, Interval, Judgement, Verdict
from analysis.statistics.pooling import AcrossGraphs, Pooled
from analysis.statistics.power import seconds_for, seeds_to_settle, seeds_tried
from hgss_tune.datasets.holdout import UNTOUCHED
from hgss_tune.errors import duration
from hgss_tune.options import DEFAULT_SEEDS
from hgss_tune.tasks.metrics import Metric

_PENALTY: dict[Verdict, str] = {
    "better": "The penalty helped",
    "worse": "The penalty hurt",
    "equivalent": "The penalty made no difference",
    "inconclusive": "Whether the penalty helped is open",
}
_OLD_RULE = "It rests on runs under the old warm-up rule, which can cost a method points."
_NESTED = "--protocol nested lets all test nodes count."


def verdicts(benchmark: Benchmark) -> Remarks:
    family, remarks = comparisons(benchmark), []
    control_of = {control.cell.model: control for control in controls(benchmark)}
    for model in benchmark.cells:
        own = [comparison for comparison in family if comparison.cell.model == model]
        for c in own:
            text = " ".join([_evidence(c), *(_warmup(c.cell) if c is own[0] else ())])
            remarks.append(Remark(f"{model} against {c.baseline.model}", c.verdict, text))
        if not own and not model.is_reference and (wanted := baselines(model)):
            reason = (
                f"It and {wanted[0]} have no scored split in common."
                if wanted[0] in benchmark.cells
                else f"Its baseline, {wanted[0]}, was not run."
            )
            cell = benchmark.cells[model]
            if cell.completed and not any(final.resampled for final in cell.finals):
                reason = (
                    "The untouched test nodes are too few or of one class, or the final runs' "
                    "predictions have been deleted."
                )
            remarks.append(Remark(str(model), "no verdict", reason))
        if control := control_of.get(model):
            text = _attribution(control, own[0] if own else None)
            remarks.append(Remark(f"{model} against its control", control.verdict, text))
    notes = verdict_notes(benchmark, family or list(control_of.values()))
    return Remarks(benchmark.title, remarks, notes)


def pooled_verdicts(pooled: AcrossGraphs) -> Remarks:
    remarks = [
        Remark(f"{own.model} against {own.baseline}", own.judgement.verdict, _pooled_evidence(own))
        for own in pooled.comparisons
    ]
    for model, own in pooled.controls.items():
        text = f"{_PENALTY[own.judgement.verdict]}: {_pooled_evidence(own)}"
        remarks.append(Remark(f"{model} against its control", own.judgement.verdict, text))
    if pooled.apart:
        text = "No two tables compare the same models. Give all graphs the same --backbone."
        remarks.append(Remark("Across graphs", "no verdict", text))
    everything = [*pooled.comparisons, *pooled.controls.values()]
    return Remarks("Pooled verdicts", remarks, pooled_notes(everything) if everything else [])


def verdict_notes(benchmark: Benchmark, family: list[Comparison]) -> list[str]:
    if not family:
        return []
    return [
        pairing_note(benchmark),
        *_scale_note(benchmark.metric),
        _level_note(benchmark.options.margin),
    ]


def pairing_note(benchmark: Benchmark) -> str:
    group, nodes = GROUPS[benchmark.primary_group], benchmark.deciding_nodes
    untouched = benchmark.deciding_group == UNTOUCHED
    which = " that had no part in choosing the settings" if untouched else ""
    pairs = "seeds" if benchmark.record.num_splits == 1 else "splits"
    which += ", counted over all splits" * (untouched and pairs == "splits")
    overlap = ", with the Nadeau–Bengio correction for their overlap" if benchmark.overlap else ""
    return (
        f"Points on the {nodes:,} {group} test nodes{which}. Runs are paired over {pairs}"
        f"{overlap}. Intervals cover the luck of both the {pairs} and the nodes."
    )


def pooled_notes(everything: list[Pooled]) -> list[str]:
    graphs = [graph for own in everything for graph in own.graphs]
    merged = dict.fromkeys(graph.name for graph in graphs if len(graph.members) > 1)
    metrics = dict.fromkeys(c.benchmark.metric.label for graph in graphs for c in graph.members)
    return [
        f"A random-effects mean, in points of {' or '.join(metrics)}. A win or a loss is a graph "
        "whose difference lies beyond the margin.",
        *(f"{name} share their nodes, and count as one graph." for name in merged),
        _level_note(everything[0].judgement.margin),
    ]


def interval_text(interval: Interval) -> str:
    """Empty if it is open at both ends."""
    low, high = (_bound(end) if math.isfinite(end) else "" for end in interval)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else ""


def _bound(points: float) -> str:
    """It keeps its sign, which decides the verdict."""
    return f"{points:+.2f}" if abs(points) >= 0.005 else f"{points:+.1g}"


def _scale_note(metric: Metric) -> list[str]:
    gain = "higher" if metric.sign > 0 else "lower"
    point = f"{metric.point:g} {metric.unit}".strip()
    note = f"A point is {point}, and a gain is a {gain} {metric}."
    return [] if metric.points(1) == 1 else [note]


def _level_note(margin: float) -> str:
    return (
        "A verdict is read off its 95% interval, which is widened by Holm's correction. "
        f"Equivalent means within ±{counted(margin, 'point')}."
    )


def _points(mean: float, interval: Interval) -> str:
    bounds = interval_text(interval)
    return f"{mean:+z.2f} points" + (f" (95% interval {bounds})" if bounds else "")


def _judged_points(judgement: Judgement) -> str:
    return _points(judgement.estimate.mean, judgement.interval)


def _evidence(comparison: Comparison) -> str:
    test = comparison.test
    wins = f"{counted(test.wins, 'win')} out of {len(test.differences)}"
    ties = f", and {counted(test.ties, 'tie')}" * bool(test.ties)
    sentences = [f"{_judged_points(comparison.judgement)}, {wins}{ties}.", *_outlook(comparison)]
    if comparison.unequal_budgets:
        sentences.append("The budgets are unequal.")
    if comparison.unequal_candidates:
        sentences.append("They chose among different backbones.")
    if comparison.old_warmup_rule:
        sentences.append(_OLD_RULE)
    return " ".join(sentences)


def _warmup(cell: Cell) -> list[str]:
    if not cell.best_in_warmup:
        return []
    runs = f"{cell.best_in_warmup} of {counted(len(cell.completed), 'final run')}"
    return [f"In {runs} the best epoch fell inside the warm-up, where the penalty does nothing."]


def _attribution(control: Comparison, total: Comparison | None) -> str:
    """What the penalty did, and what the search did."""
    sentences = [f"{_PENALTY[control.verdict]}: {_judged_points(control.judgement)}."]
    sentences += _outlook(control)
    if not total:
        sentences += _warmup(control.cell)
    elif rest := difference(control.benchmark, control.baseline, total.baseline):
        is_erm = control.cell.model.declared.control_is_erm and not control.old_warmup_rule
        cause = "Its settings" if is_erm else "Its settings and what else it does"
        sentences.append(
            f"{cause}, with the penalty off, give {rest.test.mean:+z.2f} points against "
            f"{total.baseline.model}."
        )
    return " ".join(sentences)


def _outlook(comparison: Comparison) -> list[str]:
    judgement, benchmark = comparison.judgement, comparison.benchmark
    if comparison.verdict != "inconclusive" or any(judgement.estimate.failed):
        return _qualified(judgement)
    splits, tried = benchmark.record.num_splits, seeds_tried(comparison)
    nested = [_NESTED] if benchmark.deciding_group == UNTOUCHED else []
    if not judgement.estimate.known:
        if splits > 1 and (splits < LEAST_PAIRS or tried >= max(splits, LEAST_PAIRS)):
            return ["Too few splits can tell, and no number of seeds mends that.", *nested]
        seeds = DEFAULT_SEEDS if tried < DEFAULT_SEEDS else 2 * tried
        return [f"There are too few runs to tell. Start with {_seeds_and_time(comparison, seeds)}."]
    if needed := seeds_to_settle(comparison):
        more = _seeds_and_time(comparison, needed)
        return [f"If the difference holds, {more} has about an even chance to settle it."]
    cause = "the test nodes are too few" + (", or the splits disagree" if splits > 1 else "")
    return [f"No number of seeds is likely to settle it: {cause}.", *nested]


def _seeds_and_time(comparison: Comparison, seeds: int) -> str:
    benchmark = comparison.benchmark
    searched = seeds_tried(comparison) >= benchmark.record.num_splits
    more = ", and a search on each new split" if benchmark.protocol == "nested" else ""
    time = duration(seconds_for(comparison, seeds))
    return f"--seeds {seeds} (about {time} of training{'' if searched else more})"


def _pooled_evidence(pooled: Pooled) -> str:
    judgement, graphs = pooled.judgement, len(pooled.graphs)
    wins, ties, losses = pooled.record
    record = f"{counted(wins, 'win')}, {counted(ties, 'tie')}, {counted(losses, 'loss', 'losses')}"
    sentences = [f"{_judged_points(judgement)} over {counted(graphs, 'graph')}: {record}."]
    if judgement.verdict != "inconclusive" or any(judgement.estimate.failed):
        sentences += _qualified(judgement)
    elif graphs < LEAST_PAIRS:
        sentences.append("There are too few independent graphs to tell.")
    elif not judgement.estimate.known:
        sentences.append("There are too few runs to tell.")
    if pooled.tau > judgement.margin:
        sentences.append(f"It varies between graphs, by about {pooled.tau:.1f} points.")
    if any(comparison.unequal_budgets for comparison in pooled.members):
        sentences.append("Some budgets are unequal.")
    if any(comparison.old_warmup_rule for comparison in pooled.members):
        sentences.append(_OLD_RULE)
    return " ".join(sentences)


def _qualified(judgement: Judgement) -> list[str]:
    sides = zip(judgement.estimate.failed, ("its own", "the baseline's"), strict=True)
    sentences = [
        f"{count} of {whose} final runs failed, which counts against it."
        for count, whose in sides
        if count
    ]
    if judgement.within_margin and judgement.verdict != "equivalent":
        sentences.append("That is real, but within the margin.")
    return sentences
