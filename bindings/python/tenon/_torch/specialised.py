"""An ATen graph as a program that takes and gives PyTorch's tensors."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from tenon._runtime import CheckError, Error
from tenon._torch.arrays import Layout, overlap, span_of
from tenon._torch.changes import is_mapped, now, remember
from tenon._torch.checks import as_in_eager
from tenon._torch.lowering import Lowering
from tenon._torch.outputs import Outputs
from tenon._torch.pool import allocate
from tenon._torch.program import compile_function
from tenon._torch.replay import updates_of


class Specialised:
    """A graph, compiled for the shapes and the plain numbers among one call's arguments.

    The program's results are those that `outputs` needs, and then the updated inputs.
    """

    def __init__(
        self,
        module: torch.fx.GraphModule,
        arguments: Sequence[Any],
        outputs: Outputs,
        frozen: Collection[int],
        options: Mapping[str, Any],
    ) -> None:
        layouts = {at: Layout(x) for at, x in enumerate(arguments) if isinstance(x, torch.Tensor)}
        updates = updates_of(module.graph)
        results = outputs.results + [(node, layouts[at]) for at, node in updates.items()]

        def in_memory_order(*tensors: torch.Tensor) -> list[torch.Tensor]:
            given = list(arguments)
            for (at, layout), tensor in zip(layouts.items(), tensors, strict=True):
                given[at] = layout.from_memory_order(tensor)
            lowering = Lowering(module)
            lowering.run(*given)
            return [layout.to_memory_order(lowering.env[node]) for node, layout in results]

        indices = {at: index for index, at in enumerate(layouts)}
        self._program, self._draws = compile_function(
            in_memory_order,
            [layout.to_memory_order(arguments[at].detach()) for at, layout in layouts.items()],
            frozen=[indices[at] for at in frozen],
            donated=[indices[at] for at in updates],
            options=options,
        )
        self._inputs = {at: layout for at, layout in layouts.items() if at not in frozen}
        self._updated = list(updates)
        self._spans = {at: span_of(arguments[at]) for at in layouts}
        self._results = [layout for _, layout in outputs.results]
        self._assemble = outputs.assemble

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        # Asking for a mutable address tells PyTorch, and so `changes`, of the write.
        homes = [arguments[at].data_ptr() for at in self._updated]
        if homes:
            self._refuse_overlaps(arguments)
        inputs = self._dense_inputs(arguments)
        for draw in self._draws:
            numbers = draw()
            inputs.append((Layout(numbers), numbers))
        results = list(map(allocate, self._results))
        places = [*_arrays(zip(self._results, results, strict=True)), *[None] * len(homes)]
        try:
            arrays = self._program.call_into(places, *_arrays(inputs))
        except CheckError as error:
            raise as_in_eager(error) from None
        if homes:
            self._write_back(arguments, homes, arrays[len(results) :])
        return list(self._assemble(arguments, results))

    def _refuse_overlaps(self, arguments: Sequence[Any]) -> None:
        """PyTorch does not trace again when inputs that were apart come to share memory."""
        starts = [(arguments[at].const_data_ptr(), at) for at in self._spans]
        open_spans: list[tuple[int, int]] = []
        for start, at in sorted(starts):
            if open_spans:
                open_spans = [(end, other) for end, other in open_spans if end > start]
            for _, other in open_spans:
                is_written = at in self._updated or other in self._updated
                if is_written and overlap(arguments[at], arguments[other]):
                    raise Error(
                        "the model writes to an input that shares memory with another input; "
                        "pass a clone of one of them"
                    )
            open_spans.append((start + self._spans[at], at))

    def _dense_inputs(self, arguments: Sequence[Any]) -> list[tuple[Layout, torch.Tensor]]:
        inputs, moment = [], None
        for at, layout in self._inputs.items():
            tensor = arguments[at]
            if layout.holds(tensor):
                dense = tensor
            elif (
                isinstance(tensor, torch.nn.Parameter)
                and is_mapped(tensor)
                and at not in self._updated
            ):
                # The weights of a mapped checkpoint are often misaligned.
                moment = moment or now()
                dense = remember(_dense_copy, tensor, moment)
            else:
                dense = layout.copy(tensor)
            inputs.append((layout, dense))
        return inputs

    def _write_back(
        self, arguments: Sequence[Any], homes: Sequence[int], arrays: Sequence[NDArray[Any]]
    ) -> None:
        """Copies each new value to its input, unless the program has left it there."""
        moves = []
        for at, home, array in zip(self._updated, homes, arrays, strict=True):
            address = array.__array_interface__["data"][0]
            if address != home and array.size:
                # It may lie in another input, which is about to be overwritten.
                value = array.copy() if address in homes else array
                moves.append((arguments[at], self._inputs[at].tensor_of(value)))
        for tensor, value in moves:
            tensor.data.copy_(value)


def _dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return Layout(tensor).copy(tensor)


def _arrays(tensors: Iterable[tuple[Layout, torch.Tensor]]) -> list[NDArray[Any]]:
    return [layout.array_at(tensor.const_data_ptr()) for layout, tensor in tensors]
