"""When the networks compute in bfloat16. The weights stay in float32, so saving and training lose nothing."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

if TYPE_CHECKING:
    from .model import MVPNForTokenClassification


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


def suits_bfloat16(model: "MVPNForTokenClassification") -> bool:
    """The default: where the device has it, and training found that the model's tags hold."""
    config = model.config
    return (
        config.bfloat16_holds
        and not config.onnx
        and model.dtype == torch.float32
        and has_bfloat16(model.device)
    )


def state_of(weight: Tensor) -> tuple[int, int]:
    """It changes whenever the weight does."""
    return weight._version, weight.data_ptr()


class KeptCasts(TorchFunctionMode):
    """Under autocast on a CPU, keeps each linear layer's bfloat16 weights from call to call.

    Autocast would cast them anew each time, which takes longer than tagging a post.
    """

    def __init__(self) -> None:
        super().__init__()
        self._casts: dict[Tensor, tuple[tuple[int, int], Tensor]] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is linear and isinstance(args[1], Parameter) and torch.is_autocast_enabled("cpu"):
            args = (args[0], self._cast(args[1]), *args[2:])
        return function(*args, **kwargs or {})

    def _cast(self, weight: Tensor) -> Tensor:
        state = state_of(weight)
        if weight not in self._casts or self._casts[weight][0] != state:
            self._casts[weight] = state, weight.detach().bfloat16()
        return self._casts[weight][1]
