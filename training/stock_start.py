"""Carries a stock tagger's head over into MVPN's classifier, where one linear layer can give its tags."""

import torch
from torch import nn
from transformers import PreTrainedModel

from ..loading.stock_head import head_of, parse_labels
from ..modeling_mvpn.classifier import Classifier

COST_OF_A_SPLIT = 1.0  # Any cost breaks the tie between B-X and I-X within a run.


@torch.no_grad()
def inherit_stock_head(classifier: Classifier, stock: PreTrainedModel) -> list[str]:
    """Returns the labels that keep their weights. There are none if the head cannot be carried over.

    It cannot if it has several layers, as ModernBERT's does, or splits B- and I- further, as BIOES does.
    """
    layers = [layer for layer in head_of(stock) if not isinstance(layer, nn.Dropout)]
    try:
        tags = parse_labels(stock.config.id2label)
    except ValueError:  # Its labels are no entity types.
        return []
    if len(layers) > 1 or not isinstance(layers[0], nn.Linear) or any(tag.is_last for tag in tags):
        return []

    rows = {"O": next(row for row, name in stock.config.id2label.items() if name in ("O", "o", "0"))}
    rows |= {f"{tag.mark or 'I'}-{tag.type}": row for row, tag in enumerate(tags) if tag.type}
    # Without B- tags, each run of one type is an entity.
    unmarked = [label[2:] for label in rows if label.startswith("I-") and f"B-{label[2:]}" not in rows]
    rows |= {f"B-{name}": rows[f"I-{name}"] for name in unmarked}

    linear = nn.Linear(layers[0].in_features, len(rows))
    linear.load_state_dict(
        {name: values[list(rows.values())] for name, values in layers[0].state_dict().items()}
    )
    kept = classifier.inherit(list(rows), linear)
    for name in unmarked:
        if f"B-{name}" in kept:
            run = [classifier.labels.index(f"{mark}-{name}") for mark in "BI"]
            classifier.crf.transitions[run, run[0]] = -COST_OF_A_SPLIT
    return kept
