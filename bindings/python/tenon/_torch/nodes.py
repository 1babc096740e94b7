"""What kind of thing each node of an ATen graph is, and where the model has it."""

import operator
import re
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.fx import Node

aten = torch.ops.aten
FRAME = re.compile(r'File "([^"]+)", line (\d+),')
# Their schemas do not say that they share memory.
UNDECLARED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    op = node.target
    return isinstance(op, torch._ops.OpOverload) and (op.is_view or op._opname in UNDECLARED_VIEWS)


def owner_of(node: Node) -> Node:
    """The node that is no view, and whose memory this one shows."""
    return owner_of(node.args[0]) if is_view(node) else node


def sources_of(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes themselves; but in place of a view, all that it is taken from."""
    for node in nodes:
        yield from sources_of(node.all_input_nodes) if is_view(node) else [node]


def is_update(node: Node) -> bool:
    """Whether it gives an input its new value."""
    return bool(node.target is aten.copy_.default and node.args[0].op == "placeholder")


def without_strides(op: Any) -> Any:
    """The op, in a form that takes a tensor of any strides."""
    return torch.reshape if op in (aten.view.default, aten._unsafe_view.default) else op


def op_of(node: Node) -> Any:
    """PyTorch wraps an op that has effects, or that writes to its operands, in another."""
    wrapped = (x for x in node.args if isinstance(x, torch._ops.OpOverload))
    return next(wrapped, node.target)


def line_of(node: Node) -> tuple[str, int] | None:
    """The innermost that is not PyTorch's, or else the innermost."""
    # A graph from an archive is traced anew, and keeps the first trace's frames as a note.
    stack = node.meta.get("custom", {}).get("frames", node.stack_trace)
    frames = [(file, int(line)) for file, line in FRAME.findall(stack or "")]
    own = [frame for frame in frames if not frame[0].startswith(torch.__path__[0] + "/")]
    return next(reversed(own or frames), None)


def place_of(node: Node) -> str:
    """Begins a message."""
    line = line_of(node)
    return f"{line[0]}:{line[1]}: " if line else ""
