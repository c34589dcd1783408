"""What a model keeps of the data that it was trained on: only what its predictions read.

It never keeps a test label, and no built-in model keeps the nodes' features. A model from `fit`
keeps the ids, every label that it may read, up to 20,000 edges, the held-out predictions and maybe
each node's position. One from a search keeps no validation label. It keeps the following, unless
its task is inductive:

- Networks with weights for each node keep the ids. Those weights can give away a node's label and
  its neighbours.
- Trees, `hop-mlp` and `label-net` keep the ids. Unless `backbone.label_shares=false`, they also
  keep the training nodes, their labels and up to 20,000 edges. `propagation` keeps the training
  labels too.
- `flood` keeps the ids and which were training nodes, unless `method.adapt_steps=0`.
- A plugin method that overrides `predict` or `stem` keeps the ids, and whichever of the training
  nodes, labels and environments change its probabilities.

Every model of a table has the column names, each number's mean and spread, the values of each text
column, and the vocabulary of free text with its counts. That can include names. Trees also have the
range of each column. A model of format 1 may hold labels and edges that it never reads, and
`load_model(path).save(path)` drops them.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hgss_tune.errors import quoted
from hgss_tune.estimators.base import Needs
from hgss_tune.graph.positions import POSITIONS
from hgss_tune.ingest.columns import Categories, Words, flat
from hgss_tune.models.fitted import (
    HELD_OUT,
    HELD_OUT_NODES,
    SAMPLE,
    FittedModel,
    needs_of,
    split_name,
)
from hgss_tune.models.inputs import NewGraph
from hgss_tune.models.training_graph import SAMPLED_EDGES

_ROWS = "which nodes were training nodes", "the training labels", "the training nodes' environments"


def trimmed(model: FittedModel, plugin_rows: int = len(_ROWS)) -> FittedModel:
    """`plugin_rows` are kept for a plugin that predicts in a way of its own."""
    there_are = 3 if model.record.home.environments else 2
    unknown = Needs(True, min(plugin_rows, there_are), plugin_rows > 0)
    needs = [(member, needs_of(member) or unknown) for member in model.record.members]
    always = " scaling", POSITIONS, HELD_OUT, HELD_OUT_NODES
    arrays = {name: own for name, own in model.arrays.items() if name.endswith(always)}
    for member, own in sorted(needs, key=lambda pair: pair[1].rows):
        name = split_name(member.split)
        if own.rows and name in model.arrays:
            arrays[name] = np.vstack(model.split_parts(member.split)[: own.rows])
        if own.edges and SAMPLE in model.arrays:
            arrays[SAMPLE] = model.arrays[SAMPLE]
    tied = not model.record.home.inductive and any(own.ids for _, own in needs)
    return replace(
        model, arrays=arrays, node_ids=model.node_ids if tied or HELD_OUT in arrays else None
    )


def has_unknown_needs(model: FittedModel) -> bool:
    return not model.record.home.inductive and not all(map(needs_of, model.record.members))


def trimmed_by_trial(model: FittedModel, own: NewGraph) -> FittedModel:
    """The least that gives the very same probabilities on its own graph."""
    with suppress(Exception):  # an export reports a plugin that cannot predict
        expected = model.probabilities(own)
        for tried in (trimmed(model, rows) for rows in range(len(_ROWS))):
            with suppress(Exception):  # made-up labels may not suit it
                if np.array_equal(tried.probabilities(own), expected):
                    return tried
    return model


def kept_data(model: FittedModel) -> list[str]:
    """In words, for someone who may be about to publish it."""
    record = model.record
    splits = (model.split_parts(member.split) for member in record.members)
    columns = flat(record.inputs.columns or ())
    texts, free_texts = (
        [*{c.name: c for c in columns if isinstance(c, kind) and c.values and c.name}]
        for kind in (Categories, Words)
    )
    edges = model.arrays[SAMPLE].shape[1] if SAMPLE in model.arrays else 0
    kinds = {
        f"the ids of {record.home.nodes:,} nodes": model.node_ids,
        "weights for each node": any(
            member.weights_per_node or member.settings.get("backbone.links")
            for member in record.members
        ),
        **dict.fromkeys(_ROWS[: max(map(len, splits))], True),
        "each node's position in the graph": POSITIONS in model.arrays,
        "predictions for the labelled nodes": HELD_OUT in model.arrays,
        f"{'a sample' if edges >= SAMPLED_EDGES else 'all'} of the edges": edges,
        f"the values that occur in the column(s) {quoted(texts)}": texts,
        f"the words and pairs of words that recur in {quoted(free_texts)}": free_texts,
        "the names of the relations": record.inputs.edges.relations,
        "whatever the plugin's method keeps in its weights": not all(map(needs_of, record.members)),
    }
    return [words for words, held in kinds.items() if held]
