"""Runs the fusion on a text that is longer than the encoder's window."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..inputs.turns import pause

WINDOWS_AT_ONCE = {"cpu": 2}
WINDOWS_AT_ONCE_ON_ACCELERATOR = 16


def fuse_windows(
    fusion: nn.Module, ids: Tensor, mask: Tensor, features: dict[str, Tensor], window: int, explain: bool
) -> dict[str, Tensor]:
    """Run `fusion` on each window of each post (batch, pieces), with that post's prompts."""
    batch, length = ids.shape
    if length <= window:
        return fusion(ids, mask, features, explain)
    ids, mask = (pad(values, (0, -length % window)).view(-1, window) for values in (ids, mask))
    per_post = len(ids) // batch
    used = mask.any(1).nonzero()[:, 0]
    parts = []
    for rows in used.split(WINDOWS_AT_ONCE.get(ids.device.type, WINDOWS_AT_ONCE_ON_ACCELERATOR)):
        pause()
        of_rows = {name: values[rows // per_post] for name, values in features.items()}
        parts.append(fusion(ids[rows], mask[rows], of_rows, explain))
    fused = {}
    for name in parts[0]:
        values = torch.cat([part[name] for part in parts])
        values = values.new_zeros(len(ids), *values.shape[1:]).index_copy(0, used, values)
        values = values.unflatten(0, (batch, per_post))
        fused[name] = values[:, 0] if name == "gates" else values.flatten(1, 2)
    return fused
