import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from hgss_tune.backbones.parts.affine import Affine, affine_sum
from hgss_tune.graph.features import Features
from hgss_tune.graph.sparse import SparseOperator
from tests.graphs import assert_same_function
from tests.literal import reordered_products  # noqa: F401

pytestmark = pytest.mark.usefixtures("reordered_products")
FORMS = {
    "dense": lambda matrix: matrix,
    "features": Features,
    "sparse": lambda m: SparseOperator.from_scipy(sp.csr_array(np.array(m.tolist())), m.device),
}
terms = st.tuples(st.sampled_from(list(FORMS)), st.integers(1, 12), st.booleans(), st.booleans())


@given(st.integers(0, 2**16), st.lists(terms, min_size=1, max_size=3), st.booleans())
def test_a_sum_of_maps_equals_its_plain_form(seed, shapes, all_rows):
    torch.manual_seed(seed)
    rows = None if all_rows else torch.tensor([7, 0, 2, 2])
    expected = total_bias = torch.randn(3, requires_grad=True)
    parameters, pending = [total_bias], []
    for form, inputs, biased, mapped in shapes:
        matrix = torch.randn(8, inputs)
        weight, bias, then = (torch.randn(s, requires_grad=True) for s in [(inputs, 3), 3, (3, 3)])
        parameters += [weight, bias, then]
        term = Affine(FORMS[form](matrix), weight, bias if biased else None, rows)
        plain = (matrix if all_rows else matrix[rows]) @ weight + biased * bias
        pending.append(term.times(then) if mapped else term)
        expected = expected + (plain @ then if mapped else plain)
    found = affine_sum(pending, total_bias)
    assert_same_function(found, expected, parameters, atol=1e-4, rtol=1e-4)


@given(st.integers(1, 30), st.integers(1, 30))
def test_two_maps_are_multiplied_in_the_cheaper_order(rows, inputs):
    with FlopCounterMode(display=False) as counter:
        Affine(torch.ones(rows, inputs), torch.ones(inputs, 4)).times(torch.ones(4, 4)).value()
    assert counter.get_total_flops() == 2 * (rows * inputs * 4 + min(rows, inputs) * 16)
