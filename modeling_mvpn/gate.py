"""Section 4.2.2, the dynamic inference gate: how much of each of the backbone's stages each layer gets."""

from torch import Tensor, nn
from torch.nn.functional import leaky_relu


class Gate(nn.Module):
    """Weighs the stages by a softmax for each layer. Unless it is `learned`, they count alike."""

    def __init__(self, width: int, layers: int, stages: int, learned: bool) -> None:
        super().__init__()
        self.layers, self.stages = layers, stages
        # All layers' W_l, stacked.
        self.scores = nn.Linear(width, layers * stages) if learned and stages > 1 else None

    def forward(self, aggregated: Tensor) -> tuple[Tensor, Tensor]:
        """Mix the stages of `aggregated` (batch, slots, stages, positions, width) for every layer.

        Returns:
            Prompts (batch, layers, slots, positions, width) and weights (batch, layers, slots, stages).
        """
        batch, slots, _, positions, width = aggregated.shape
        if self.scores is None:
            scores = aggregated.new_zeros(batch, slots, self.layers * self.stages)
        else:
            scores = leaky_relu(self.scores(aggregated.mean(dim=(2, 3))))
        weights = scores.unflatten(2, (self.layers, self.stages)).softmax(3)  # (batch, slots, layers, stages)
        prompts = weights @ aggregated.flatten(3)  # (batch, slots, layers, positions * width)
        return prompts.unflatten(3, (positions, width)).transpose(1, 2), weights.transpose(1, 2)
