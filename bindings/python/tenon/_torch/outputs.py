"""Gives a graph's outputs the strides and the shared memory that they have in eager PyTorch.

The program computes only tensors that own their memory. PyTorch then takes the views of those, and
of the inputs, by the graph's own view ops.
"""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Node

from tenon._torch.arrays import Layout
from tenon._torch.replay import Replay, updates_of, without_strides

# Their schemas do not say that they share memory.
UNDECLARED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")


class Outputs:
    """The outputs of a graph, for arguments with these shapes and strides.

    Args:
        visible: The outputs that reach the model's code. The others, such as gradients and what is
            saved for them, each get memory of their own.
        returned_updates: For each output that AOTAutograd will copy to an input, that input.

    Attributes:
        results: The nodes that the program has to compute, each with its layout.
        assemble: Makes the outputs from the graph's arguments and a list of those results.
    """

    def __init__(
        self,
        module: torch.fx.GraphModule,
        arguments: Sequence[Any],
        visible: range,
        returned_updates: Mapping[int, int],
    ) -> None:
        inputs = module.graph.find_nodes(op="placeholder")
        outputs = module.graph.output_node().args[0]
        # An input's new value is the input itself, in eager PyTorch.
        self._positions = {node: position for position, node in enumerate(inputs)}
        self._positions |= {value: at for at, value in updates_of(module.graph).items()}
        self._positions |= {outputs[index]: at for index, at in returned_updates.items()}
        self._values = _EagerValues(module, arguments, self._positions).env

        self.results: list[tuple[Node, Layout]] = []
        self._graph = torch.fx.Graph()
        self._arguments = self._graph.placeholder("arguments")
        self._results = self._graph.placeholder("results")
        self._shared: dict[Node, Node] = {}
        self._detached: dict[Node, Node] = {}
        self._graph.output([self._output(x, i in visible) for i, x in enumerate(outputs)])
        self.assemble = torch.fx.GraphModule({}, self._graph).forward
        del self._values

    def _output(self, node: Any, is_visible: bool) -> Any:
        value = self._values[node] if isinstance(node, Node) else node
        if not isinstance(value, torch.Tensor):
            return value
        if not is_visible:
            return self._compute(node)
        if _is_view(node) and node not in self._detached:
            # Autograd forbids writing to a view that was taken inside a compiled function.
            self._detached[node] = self._graph.call_method("detach", (self._share(node),))
        return self._detached.get(node) or self._share(node)

    def _compute(self, node: Node) -> Node:
        self.results.append((node, Layout(self._values[node])))
        return self._graph.call_function(operator.getitem, (self._results, len(self.results) - 1))

    def _share(self, node: Node) -> Node:
        if node in self._shared:
            return self._shared[node]
        if node in self._positions:
            source = self._arguments, self._positions[node]
            shared = self._graph.call_function(operator.getitem, source)
        elif _is_view(node):
            base, *rest = node.args
            rest, options = torch.fx.map_arg((rest, node.kwargs), self._values.__getitem__)
            view = without_strides(node.target)
            shared = self._graph.call_function(view, (self._share(base), *rest), options)
        else:
            shared = self._compute(node)
        self._shared[node] = shared
        return shared


class _EagerValues(Replay):
    """Runs the graph on tensors without data, to learn the strides that eager PyTorch chooses."""

    def __init__(
        self, module: torch.fx.GraphModule, arguments: Sequence[Any], positions: Mapping[Node, int]
    ) -> None:
        super().__init__(module)
        self._positions = positions
        with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
            self._arguments = [
                torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
                if isinstance(x, torch.Tensor)
                else x
                for x in arguments
            ]
            self.run(*self._arguments)

    def run_node(self, node: Node) -> Any:
        if node in self._positions:
            return self._arguments[self._positions[node]]
        return super().run_node(node)


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    op = node.target
    return isinstance(op, torch._ops.OpOverload) and (op.is_view or op._opname in UNDECLARED_VIEWS)
