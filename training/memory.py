"""How large a batch may be before its activations are recomputed rather than kept."""

import torch

from ..auto import MVPNForTokenClassification

ACTIVATION_BYTES_ON_CPU = 1.5 * 2**30
ACTIVATION_BYTES_ELSEWHERE = 8 * 2**30
BYTES_A_UNIT = 80  # What one piece keeps for each unit of each layer's width, in float32.
WEIGHT_COPIES = 5  # The weights, their gradients, Adam's two moments, and casts and slack.
RESERVE = 2**30
REPLAY_OVERHEAD = 3  # Recorded steps hold their padded activations, beside those of a plain step.


def piece_budget(model: MVPNForTokenClassification, device: torch.device, is_half: bool) -> float:
    """How many pieces' activations fit beside the model and its optimiser."""
    spare = ACTIVATION_BYTES_ON_CPU if device.type == "cpu" else ACTIVATION_BYTES_ELSEWHERE
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        weights = sum(weight.nbytes for weight in model.parameters())
        spare = total * torch.cuda.get_per_process_memory_fraction(device) - WEIGHT_COPIES * weights - RESERVE
    text = model.config.text_config
    return spare / (text.num_hidden_layers * text.hidden_size * BYTES_A_UNIT * (0.6 if is_half else 1))
