"""Runs an ATen graph again, and names the model's line when an op cannot be compiled."""

import re
from typing import Any

import torch
from torch.fx import Node

from tenon._runtime import CheckError, Error

aten = torch.ops.aten
FRAME = re.compile(r'File "([^"]+)", line (\d+),.*')


class Replay(torch.fx.Interpreter):  # type: ignore[misc]
    """Keeps each node's value in `env`, and leaves out the writes to inputs.

    The tensors need not have the strides that the graph was made for.
    """

    def __init__(self, module: torch.fx.GraphModule) -> None:
        super().__init__(module, garbage_collect_values=False)
        self.extra_traceback = False

    def call_function(self, op: Any, args: Any, kwargs: Any) -> Any:
        return without_strides(op)(*args, **kwargs)

    def run_node(self, node: Node) -> Any:
        if _is_update(node):
            return self.env[node.args[1]]
        try:
            return super().run_node(node)
        except CheckError as error:  # Of constants, which are checked at once.
            raise type(error)(f"{_place_of(node)}{error}") from None
        except (RuntimeError, NotImplementedError) as error:
            raise refusal(node, str(error)) from error


def without_strides(op: Any) -> Any:
    """The op, in a form that takes a tensor of any strides."""
    return torch.reshape if op in (aten.view.default, aten._unsafe_view.default) else op


def _is_update(node: Node) -> bool:
    return bool(node.target is aten.copy_.default and node.args[0].op == "placeholder")


def updates_of(graph: torch.fx.Graph) -> dict[int, Node]:
    """The position of each input that the graph writes, and its new value."""
    inputs = graph.find_nodes(op="placeholder")
    return {inputs.index(node.args[0]): node.args[1] for node in graph.nodes if _is_update(node)}


def own_frame(node: Node) -> re.Match[str] | None:
    """The innermost that is not PyTorch's, or else the innermost."""
    frames = list(FRAME.finditer(node.stack_trace or ""))
    own = [frame for frame in frames if not frame[1].startswith(torch.__path__[0] + "/")]
    return next(reversed(own or frames), None)


def _place_of(node: Node) -> str:
    frame = own_frame(node)
    return f"{frame[1]}:{frame[2]}: " if frame else ""


def refusal(node: Node, cause: str) -> Error:
    return Error(f"{_place_of(node)}cannot compile {node.target}: {cause.splitlines()[0]}")
