import random
from collections import Counter

import optuna
import pytest

from hgss_tune.tuning.pruner import Hyperband


@pytest.mark.parametrize(("factor", "sign"), [(2, 1), (3, 1), (2, -1)])
def test_each_bracket_prunes_as_optunas_successive_halving_does(factor, sign):
    direction = "maximize" if sign > 0 else "minimize"
    pruner, draw, verdicts = Hyperband(200, 0, 10, factor), random.Random(0), Counter()
    ours, theirs = optuna.create_study(direction=direction, pruner=pruner), {}
    for number in range(150):
        first, best = pruner.bracket(number), 0
        if first not in theirs:
            halving = optuna.pruners.SuccessiveHalvingPruner(first, factor)
            theirs[first] = optuna.create_study(direction=direction, pruner=halving)
        own, other = ours.ask(), theirs[first].ask()
        for rung in pruner.rungs:
            best = max(best, draw.randrange(20))
            own.report(sign * best, rung)
            other.report(sign * best, rung)
            pruned = own.should_prune()
            assert pruned == other.should_prune()
            verdicts[pruned] += 1
            if pruned:
                break
    assert min(verdicts[True], verdicts[False]) > 50


def test_brackets_have_the_papers_sizes_and_follow_the_seed():
    brackets = [Hyperband(81, seed, 1, 3).bracket(n) for seed in (0, 1) for n in range(2000)]
    assert brackets[:2000] != brackets[2000:]
    shares = {first: 143 * count / 4000 for first, count in Counter(brackets).items()}
    assert shares == pytest.approx({1: 81, 3: 34, 9: 15, 27: 8, 81: 5}, abs=2.5)
