import pytest
import torch

from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.training import Training
from hgss_tune.estimators.work import WorkCounter
from hgss_tune.tasks.toy import toy_task


def work(task, backbone, values=(), epochs=3):
    run = Training(task, RunConfig.resolve(backbone, "erm", dict(values), epochs), 0, count=True)
    list(run)
    return run.epoch_work


@pytest.mark.parametrize(
    ("backbone", "setting", "small", "large"),
    [
        ("linkx", "backbone.hidden", 32, 512),
        ("gcn", "backbone.layers", 1, 8),
        ("trees", "backbone.leaves", 3, 30),
    ],
)
def test_a_larger_model_is_more_work(backbone, setting, small, large):
    task = toy_task(nodes=2000)
    assert work(task, backbone, {setting: large}) > work(task, backbone, {setting: small})


def test_a_single_epoch_is_not_counted():
    assert work(toy_task(), "trees", epochs=1) == 0


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_plugins_own_sparse_product_counts_by_its_entries(layout):
    matrix, dense = torch.eye(50).to_sparse(layout=layout), torch.ones(50, 4, requires_grad=True)
    with WorkCounter() as counter:
        (matrix @ dense).sum().backward()
    assert (counter.sparse_terms, counter.dense_terms) == (2 * 50 * 4, 0)
