"""The order in which a graph's nodes run, and which values each point of it needs.

Views are not among the steps. A view is taken anew wherever it is needed: inside a program, or by
PyTorch for one of its own ops or for an output. Only tensors that own their memory pass from one
program to the next, and so the outputs share memory as they do in eager PyTorch.
"""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node

from tenon._torch.nodes import aten, is_update, is_view, owner_of, sources_of, without_strides

# These only read a number from a tensor. A program ends before one, and the next takes the number.
VALUE_READS = (aten._local_scalar_dense.default, aten.item.default)
LAYOUT_READS = (aten.sym_stride.int, aten.sym_storage_offset.default)


class Outline:
    """Attributes:
    steps: The nodes that compute something, in order.
    sees_offsets: Whether a result may depend on where in its memory an input begins.
    updates: The new value of each input that the graph writes.
    """

    def __init__(
        self, module: torch.fx.GraphModule, visible: range, returned_updates: Mapping[int, int]
    ) -> None:
        """`visible` are the outputs that reach the model's code. AOTAutograd copies each of the
        outputs `returned_updates` to an input.
        """
        graph = module.graph
        self.inputs: list[Node] = graph.find_nodes(op="placeholder")
        self.constants = {
            node: operator.attrgetter(node.target)(module)
            for node in graph.find_nodes(op="get_attr")
        }
        self.updates = {node.args[0]: node.args[1] for node in graph.nodes if is_update(node)}
        calls = [node for node in graph.nodes if node.op == "call_function" and not is_update(node)]
        steps = [node for node in calls if not is_view(node)]
        self.steps = _in_running_order(steps)
        self.sees_offsets = any("as_strided" in str(node.target) for node in calls)

        # An input's new value is the input itself, in eager PyTorch.
        outputs = graph.output_node().args[0]
        self._homes = {node: node.args[0] for node in graph.nodes if is_update(node)}
        self._homes |= {value: home for home, value in self.updates.items()}
        self._homes |= {outputs[index]: self.inputs[at] for index, at in returned_updates.items()}
        # The views of those are copies, which belong to no graph that runs.
        self._spare, self._rehomed = torch.fx.Graph(), dict[Node, Node]()
        self._outputs = [
            self._rehome(x) if isinstance(x, Node) and (index in visible or is_update(x)) else x
            for index, x in enumerate(outputs)
        ]
        self._views = list(
            dict.fromkeys(x for x in self._outputs if isinstance(x, Node) and is_view(x))
        )

        self.returned = set(sources_of(x for x in self._outputs if isinstance(x, Node)))
        self._last_uses = {
            source: at
            for at, node in enumerate(self.steps)
            for source in sources_of(node.all_input_nodes)
        }
        at_end = [*self.returned, *self.updates, *sources_of(self.updates.values())]
        self._last_uses |= dict.fromkeys(at_end, len(self.steps))

    def _rehome(self, node: Node) -> Node:
        if node in self._homes:
            return self._homes[node]
        if node not in self._rehomed and is_view(node):
            base = self._rehome(node.args[0])
            self._rehomed[node] = node
            if base is not node.args[0]:
                self._rehomed[node] = self._spare.call_function(
                    node.target, (base, *node.args[1:]), node.kwargs
                )
        return self._rehomed.get(node, node)

    def is_needed(self, node: Node, start: int) -> bool:
        """Whether a step from `start` on, an update or an output uses it."""
        return self._last_uses.get(node, -1) >= start

    def without_dead(self, values: dict[Node, Any], start: int) -> dict[Node, Any]:
        """Before an input is written, all the others are checked for an overlap with it."""
        return {
            node: value
            for node, value in values.items()
            if self.is_needed(node, start) or (self.updates and node.op == "placeholder")
        }

    @staticmethod
    def picks_from(node: Node, values: dict[Node, Any]) -> bool:
        """Whether it takes one of the results of an op that PyTorch has run."""
        return node.target is operator.getitem and node.args[0] in values

    def outputs(self, values: dict[Node, Any]) -> list[Any]:
        # Autograd forbids writing to a view that was taken inside a compiled function.
        views = {node: value_of(node, values).detach() for node in self._views}
        values.update(views)
        return [values[x] if isinstance(x, Node) else x for x in self._outputs]


def value_of(node: Node, values: dict[Node, Any]) -> Any:
    """Has PyTorch run the node, with the views that it needs, unless its value is known."""
    if node not in values:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda x: value_of(x, values))
        values[node] = without_strides(node.target)(*args, **kwargs)
    return values[node]


def is_read(node: Node) -> bool:
    """A trace knows the strides of what it computes, but those of an input may have gaps."""
    return node.target in VALUE_READS or (
        node.target in LAYOUT_READS and owner_of(node.args[0]).op == "placeholder"
    )


def _in_running_order(steps: list[Node]) -> list[Node]:
    """A read of the inputs goes first, so that it cuts no program in two. The results of an op that
    has several are picked right after it, so that no list has to pass between programs.
    """
    places = {node: -1 if _reads_only_inputs(node) else at for at, node in enumerate(steps)}
    for node in steps:
        if node.target is operator.getitem:
            places[node] = places.get(node.args[0], -1)
    return sorted(steps, key=places.__getitem__)


def _reads_only_inputs(node: Node) -> bool:
    return is_read(node) and all(x.op == "placeholder" for x in sources_of(node.all_input_nodes))


def separate_outputs(graph: torch.fx.Graph) -> None:
    """Gives each gradient memory of its own, since autograd goes on to add to it."""
    output, owners = graph.output_node(), set()
    gradients = list(output.args[0])
    for index, node in enumerate(gradients):
        if not isinstance(node, Node) or not isinstance(node.meta.get("val"), torch.Tensor):
            continue
        owner = owner_of(node)
        if owner in owners or owner.op != "call_function":
            with graph.inserting_before(output):
                gradients[index] = graph.call_function(aten.clone.default, (node,))
            gradients[index].meta = node.meta
        owners.add(owner)
    output.args = (gradients,)
