"""A program at one set of sizes, called on PyTorch's tensors where they lie."""

import operator
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Node

from tenon._runtime import CheckError, Error, Program
from tenon._torch.arrays import Layout, overlap, span_of
from tenon._torch.changes import is_mapped, now, remember
from tenon._torch.checks import as_in_eager
from tenon._torch.nodes import is_view
from tenon._torch.outline import value_of
from tenon._torch.pool import allocate


class Port(NamedTuple):
    """An input or a result, and its layout in the program."""

    node: Node
    layout: Layout


class Plan:
    """The program takes `inputs`, a seed if it `draws`, and `numbers`. It gives `results`, and then
    a new value for each of the inputs at the positions `updated`.

    Attributes:
        end: Where the graph goes on.
    """

    def __init__(
        self,
        program: Program | None,
        inputs: Sequence[Port],
        copied: Sequence[int],
        draws: bool,
        numbers: Sequence[Tensor],
        results: Sequence[Port],
        updated: Sequence[int],
        known: dict[Node, Any],
        end: int,
    ) -> None:
        """The inputs at the positions `copied` come in another layout. `known` are numbers that
        later nodes need.
        """
        self.end = end
        self._program, self._draws, self._numbers, self._known = program, draws, numbers, known
        self._inputs, self._input_layouts = [x.node for x in inputs], [x.layout for x in inputs]
        self._results, self._result_layouts = [x.node for x in results], [x.layout for x in results]
        self._views = list(filter(is_view, self._inputs))
        self._copied, self._updated = copied, updated
        self._alignments = [port.layout.dtype.itemsize for port in inputs]
        self._empty_count = sum(port.layout.nbytes == 0 for port in inputs)
        homes = [result._in_input for result in program.results[len(results) :]] if program else []
        self._stays_in_place = list(map(operator.eq, homes, updated))
        self._arguments: list[Node] | None = None
        # The addresses of those arguments in recent calls, where no write reached another one.
        self._apart: deque[tuple[int, ...]] = deque(maxlen=8)

    def __call__(self, values: dict[Node, Any]) -> None:
        values.update(self._known)
        if not self._program:
            return
        for node in self._views:
            value_of(node, values)
        given = list(map(values.__getitem__, self._inputs))
        if self._updated:
            self._prepare_writes(given, values)
        inputs = self._dense(given)
        if self._draws:
            inputs.append(torch.randint(torch.iinfo(torch.int64).max, (), device="cpu"))
        results = list(map(allocate, self._result_layouts))
        new_values = [
            inputs[at] if stays else allocate(self._input_layouts[at])
            for at, stays in zip(self._updated, self._stays_in_place, strict=True)
        ]
        tensors = [*inputs, *self._numbers, *results, *new_values]
        try:
            self._program._run_at(list(map(Tensor.const_data_ptr, tensors)))
        except CheckError as error:
            raise as_in_eager(error) from None
        values.update(zip(self._results, results, strict=True))
        for at, value in zip(self._updated, new_values, strict=True):
            if value is not given[at]:
                given[at].data.copy_(value)

    def _dense(self, given: list[Tensor]) -> list[Tensor]:
        addresses = list(map(Tensor.const_data_ptr, given))
        copied: Sequence[int] = self._copied
        # PyTorch has tensors of zeros without memory, and a mapped checkpoint is often misaligned.
        if addresses.count(0) > self._empty_count or any(
            map(operator.mod, addresses, self._alignments)
        ):
            places = enumerate(zip(addresses, self._alignments, strict=True))
            copied = list({*copied, *(at for at, (x, unit) in places if not x or x % unit)})
        dense, moment = list(given), None
        for at in copied:
            tensor, layout = given[at], self._input_layouts[at]
            is_weight = isinstance(tensor, torch.nn.Parameter) and at not in self._updated
            if is_weight and is_mapped(tensor):
                moment = moment or now()
                dense[at] = remember(layout.copy, tensor, moment)
            else:
                dense[at] = layout.copy(tensor)
        return dense

    def _prepare_writes(self, given: list[Tensor], values: dict[Node, Any]) -> None:
        """PyTorch does not trace again when inputs that were apart come to share memory."""
        for at in self._updated:
            # Asking for a mutable address tells PyTorch, and so `changes`, of the write.
            given[at].data_ptr()
        if self._arguments is None:
            self._arguments = [
                node
                for node, x in values.items()
                if node.op == "placeholder" and isinstance(x, Tensor)
            ]
        tensors = list(map(values.__getitem__, self._arguments))
        # A plan is for one layout of each, so the addresses say all.
        addresses = tuple(map(Tensor.const_data_ptr, tensors))
        if addresses in self._apart.copy():  # Another thread may be appending.
            return
        written = {self._inputs[at] for at in self._updated}
        are_written = [node in written for node in self._arguments]
        arguments = zip(addresses, are_written, tensors, strict=True)
        open_spans: list[tuple[int, bool, Tensor]] = []
        for start, is_written, tensor in sorted(arguments, key=operator.itemgetter(0)):
            open_spans = [span for span in open_spans if span[0] > start]
            for _, is_other_written, other in open_spans:
                if (is_written or is_other_written) and overlap(tensor, other):
                    raise Error(
                        "the model writes to an input that shares memory with another input; "
                        "pass a clone of one of them"
                    )
            open_spans.append((start + span_of(tensor), is_written, tensor))
        self._apart.append(addresses)
