import torch
import torch.nn.functional as F

from hgss_tune.tasks.toy import toy_task
from tests.graphs import assert_same_function, training
from tests.literal import matrices
from tests.methods.baselines import assert_descends, build, gcn_matrix, pagerank_matrix, step


def teacher_logits(method):
    return method.backbone(method.backbone.stem(method.data.graph), method.data.graph)


def test_each_neighbour_is_mapped_by_the_weights_of_its_own_degree():
    method = build("sl-dsgcn", "gcn", toy_task())
    a, layer, h = matrices(method.data.graph)[0], method.output_layer, torch.randn(60, 8)
    assert a.sum(dim=1).max() > 10
    specific = [torch.nn.init.normal_(layer.first)]
    for _ in range(10):
        specific.append((specific[-1] + layer.rnn(specific[-1])).tanh())
    sent = [h[u] @ (layer.shared.weight.T + specific[min(int(a[u].sum()), 10)]) for u in range(60)]
    expected = gcn_matrix(a) @ torch.stack(sent) + layer.shared.bias
    assert_same_function(layer(h, method.data.graph), expected, list(layer.parameters()))


def test_the_teacher_learns_true_labels_and_those_that_reach_a_node():
    method = build("sl-dsgcn", "gcn", pseudo_label_weight=0.4)
    data = method.data
    pagerank = pagerank_matrix(matrices(data.graph)[0])
    influence = torch.stack([pagerank[:, data.nodes[data.labels == c]].mean(1) for c in range(3)])
    reached = (influence.sum(dim=0) > 1e-9) & ~torch.isin(torch.arange(60), data.nodes)

    def objective():
        logits = teacher_logits(method)
        pseudo = F.cross_entropy(logits[reached], influence.argmax(dim=0)[reached])
        return F.cross_entropy(logits[data.nodes], data.labels) + 0.4 * pseudo

    assert_descends(method, objective)


def test_the_student_weighs_soft_labels_by_certainty_and_degree():
    settings = {"dropout": 0, "warmup_epochs": 2, "soft_label_weight": 3, "degree_gain": 0.2}
    values = {f"method.{key}": value for key, value in settings.items()}
    method = training(toy_task(), "sl-dsgcn", "gcn", values).estimator.method
    data, degree = method.data, matrices(method.data.graph)[0].sum(dim=1)
    unlabelled = ~torch.isin(torch.arange(60), data.nodes)
    step(method, 0), step(method, 1)

    def objective():
        draws = torch.stack([teacher_logits(method).softmax(dim=1) for _ in range(10)]).detach()
        c = draws.var(dim=0).sum(dim=1)
        weights = ((-c / c.mean()).exp() * (0.2 * degree.clamp(max=10)).exp())[unlabelled]
        logits = method.predict(method.stem(), None)
        soft = F.cross_entropy(logits, draws.mean(dim=0), reduction="none")[unlabelled]
        return F.cross_entropy(logits[data.nodes], data.labels) + 3 * weights @ soft / weights.sum()

    assert_descends(method, objective, 2, method.student_optimizer)
