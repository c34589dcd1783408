"""The comparisons in words."""

from analysis.cells import GROUPS, Benchmark
from analysis.comparisons import Comparison, baselines, comparisons, controls, difference
from analysis.diagnostics import in_effect_erm
from analysis.formats.text import counted
from analysis.outlook import LEAST_PAIRS, seconds_for, seeds_to_settle, seeds_tried
from analysis.pooling import AcrossGraphs, Pooled
from analysis.statistics import ALPHA, Estimate, Judgement, Verdict
from analysis.table import Remark, Remarks
from hgss_tune.errors import duration
from hgss_tune.runs.record import DEFAULT_SEEDS

_PENALTY: dict[Verdict, str] = {
    "better": "The penalty helped",
    "worse": "The penalty hurt",
    "equivalent": "The penalty made no difference",
    "inconclusive": "Whether the penalty helped is open",
}


def verdicts(benchmark: Benchmark) -> Remarks:
    family, remarks = comparisons(benchmark), []
    control_of = {control.cell.model: control for control in controls(benchmark)}
    for model in benchmark.cells:
        own = [comparison for comparison in family if comparison.cell.model == model]
        for c in own:
            text = _evidence(c, controlled=model in control_of)
            remarks.append(Remark(f"{model} against {c.baseline.model}", c.verdict, text))
        if not own and not model.is_reference and (wanted := baselines(model)):
            reason = (
                f"It and {wanted[0]} have no scored split in common."
                if wanted[0] in benchmark.cells
                else f"Its baseline, {wanted[0]}, was not run."
            )
            cell = benchmark.cells[model]
            if cell.completed and not cell.scores(benchmark.primary_group):
                reason = (
                    f"The test nodes are too few, or of one class, and have no {benchmark.metric}."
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
    return [pairing_note(benchmark), _level_note(benchmark.options.margin)]


def pairing_note(benchmark: Benchmark) -> str:
    if benchmark.record.num_splits == 1:
        pairing = "over seeds. With a single split, the interval covers seed noise only."
    elif benchmark.same_test_nodes:
        pairing = "over splits. All test on the same nodes, so the interval holds for those alone."
    else:
        pairing = "over splits, with the Nadeau–Bengio correction for their overlap."
    group = benchmark.primary_group
    return f"Points on the {benchmark.sizes[group]:,} {GROUPS[group]} test nodes, paired {pairing}"


def pooled_notes(everything: list[Pooled]) -> list[str]:
    graphs = [graph for own in everything for graph in own.graphs]
    merged = dict.fromkeys(graph.name for graph in graphs if len(graph.members) > 1)
    metrics = dict.fromkeys(c.benchmark.metric for graph in graphs for c in graph.members)
    return [
        f"A random-effects mean, in points of {' or '.join(metrics)}. A win or a loss is a graph "
        "whose difference lies beyond the margin.",
        *(f"{name} share their nodes, and count as one graph." for name in merged),
        _level_note(everything[0].judgement.margin),
    ]


def shown_interval(estimate: Estimate) -> tuple[float, float] | None:
    """That of two pairs is as wide as the scale, and says nothing."""
    return estimate.interval if estimate.freedom >= LEAST_PAIRS - 1 else None


def _level_note(margin: float) -> str:
    return (
        f"Equivalent means within ±{counted(margin, 'point')}. Verdicts are at the {ALPHA:.0%} "
        "level after Holm's correction; the intervals are not widened for it."
    )


def _points(estimate: Estimate) -> str:
    interval = shown_interval(estimate)
    bounds = " (95% interval {:+z.2f} to {:+z.2f})".format(*interval) if interval else ""
    return f"{estimate.mean:+z.2f} points{bounds}"


def _evidence(comparison: Comparison, controlled: bool) -> str:
    test = comparison.test
    wins = f"{counted(test.wins, 'win')} out of {len(test.differences)}"
    sentences = [f"{_points(test.estimate)}, {wins}.", *_outlook(comparison)]
    if not controlled and in_effect_erm(comparison.cell):
        sentences.append("Its penalty ended up nil, so this may only compare two searches of ERM.")
    if comparison.unequal_budgets:
        sentences.append("The budgets are unequal or unspent.")
    if comparison.unequal_candidates:
        sentences.append("They chose among different backbones.")
    return " ".join(sentences)


def _attribution(control: Comparison, total: Comparison | None) -> str:
    """What the penalty did, and what the search did."""
    sentences = [f"{_PENALTY[control.verdict]}: {_points(control.test.estimate)}."]
    sentences += _outlook(control)
    if total and (rest := difference(control.benchmark, control.baseline, total.baseline)):
        more = "any warm-up" if control.cell.model.declared.control_is_erm else "what else it does"
        sentences.append(
            f"Its settings and {more}, with the penalty off, give {_points(rest.test.estimate)} "
            f"against {total.baseline.model}."
        )
    return " ".join(sentences)


def _outlook(comparison: Comparison) -> list[str]:
    judgement, benchmark = comparison.judgement, comparison.benchmark
    if comparison.verdict != "inconclusive":
        return _small_but_sure(judgement)
    pairs = len(comparison.test.differences)
    if pairs < LEAST_PAIRS:
        if 1 < benchmark.record.num_splits < LEAST_PAIRS:
            return ["The graph has too few splits to tell, and no number of seeds mends that."]
        tried = seeds_tried(comparison)
        seeds = DEFAULT_SEEDS if tried < DEFAULT_SEEDS else 2 * tried
        return [f"There are too few runs to tell. Start with {_seeds_and_time(comparison, seeds)}."]
    sentences = _lost_to_holm(judgement)
    if not judgement.estimate.error:
        sentences.append("The difference is the same every time, which gives no interval.")
    if needed := seeds_to_settle(comparison):
        settles = _seeds_and_time(comparison, needed)
        return [*sentences, f"If the difference holds, {settles} would settle it."]
    cause = ": the splits disagree too much" if benchmark.record.num_splits > 1 else ""
    return [*sentences, f"No number of seeds is likely to settle it{cause}."]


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
    sentences = [f"{_points(judgement.estimate)} over {counted(graphs, 'graph')}: {record}."]
    if judgement.verdict != "inconclusive":
        sentences += _small_but_sure(judgement)
    elif graphs < LEAST_PAIRS:
        sentences.append("There are too few independent graphs to tell.")
    elif not shown_interval(judgement.estimate):
        sentences.append("There are too few runs to tell.")
    else:
        sentences += _lost_to_holm(judgement)
    if pooled.tau > judgement.margin:
        sentences.append(f"It varies between graphs, by about {pooled.tau:.1f} points.")
    if any(comparison.unequal_budgets for comparison in pooled.members):
        sentences.append("Some budgets are unequal or unspent.")
    return " ".join(sentences)


def _small_but_sure(judgement: Judgement) -> list[str]:
    both = judgement.verdict != "equivalent" and judgement.adjusted_p_equivalent <= ALPHA
    return ["That is real, but within the margin."] if both else []


def _lost_to_holm(judgement: Judgement) -> list[str]:
    return ["It does not survive Holm's correction."] if judgement.estimate.p_value <= ALPHA else []
