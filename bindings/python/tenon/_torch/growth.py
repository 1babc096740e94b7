"""Makes a cache's length a symbol the first time that Dynamo sees it.

Dynamo takes a size for fixed until it has seen another. But a graph that returns an input with more
appended will be given that result next, so a program for the present length would run only once.
"""

import operator
from typing import Any

import torch
from torch._dynamo import pgo
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx import Node


def trace_again_if_inputs_grow(graph: torch.fx.Graph) -> None:
    if not torch._dynamo.config.automatic_dynamic_shapes:
        return
    frame = InstructionTranslator.current_tx()
    seen = pgo.get_code_state()[pgo.CodeId.make(frame.f_code, frame.closure)].automatic_dynamic
    lengths = set()
    for node in graph.find_nodes(op="placeholder"):
        entry = seen.get(node.meta["grapharg"].source.name)
        dim = _growing_dim(node)
        if dim is None or not entry or entry.is_size_dynamic(dim):
            continue
        sizes = list(entry.size)
        lengths.add(sizes[dim])
        sizes[dim] = pgo.auto_dynamic
        entry.size = tuple(sizes)
    if not lengths:
        return
    # A cache may also count its tokens in a Python number.
    for entry in seen.values():
        if entry.scalar in lengths:
            entry.scalar = pgo.auto_dynamic
    # No other restart passes from a back end to Dynamo.
    raise TensorifyScalarRestartAnalysis(restart_reason="an input grows with each call")


def _growing_dim(node: Node) -> int | None:
    """The one along which something is appended to this input, to be returned."""
    example = node.meta.get("example_value")
    if not isinstance(example, torch.Tensor) or isinstance(example, torch.nn.Parameter):
        return None
    for user in node.users:
        if user.target is not torch.cat or not _is_returned(user):
            continue
        tensors, dim = _cat_arguments(*user.args, **user.kwargs)
        # An empty vector may stand for a tensor of any shape.
        if tensors[0] is node and isinstance(dim, int) and example.numel() != 0:
            return dim % int(example.ndim)
    return None


def _cat_arguments(tensors: list[Node], dim: Any = 0, **_: Any) -> tuple[list[Node], Any]:
    return tensors, dim


def _is_returned(node: Node) -> bool:
    """Itself, or a slice of it, as a sliding window keeps."""
    slices = [user for user in node.users if user.target is operator.getitem]
    return any(user.op == "output" for each in (node, *slices) for user in each.users)
