import pytest
import torch

from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import assert_same_function, in_double, training
from tests.literal import float64  # noqa: F401

SETTINGS = {"hidden": 8, "dropout": 0, "alpha": 0.3, "theta": 0.7, "temperature": 0.5}


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("mode", [True, False])
@pytest.mark.parametrize(
    "depths",
    [{"hops": 1, "layers": 1}, {"hops": 3, "feature_layers": 2}, {"edge_layers": 2, "layers": 3}],
)
def test_equals_equations_1_to_3(depths, mode):
    task = in_double(toy_task(directed=True, sparse=True))
    values = {f"backbone.{name}": value for name, value in (SETTINGS | depths).items()}
    method = training(task, "erm", "anp", values).estimator.method
    model, nodes = method.backbone.train(mode), method.data.nodes

    torch.manual_seed(1)
    embeddings, extra_loss = model.encode(method.stem(), task.graph, nodes)

    hidden, q = (part[nodes] for part in literal.anp(model, task.graph))
    torch.manual_seed(1)
    gumbel = -torch.empty(q.shape).exponential_().log()
    choice = ((q.log() + gumbel) / 0.5).softmax(dim=1) if mode else q
    kl = (q * (q / (1 / q.shape[1])).log()).sum(dim=1).mean()
    parameters = list(model.parameters())
    assert_same_function(embeddings, torch.einsum("nhl,nl->nh", hidden, choice), parameters)
    assert_same_function(extra_loss, 0.1 * kl, parameters)
