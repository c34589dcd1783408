import math

import pytest
import torch

from hgss_tune.methods.baselines.renode import totoro_scores
from tests.literal import matrices
from tests.methods.baselines import assert_descends, build, embed, losses, pagerank_matrix


def test_totoro_scores_equal_those_of_the_inverted_matrix():
    data = build("renode").data
    pagerank = pagerank_matrix(matrices(data.graph)[0])
    influence = [pagerank[:, data.nodes[data.labels == c]].mean(dim=1) for c in range(3)]
    expected = [
        sum(pagerank[node] @ influence[c] for c in range(3) if c != label)
        for node, label in zip(data.nodes, data.labels, strict=True)
    ]
    torch.testing.assert_close(totoro_scores(data), torch.stack(expected), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("base", "scale"), [(0.25, 1.5), (0.5, 1), (1, 0)])
def test_the_loss_is_weighted_by_the_cosine_of_the_rank(base, scale):
    method = build("renode", weight_range=scale)
    scores, weights = totoro_scores(method.data).tolist(), torch.empty(30)
    for rank, node in enumerate(sorted(range(30), key=scores.__getitem__)):
        weights[node] = base + scale / 2 * (1 + math.cos(math.pi * rank / 29))
    embeddings = embed(method.backbone, method.data.graph)
    assert_descends(method, lambda: (weights * losses(method, embeddings)).mean())
