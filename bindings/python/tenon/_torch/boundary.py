"""Moves what torch-mlir should not see to the inputs of an ATen graph."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import FakeTensorMode

from tenon._torch.replay import Replay
from tenon._torch.rules import DRAWS


def _new_input(graph: torch.fx.Graph, name: str, value: torch.Tensor) -> Any:
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        node = graph.placeholder(f"{name}_given")
    node.meta["val"] = value
    return node


def take_draws(graph: torch.fx.Graph) -> list[Callable[[], torch.Tensor]]:
    """Makes each tensor of random numbers an input, after the others. Gives what draws them."""
    draws: list[Callable[[], torch.Tensor]] = []
    for node in [node for node in graph.nodes if node.target in DRAWS]:
        draws.append(functools.partial(node.target, *node.args, **node.kwargs))
        node.replace_all_uses_with(_new_input(graph, node.name, node.meta["val"]))
        graph.erase_node(node)
    return draws


def take_constants(graph: torch.fx.Graph) -> list[torch.Tensor]:
    """Computes what follows from no input, and makes it inputs after the others.

    torch-mlir would fold it, and gets even `0.3 < 0` wrong.
    """
    known = Replay(graph.owning_module)
    for node in graph.nodes:
        tags = getattr(node.target, "tags", ())
        if (
            node.op in ("call_function", "get_attr")
            and torch.Tag.nondeterministic_seeded not in tags
            and all(operand in known.env for operand in node.all_input_nodes)
        ):
            known.env[node] = known.run_node(node)
    constants = []
    for node, value in known.env.items():
        if all(user in known.env for user in node.users):
            continue
        # One repeated value stays one value, which costs no memory and which kernels fold in.
        elements = value.reshape(-1, 1).clone(memory_format=torch.contiguous_format)
        elements = elements.view(torch.uint8)
        is_splat = len(elements) > 0 and bool((elements == elements[0]).all())
        constants.append(value.reshape(-1)[0] if is_splat else value)
        given = _new_input(graph, node.name, FakeTensorMode().from_tensor(constants[-1]))
        with graph.inserting_before(node):
            whole = graph.call_function(torch.ops.aten.expand.default, (given, list(value.shape)))
        whole.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(whole, lambda user: user not in known.env)
    for node in reversed(known.env):
        graph.erase_node(node)
    return constants
