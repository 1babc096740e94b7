"""Makes a cache's length a symbol the first time that Dynamo sees it.

Dynamo takes a size for fixed until it has seen another. A language model is traced a second time
when it is first given a cache, whose length the next token or the next request will change. Such a
cache is an argument that is returned with more appended, or into which slices are copied.
"""

import operator
from typing import Any

import torch
from torch._dynamo import pgo
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import is_from_local_source
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx import Node


def trace_again_if_inputs_grow(graph: torch.fx.Graph) -> None:
    is_first = torch._guards.CompileContext.current_compile_id().frame_compile_id == 0
    if is_first or not torch._dynamo.config.automatic_dynamic_shapes:
        return
    frame = InstructionTranslator.current_tx()
    seen = pgo.get_code_state()[pgo.CodeId.make(frame.f_code, frame.closure)].automatic_dynamic
    lengths, masks = set(), []
    for node in graph.find_nodes(op="placeholder"):
        source = node.meta["grapharg"].source
        is_argument = source and is_from_local_source(source, only_allow_input=True)
        entry = seen.get(source.name) if is_argument else None
        if not (entry and isinstance(entry.size, tuple) and entry.size):
            continue
        dim = _growing_dim(node)
        if dim is None:
            dim = _written_dim(node)
        if dim is None:
            masks.append(entry)
        elif not entry.is_size_dynamic(dim):
            lengths.add(entry.size[dim])
            _make_dynamic(entry, dim)
    if not lengths:
        return
    # The length would stay fixed if a mask or a count of the same length did.
    for entry in masks:
        if entry.size[-1] in lengths:
            _make_dynamic(entry, -1)
    for entry in seen.values():
        if entry.scalar in lengths:
            entry.scalar = pgo.auto_dynamic
    # No other restart passes from a back end to Dynamo.
    raise TensorifyScalarRestartAnalysis(restart_reason="an input grows with each call")


def _make_dynamic(entry: Any, dim: int) -> None:
    sizes = list(entry.size)
    sizes[dim] = pgo.auto_dynamic
    entry.size = tuple(sizes)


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


def _written_dim(node: Node) -> int | None:
    """The one along which slices are copied into this input."""
    for user in node.users:
        if user.target == "index_copy_" and user.args[0] is node and len(user.args) > 1:
            return user.args[1] if isinstance(user.args[1], int) else None
    return None


def _cat_arguments(tensors: list[Node], dim: Any = 0, **_: Any) -> tuple[list[Node], Any]:
    return tensors, dim


def _is_returned(node: Node) -> bool:
    """Itself, or a slice of it, as a sliding window keeps."""
    slices = [user for user in node.users if user.target is operator.getitem]
    return any(user.op == "output" for each in (node, *slices) for user in each.users)
