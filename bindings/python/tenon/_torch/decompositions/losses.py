"""The losses, and the gradients of losses, that PyTorch has no decomposition for."""

from typing import Any

from torch import Tensor
from torch._decomp import decompositions as pytorchs

from tenon._torch.decompositions.table import decomposes, gradients_of


@decomposes("multi_margin_loss_backward")
def multi_margin_loss_backward(grad: Tensor, x: Tensor, *operands: Any) -> Any:
    return gradients_of(lambda x: pytorchs.multi_margin_loss(x, *operands), [x], grad)[0]


@decomposes("multilabel_margin_loss_backward")
def multilabel_margin_loss_backward(
    grad: Tensor, x: Tensor, labels: Tensor, reduction: int, is_label: Tensor
) -> Any:
    def loss(x: Tensor) -> Any:
        return pytorchs.multilabel_margin_loss_forward(x, labels, reduction)[0]

    return gradients_of(loss, [x], grad)[0]
