"""Per-part learning rates: pretrained layers move slowly, new ones faster, and the CRF fastest."""

import re
from typing import Any

from torch import nn


def parameter_groups(
    model: nn.Module,
    learning_rate: float = 5e-5,
    prompt_learning_rate: float = 3e-4,
    head_learning_rate: float = 1e-3,
    crf_learning_rate: float = 5e-2,
    layer_decay: float = 1.0,
    weight_decay: float = 0.01,
) -> list[dict[str, Any]]:
    """Optimiser groups for the trainable weights.

    The top encoder layer gets `learning_rate`, and each layer below it `layer_decay` times the one above.
    Biases, norms and the CRF get no weight decay.
    """
    named = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
    depths = {name: int(found[1]) + 1 for name, _ in named if (found := re.search(r"\.layer\.(\d+)\.", name))}
    top = max(depths.values(), default=0)
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in named:
        in_crf = name.startswith("classifier.crf.")
        if name.startswith("fusion.encoder."):
            rate = learning_rate * layer_decay ** (top - depths.get(name, 0))
        elif name.startswith("fusion."):
            rate = prompt_learning_rate
        else:
            rate = crf_learning_rate if in_crf else head_learning_rate
        decay = 0.0 if in_crf or weight.ndim < 2 else weight_decay
        groups.setdefault((rate, decay), []).append(weight)
    # The highest encoder rate comes first, because Trainer logs the first group's.
    order = sorted(groups, key=lambda key: key[0] != learning_rate)
    return [{"params": groups[key], "lr": key[0], "weight_decay": key[1]} for key in order]
