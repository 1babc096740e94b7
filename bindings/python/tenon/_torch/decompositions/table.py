"""Which way each op is written."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_map_only

from tenon._torch.recording import ops_with_rules, rule_name

aten = torch.ops.aten
Decomposition = Callable[..., Any]

OWN: dict[Any, Decomposition] = {}
# For an op that wraps another: `wrapper(recording, apply, *operands)`, where `apply` records an op.
WRAPPERS: dict[Any, Callable[..., Any]] = {}
# PyTorch's decompositions of these round 16-bit floats at each step, where its kernels round once.
WIDENED = """
    addmv addr index_add mv dot vdot nansum trace _euclidean_dist _trilinear linalg_cross renorm
    nll_loss_forward nll_loss2d_forward multi_margin_loss multilabel_margin_loss_forward col2im
    unfold_backward _weight_norm_interface rsub _unsafe_masked_index_put_accumulate
""".split()  # noqa: SIM905


def widened(decomposition: Decomposition) -> Decomposition:
    """It computes on 16-bit floats in f32. Its results are then rounded to their own types."""

    def widen(x: Tensor) -> Tensor:
        return x.float() if x.is_floating_point() and x.dtype.itemsize < 4 else x

    def run(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = tree_map_only(Tensor, widen, (args, kwargs))
        return decomposition(*args, **kwargs)

    return run


def decomposes(names: str, widens: bool = True) -> Callable[[Decomposition], Decomposition]:
    """It may give `NotImplemented`, or use the op itself, which is then written the next way."""

    def register(decomposition: Decomposition) -> Decomposition:
        for name in names.split():
            packet, _, overload = name.partition(".")
            # Not every release of PyTorch has every op.
            if hasattr(aten, packet):
                op = getattr(getattr(aten, packet), overload or "default")
                OWN[op] = widened(decomposition) if widens else decomposition
        return decomposition

    return register


@functools.cache
def ways_to_write(op: Any) -> list[Decomposition | None]:
    """In the order in which to try them. None stands for the compiler's rule."""
    ways: list[Decomposition | None] = [OWN[op]] if op in OWN else []
    if rule_name(op) in ops_with_rules():
        return [*ways, None]
    if op.namespace == "prims" and hasattr(op, "impl_aten"):
        return [*ways, op.impl_aten]
    # An op that is defined as others is those others in eager PyTorch too.
    if op in decomposition_table and not op._can_decompose():
        theirs = decomposition_table[op]
        ways.append(widened(theirs) if op._opname in WIDENED else theirs)
    return ways


def gradients_of(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor
) -> tuple[Tensor, ...]:
    """Has autograd write a backward op, from the decomposition of its forward op."""
    with torch.enable_grad():
        leaves = [x.detach().requires_grad_() for x in inputs]
        result = function(*leaves)
        found: tuple[Tensor, ...] = torch.autograd.grad(
            result, leaves, grad.expand(result.shape), materialize_grads=True
        )
        return found
