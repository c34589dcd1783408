"""`erm@propagation`."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from hgss_tune.api import load_model, search
from hgss_tune.tasks.toy import toy_task
from tests.graphs import training


@pytest.mark.parametrize("hops", [1, 2])
def test_it_converges_to_the_papers_closed_form(hops):
    task, values = toy_task(), {"backbone.hops": hops, "backbone.smoothing": 1e-12}
    run = training(task, "erm", "propagation", values | {"backbone.alpha": 0.6}, epochs=40)
    list(run)
    adjacency, known = task.graph.arrays.adjacency.toarray(), task.supervision
    scale = np.maximum(adjacency.sum(axis=1), 1) ** -0.5
    step = np.linalg.matrix_power(scale[:, None] * adjacency * scale, hops)
    labels = np.zeros((60, 3))
    labels[known.train_nodes, known.train_labels] = 1
    expected = 0.4 * np.linalg.solve(np.eye(60) - 0.6 * step, labels)
    np.testing.assert_allclose(run.estimator.predict(task.graph, None).exp(), expected, atol=1e-5)


def test_a_search_finds_that_opposites_link_and_the_model_scores_a_grown_graph(tmp_path):
    y = torch.arange(202) % 2
    ends = 2 * torch.randint(100, (2, 900), generator=torch.manual_seed(0)) + torch.tensor(
        [[0], [1]]
    )
    data = Data(y=y[:200], edge_index=ends, num_nodes=200)
    run = search(data, method="erm@propagation", trials=8, epochs=5, seeds=2, out=tmp_path / "run")
    assert run.summarize().scores["mean"][0] > 95
    model = load_model(run.model().save(tmp_path / "model"))
    newcomers = torch.tensor([[200, 200, 201, 201], [1, 3, 0, 2]])
    grown = Data(edge_index=torch.cat([ends, newcomers], dim=1), num_nodes=202)
    assert list(model.predict(grown)["class"][-2:]) == ["0", "1"]
