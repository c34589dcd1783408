import pytest

from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import assert_same_function, in_double, training
from tests.literal import float64  # noqa: F401


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("layers", [2, 3])
def test_training_rows_equal_the_dense_model(layers):
    task = in_double(toy_task(sparse=True))
    values = {"backbone.layers": layers, "backbone.hidden": 8, "backbone.dropout": 0}
    method = training(task, "erm", "mlp", values).estimator.method
    model, nodes = method.backbone, method.data.nodes
    for mode in (True, False):
        expected = literal.head(model, literal.mlp(model.train(mode), task.graph))[nodes]
        logits = model(method.stem(), task.graph, nodes)
        assert_same_function(logits, expected, list(model.parameters()))
