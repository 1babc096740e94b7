"""As many steps of a graph as one program can take, compiled for every size that it can."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node

from tenon._compile import compile_open
from tenon._runtime import Error, Program
from tenon._torch.arrays import Layout, array_of, layout_of, memory_order, shared_layout
from tenon._torch.formulas import NotSymbolicError
from tenon._torch.nodes import aten, is_view, owner_of
from tenon._torch.outline import Outline, is_read, value_of
from tenon._torch.plan import Plan, Port
from tenon._torch.recording import UnsupportedError, Value
from tenon._torch.symbols import example_of
from tenon._torch.text import NumberInput, Text, needed_ops, quoted, symbols_of
from tenon._torch.trace import Trace


@dataclass
class Limits:
    """What has been learnt about a graph by failing to compile it."""

    # The nodes that PyTorch runs, each with the reason.
    refused: dict[Node, str] = field(default_factory=dict)
    # Dynamo's symbols that a program is compiled for each value of.
    fixed: set[Any] = field(default_factory=set)


class Segment:
    """It starts at step `start`, which PyTorch need not run, with the `values` of one call.

    The tensors of the nodes `frozen` become constants. If compiling fails, `limits` say more than
    before and `UnsupportedError` or `NotSymbolicError` is raised, so that another try gets further.
    """

    def __init__(
        self,
        outline: Outline,
        start: int,
        values: dict[Node, Any],
        frozen: Collection[Node],
        limits: Limits,
        options: Mapping[str, Any],
    ) -> None:
        self._outline, self._frozen, self._limits = outline, frozen, limits
        self._values = values
        self._offsets: dict[Node, int] = {}
        given = {node: describe(x) if isinstance(x, Tensor) else x for node, x in values.items()}
        self._trace = trace = Trace(given, limits.fixed)
        # Each with the order of its axes in the program.
        self._inputs: dict[Node, tuple[Value, list[int]]] = {}
        self._numbers: list[Node] = []
        self._results: dict[Node, list[int]] = {}

        with trace.active():
            self._end = self._record_steps(start)
            self._updated = list(outline.updates) if self._end > len(outline.steps) else []
            needed = [node for node in outline.steps[start : self._end] if self._is_result(node)]
            self._known = [node for node in needed if not isinstance(trace.fakes[node], Tensor)]
            results = [self._add_result(node) for node in needed if node not in self._known]
            results += [self._add_update(node) for node in self._updated]
        self._compile(results, options)

        fakes = trace.fakes
        self._sources = list(trace.symbols.sources.values())
        self._holds = trace.symbols.evaluator(trace.symbols.assumptions())
        self._given = [*self._inputs, *self._numbers]
        self._evaluate = trace.symbols.evaluator(
            (
                [_sizes_of(fakes[node]) for node in self._given],
                [(fakes[node].shape, fakes[node].stride()) for node in self._results],
                [fakes[node] for node in self._known],
                [number.formula for number in self._number_inputs],
            )
        )
        self._types = {node: fakes[node].dtype for node in [*self._inputs, *self._results]}
        self._orders = {node: self._inputs[node][1] for node in self._passed}
        self.origins = set(trace.symbols.origins.values())
        # The weights must be free to go, and the fake tensors are of no more use.
        del self._values, self._trace, self._inputs

    def _record_steps(self, start: int) -> int:
        """Gives the first step that is left. The updates of inputs count as a last step."""
        steps = self._outline.steps
        for at in range(start, len(steps)):
            node = steps[at]
            if node in self._limits.refused or is_read(node):
                return at
            try:
                if not all(map(self._reach, node.all_input_nodes)):
                    return at
                self._trace.record(node)
            except UnsupportedError as refusal:
                self._limits.refused[refusal.node or node] = str(refusal)
                if refusal.node not in (node, None) or at == start:
                    raise
                return at
        return len(steps) + all(map(self._reach, self._outline.updates.values()))

    def _reach(self, node: Node) -> bool:
        """Gives the node a fake. False for a view of a result, if PyTorch must take that view."""
        if node in self._trace.fakes:
            return True
        if is_view(node):
            is_at_hand = owner_of(node) in self._values
            # The memory around an input's elements is not the program's to see.
            sees_memory = node.target is aten.as_strided.default and is_at_hand
            is_refused = node in self._limits.refused
            if node.target is operator.getitem and node.args[0] in self._limits.refused:
                is_refused = True
            if not (sees_memory or is_refused):
                is_reached = all(map(self._reach, node.all_input_nodes))
                if is_reached:
                    self._trace.record(node)
                return is_reached
            if not self._is_known(node):
                return False
        with unset_fake_temporarily():
            value = value_of(node, self._values)
        self._add_input(node, value)
        return True

    def _is_known(self, node: Node) -> bool:
        return node in self._values or (
            is_view(node) and all(map(self._is_known, node.all_input_nodes))
        )

    def _add_input(self, node: Node, value: Any) -> None:
        if not isinstance(value, Tensor):
            self._numbers.append(node)
            return self._trace.add_number(node, value)
        layout = describe(value)
        if not isinstance(layout, Layout):
            raise UnsupportedError("Tenon has only dense tensors on the CPU")
        order = memory_order(layout.shape, layout.strides)
        self._inputs[node] = self._trace.add_tensor(node, layout, order), order
        if self._outline.sees_offsets and not is_view(node):
            self._offsets[node] = value.storage_offset()
        if value.storage_offset() != 0 or not layout.is_dense_in(order):
            self._trace.recording.partial_inputs.add(node)

    def _is_result(self, node: Node) -> bool:
        if self._end > len(self._outline.steps):
            return node in self._outline.returned
        # The results of an op that has several pass on one by one.
        is_list = isinstance(self._trace.fakes[node], tuple | list)
        return self._outline.is_needed(node, self._end) and not is_list

    def _add_result(self, node: Node) -> Value:
        fake = self._trace.fakes[node]
        shape, strides = ([example_of(x) for x in sizes] for sizes in (fake.shape, fake.stride()))
        self._results[node] = memory_order(shape, strides)
        return self._trace.result(fake, self._results[node])

    def _add_update(self, node: Node) -> Value:
        self._reach(node)
        home, value = self._trace.fakes[node], self._trace.fakes[self._outline.updates[node]]
        value = self._trace.recording.apply(aten.copy.default, (home, value), {})
        return self._trace.result(value, self._inputs[node][1])

    def _compile(self, results: list[Value], options: Mapping[str, Any]) -> None:
        trace = self._trace
        ops, used = needed_ops(trace.recording.ops, results)
        inputs = {
            node: value
            for node, (value, _) in self._inputs.items()
            if value in used or node in self._updated
        }
        self._passed = [node for node in inputs if node not in self._frozen]
        self._draws = trace.seed in used
        self._number_inputs: list[NumberInput] = []
        self._program: Program | None = None
        if not ops and not results:
            return

        weights = {
            value: array_of(self._values[node], self._inputs[node][1])
            for node, value in inputs.items()
            if node in self._frozen
        }
        weights |= {
            value: array_of(x, range(x.ndim))
            for value, x in trace.recording.constants.items()
            if value in used
        }
        arguments = [
            *weights,
            *(inputs[node] for node in self._passed),
            *[trace.seed] * self._draws,
        ]
        attributes = dict.fromkeys(arguments, "")
        for node, value in inputs.items():
            if value in weights and "name" in node.meta:
                attributes[value] = f"ttir.name = {quoted(node.meta['name'])}"
        try:
            text = Text(trace.symbols, ops, attributes, names={})
            self._number_inputs = text.numbers
            self._program = compile_text(
                text,
                results,
                weights={f"arg{at}": array for at, array in enumerate(weights.values())},
                donate=[f"arg{arguments.index(inputs[node])}" for node in self._updated],
                options=options,
            )
        except UnsupportedError as refusal:
            assert refusal.node
            self._limits.refused[refusal.node] = str(refusal)
            raise
        except NotSymbolicError as refusal:
            origins = trace.symbols.origins
            self._limits.fixed.update(origins[symbol] for symbol in refusal.symbols or origins)
            raise

    def plan(self, values: dict[Node, Any]) -> Plan | None:
        """None unless the program serves these sizes."""
        numbers = [
            values[node] if dim is None else values[node].shape[dim] for node, dim in self._sources
        ]
        given = {node: describe(value_of(node, values)) for node in self._given}
        # A program for memory that begins with an input's elements serves no other.
        if any(
            not offset and values[node].storage_offset() for node, offset in self._offsets.items()
        ):
            return None
        try:
            if not all(self._holds(*numbers)):
                return None
        except ZeroDivisionError:  # An earlier guard has failed.
            return None
        sizes, result_layouts, known, number_values = self._evaluate(*numbers)
        for (node, actual), expected in zip(given.items(), sizes, strict=True):
            if node in self._types:
                if not isinstance(actual, Layout) or (actual.shape, actual.dtype) != (
                    expected,
                    self._types[node],
                ):
                    return None
            elif actual != describe(expected):
                return None

        inputs = [Port(node, given[node].packed_in(order)) for node, order in self._orders.items()]
        shapes = [[port.layout.shape[axis] for axis in self._orders[port.node]] for port in inputs]
        shapes += [[]] * self._draws
        extras = []
        for number, value in zip(self._number_inputs, number_values, strict=True):
            if number.is_size and value < 0:
                return None
            dtype = torch.float64 if isinstance(value, float) else torch.int64
            shapes.append([value, 0] if number.is_size else [])
            extras.append(torch.tensor(value, dtype=dtype, device="cpu"))
        try:
            program = self._program and self._program._for_shapes(shapes)
        except Error:  # Its own constraints may be narrower than the guards.
            return None
        results = [
            Port(node, shared_layout(self._types[node], *layout, False).packed_in(order))
            for (node, order), layout in zip(self._results.items(), result_layouts, strict=True)
        ]
        for port, result in zip(results, program.results if program else [], strict=False):
            if tuple(port.layout.shape[axis] for axis in self._results[port.node]) != result.shape:
                raise Error("internal error: a result does not have the shape that PyTorch expects")
        return Plan(
            program,
            inputs,
            # A view may show the memory of an input that the program overwrites.
            copied=[
                at
                for at, (node, layout) in enumerate(inputs)
                if layout is not given[node] or (self._updated and is_view(node))
            ],
            draws=self._draws,
            numbers=extras,
            results=results,
            updated=[self._passed.index(node) for node in self._updated],
            known=dict(zip(self._known, known, strict=True)),
            end=self._end,
        )


def describe(value: Any) -> Any:
    """All about a value that a program may depend on, in a form that can be hashed."""
    if isinstance(value, Tensor):
        is_plain = value.layout == torch.strided and value.is_cpu and not value.is_nested
        return layout_of(value) if is_plain else None
    # As text, NaN equals itself and the two zeros differ.
    return repr(value) if isinstance(value, int | float | complex) else None


def _sizes_of(fake: Any) -> Any:
    return fake.shape if isinstance(fake, Tensor) else fake


def compile_text(
    text: Text,
    results: list[Value],
    weights: dict[str, Any],
    donate: list[str],
    options: Mapping[str, Any],
) -> Program:
    """Raises `NotSymbolicError` or `UnsupportedError` for an op that the compiler refuses."""
    try:
        program = compile_open(text.finish(results), weights, donate, options)
    except Error as error:
        program, is_symbolic = str(error), False
    else:
        is_symbolic = True
    if isinstance(program, Program):
        return program

    found = re.search(
        r"<string>:(\d+):\d+: (?:'[\w.]+' op )?(.*?)(?: \(from .*\))?$", program, re.S
    )
    op = found and text.op_at(int(found[1]))
    cause = (
        f"it {found[2]}"
        if found and found[2].startswith("needs")
        else found[2]
        if found
        else program
    )
    symbols = symbols_of(op) if op else set()
    if is_symbolic and (symbols or not op or not op.node):
        raise NotSymbolicError(cause, symbols)
    if not op or not op.node:
        raise Error(program)
    raise UnsupportedError(cause, op.node)
