"""The comparisons in words."""

from analysis.cells import GROUPS, Benchmark
from analysis.comparisons import Comparison, baselines, comparisons
from analysis.diagnostics import in_effect_erm
from analysis.formats.text import counted
from analysis.statistics import ALPHA
from analysis.table import Remark, Remarks

MORE_SEEDS = 10


def verdicts(benchmark: Benchmark) -> Remarks:
    family = comparisons(benchmark)
    remarks = [
        Remark(f"{c.cell.model} against {c.baseline.model}", c.verdict, _evidence(c))
        for c in family
    ]
    compared = {comparison.cell.model for comparison in family}
    for model in benchmark.cells:
        if not model.is_reference and model not in compared and (wanted := baselines(model)):
            reason = (
                f"It and {wanted[0]} have no scored split in common."
                if wanted[0] in benchmark.cells
                else f"Its baseline, {wanted[0]}, was not run."
            )
            remarks.append(Remark(str(model), "no verdict", reason))
    return Remarks(benchmark.title, remarks, verdict_notes(benchmark, len(family)))


def verdict_notes(benchmark: Benchmark, family_size: int) -> list[str]:
    holm = (
        f"Verdicts are at the {ALPHA:.0%} level after Holm's correction for {family_size} "
        "comparisons; the intervals are not widened for it."
    )
    return [pairing_note(benchmark), holm][:family_size]


def pairing_note(benchmark: Benchmark) -> str:
    if benchmark.record.num_splits == 1:
        pairing = "over seeds. With a single split, the interval covers seed noise only."
    else:
        pairing = "over splits, with the Nadeau–Bengio correction for their overlap."
    return f"Points on the {GROUPS[benchmark.primary_group]} test nodes, paired {pairing}"


def smallest_gains(comparison: Comparison) -> tuple[float | None, float | None]:
    """The gain that would have shown, and the one that would with `MORE_SEEDS`, if it is less."""
    test, splits = comparison.test, comparison.benchmark.record.num_splits
    if not test.has_spread:
        return None, None
    # A final run that failed is kept as it is, so only untried seeds can add a pair.
    tried = min(comparison.cell.runs_tried, comparison.baseline.runs_tried)
    added = (MORE_SEEDS if splits == 1 else min(MORE_SEEDS, splits)) - tried
    more = test.margin(comparison.level, len(test.differences) + added) if added > 0 else None
    return test.margin(comparison.level), more


def _evidence(comparison: Comparison) -> str:
    test = comparison.test
    interval = (
        " (95% interval {:+z.2f} to {:+z.2f})".format(*test.interval) if test.interval else ""
    )
    wins = f"{counted(test.wins, 'win')} out of {len(test.differences)}"
    sentences = [f"{test.mean:+z.2f} points{interval}, {wins}."]
    if comparison.verdict == "inconclusive":
        sentences += _why_inconclusive(comparison)
    if in_effect_erm(comparison.cell):
        sentences.append("Its penalty ended up nil, so this may only compare two searches of ERM.")
    if comparison.unequal_budgets:
        sentences.append("The budgets are unequal or unspent.")
    return " ".join(sentences)


def _why_inconclusive(comparison: Comparison) -> list[str]:
    test, splits = comparison.test, comparison.benchmark.record.num_splits
    now, more = smallest_gains(comparison)
    if len(test.differences) == 1:
        return ["One pair gives no interval."]
    if now is None:
        return ["The difference is the same every time, which gives no interval."]
    sentences = ["It does not survive Holm's correction."] if test.p_value <= ALPHA else []
    if more is not None:
        outlook = f"; with --seeds {MORE_SEEDS}, about {more:.2f}."
    elif len(test.differences) == splits:
        outlook = f". All {splits} splits are in use, so more seeds would only average seed noise."
    else:
        outlook = "."
    return [*sentences, f"A gain of {now:.2f} would have shown{outlook}"]
