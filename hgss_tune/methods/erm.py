"""Empirical risk minimisation: the backbone alone, and every other method's baseline."""

from hgss_tune.backbones.base import Stem
from hgss_tune.methods.base import Logs, Method
from hgss_tune.settings import Fidelity


class Erm(Method):
    """Minimises the mean training loss."""

    fidelity = Fidelity.FAITHFUL
    baselines = ()

    def step(self, stem: Stem, epoch: int) -> Logs:
        return self.erm_step(stem)
