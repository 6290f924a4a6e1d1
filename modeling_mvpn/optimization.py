"""Per-part learning rates: pretrained layers move slowly, new ones faster, and the CRF fastest."""

from typing import TYPE_CHECKING, Any

from torch import nn

from .encoders import depth_of

if TYPE_CHECKING:
    from .model import MVPNForTokenClassification

BASE_LAYERS, BASE_RATE, BASE_DECAY = 12, 1e-4, 0.85


def encoder_rates(layers: int) -> tuple[float, float]:
    """The top layer's rate, and each layer's relative to the one above, for an encoder of this depth.

    A deeper encoder learns more slowly at the top, and its rates fall by the same factor in all.
    """
    share = min(BASE_LAYERS / layers, 1)
    return BASE_RATE * share, round(BASE_DECAY**share, 3)


def parameter_groups(
    model: "MVPNForTokenClassification",
    learning_rate: float | None = None,
    prompt_learning_rate: float = 3e-4,
    head_learning_rate: float = 1e-3,
    crf_learning_rate: float = 5e-2,
    layer_decay: float | None = None,
    weight_decay: float = 0.01,
) -> list[dict[str, Any]]:
    """Groups of the trainable weights for an optimiser, with the rates that `mvpn train` uses.

    Args:
        learning_rate: The top encoder layer's rate. By default it follows the encoder's depth.
        prompt_learning_rate: The rate of the layers that turn pictures into prompts.
        head_learning_rate: The rate of the classifier's linear layer.
        crf_learning_rate: The rate of the CRF.
        layer_decay: Each encoder layer's rate relative to the one above. By default it follows the depth.
        weight_decay: Biases, norms and the CRF get none.

    Returns:
        Dicts with `params`, `lr` and `weight_decay`.

    Example:
        optimizer = torch.optim.AdamW(model.parameter_groups())
    """
    layers = model.config.text_config.num_hidden_layers
    usual_rate, usual_decay = encoder_rates(layers)
    top_rate = usual_rate if learning_rate is None else learning_rate
    layer_decay = usual_decay if layer_decay is None else layer_decay

    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in model.named_parameters():
        in_crf = name.startswith("classifier.crf.")
        if name.startswith("fusion.encoder."):
            rate = top_rate * layer_decay ** (layers - depth_of(name, layers))
        elif name.startswith("fusion."):
            rate = prompt_learning_rate
        else:
            rate = crf_learning_rate if in_crf else head_learning_rate
        if weight.requires_grad:
            groups.setdefault((rate, 0.0 if in_crf or weight.ndim < 2 else weight_decay), []).append(weight)
    # The top encoder rate comes first, because Trainer logs the first group's.
    order = sorted(groups, key=lambda key: key[0] != top_rate)
    return [{"params": groups[key], "lr": key[0], "weight_decay": key[1]} for key in order]
