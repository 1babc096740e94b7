"""Records the nodes of an ATen graph, from the sizes of one call."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.fx import Node
from torch.utils._python_dispatch import _disable_current_modes

from tenon._torch.arrays import Layout, dense_strides
from tenon._torch.checks import CHECKS
from tenon._torch.decompositions import WRAPPERS, ways_to_write
from tenon._torch.nodes import aten
from tenon._torch.probe import Probe
from tenon._torch.recording import Recording, UnsupportedError, Value
from tenon._torch.symbols import Source, Symbols


class Trace:
    """Use it within `active()`.

    Attributes:
        fakes: What stands for each node that has been recorded, or made an input.
    """

    def __init__(self, given: Mapping[Node, Any], fixed: Collection[Any] = ()) -> None:
        """`given` has the `Layout` or the number of each node that may be an input."""
        self.symbols = Symbols(_numbers_in(given), fixed)
        self._fake_mode = FakeTensorMode(shape_env=self.symbols.env, allow_non_fake_inputs=True)
        self.fakes: dict[Node, Any] = {}
        self._probe = Probe()
        with self.active():
            self.recording = Recording(ways_to_write, CHECKS)
            self.seed = self.recording.define(self.recording.seed)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """The graph has been traced under the caller's settings, which must not apply twice."""
        with (
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            torch._C.DisableTorchFunction(),
            enable_python_dispatcher(),
            self._fake_mode,
        ):
            yield

    def add_number(self, node: Node, number: Any) -> None:
        self.fakes[node] = self.symbols.mirror(Source(node, None), number)

    def add_tensor(self, node: Node, layout: Layout, order: Sequence[int]) -> Value:
        """The program's input has the axes in that order, and the node has its own again."""
        shape = [self.symbols.mirror(Source(node, dim), x) for dim, x in enumerate(layout.shape)]
        stored = torch.empty([shape[axis] for axis in order], dtype=layout.dtype, device="cpu")
        is_static = all(isinstance(size, int) for size in shape)
        # PyTorch looks at the stride of an axis of size 1 to tell an image's format.
        strides = layout.packed_in(order).strides if is_static else dense_strides(shape, order)
        self.fakes[node] = fake = torch.empty_strided(
            shape, strides, dtype=layout.dtype, device="cpu"
        )
        self.recording.node = node
        value = self.recording.define(stored)
        inverse = [order.index(axis) for axis in range(len(order))]
        self._permute(stored, inverse, fake)
        return value

    def result(self, fake: Tensor, order: Sequence[int]) -> Value:
        stored = fake.permute(order)
        self._permute(fake, order, stored)
        return self.recording.value_of(stored)

    def _permute(self, source: Tensor, order: Sequence[int], result: Tensor) -> None:
        if list(order) == sorted(order):
            self.recording.define(result, self.recording.value_of(source))
        else:
            self.recording.record("permute", {"self": source, "dims": order}, result)

    def record(self, node: Node) -> None:
        """Its operands must be among the `fakes`. An `UnsupportedError` leaves all as it was."""
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self.fakes.__getitem__)
        # The graph's lists are immutable, and some of PyTorch's decompositions write to theirs.
        args = [list(x) if isinstance(x, list) else x for x in args]
        self.recording.node = node
        recorded = len(self.recording.ops)
        try:
            results = self._apply(node.target, args, kwargs)
            checks_values = any(op.name == "tenon.check" for op in self.recording.ops[recorded:])
            self._probe.run(node.target, args, kwargs, results, checks_values)
        except Exception as error:
            del self.recording.ops[recorded:]
            # PyTorch then runs the op, and raises its own error if the model is at fault.
            cause = next(iter(str(error).splitlines()), type(error).__name__)
            raise UnsupportedError(cause, getattr(error, "node", None) or node) from error
        self.fakes[node] = results

    def _apply(self, op: Any, args: Any, kwargs: Any) -> Any:
        if op in WRAPPERS:
            return WRAPPERS[op](self.recording, self._apply, *args, **kwargs)
        if isinstance(op, torch._ops.HigherOrderOperator):
            raise UnsupportedError("Tenon has no rule for it")
        if not isinstance(op, torch._ops.OpOverload):
            # Python's own operators, on numbers and lists.
            with self.recording:
                return op(*args, **kwargs)

        # An input has lost any gaps in its memory, and so the strides are not always the graph's.
        if op in (aten.view.default, aten._unsafe_view.default):
            op = aten.reshape.default
        return self.recording.apply(op, args, kwargs)


def _numbers_in(given: Mapping[Node, Any]) -> Iterator[tuple[Source, Any]]:
    for node, value in given.items():
        if isinstance(value, Layout):
            yield from ((Source(node, dim), size) for dim, size in enumerate(value.shape))
        elif isinstance(value, int | float):
            yield Source(node, None), value
