"""Lowers JAX's callbacks to `@tenon.callback`, and answers those of running programs.

All of JAX's callbacks go through `emit_python_callback`, which refuses a platform that it does not
know. So Tenon stands in for that function. A program names a callback by a number.
"""

import contextlib
import contextvars
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

import jax
import numpy as np
from jax._src import callback as jax_callback
from jax._src import sharding_impls
from jax._src.interpreters import mlir
from jax.interpreters import mlir as public_mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tenon._jax import PLATFORM
from tenon._runtime import Error, set_callback_dispatcher

Callback = Callable[..., Sequence[Any]]

_numbers = itertools.count()
# Whatever holds a program holds its callbacks too.
_callbacks: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()
_collected: contextvars.ContextVar[list[Callback]] = contextvars.ContextVar("callbacks")


@functools.cache
def install() -> None:
    original = jax_callback.emit_python_callback

    def emit(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        chosen: Any = _emit if is_ours or _collected.get(None) is not None else original
        return chosen(ctx, *args, **kwargs)

    jax_callback.emit_python_callback = public_mlir.emit_python_callback = emit
    set_callback_dispatcher(_dispatch)


@contextlib.contextmanager
def collect() -> Iterator[list[Callback]]:
    """Lowers callbacks for Tenon whatever the platform. The caller must keep the list."""
    install()
    outer = _collected.set([])
    try:
        yield _collected.get()
    finally:
        _collected.reset(outer)


def _dispatch(
    number: int, arrays: list[Any], is_stopped: Callable[[], bool] | None
) -> Sequence[Any]:
    callback = _callbacks.get(number)
    if callback is None:
        raise Error("the program has a callback that this process did not trace")
    if is_stopped is None:
        return callback(*arrays)
    return _call_aside(lambda: callback(*arrays), is_stopped)


def _call_aside(call: Callable[[], Sequence[Any]], is_stopped: Callable[[], bool]) -> Sequence[Any]:
    """For the devices after the first, whose threads Ctrl-C cannot reach.

    The call has a thread of its own, which is left behind if the program stops.
    """
    outcome: futures.Future[Sequence[Any]] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not futures.wait([outcome], timeout=0.1).done:
        if is_stopped():
            raise Error("interrupted")
    return outcome.result()


def _emit(
    ctx: Any,
    callback: Callback,
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    **_: Any,
) -> tuple[Sequence[Any], Any, Callback]:
    """Every callback keeps its place among the others, so the token only has to pass by."""

    def call(*arrays: Any) -> list[Any]:
        # A Python number has 64 bits, as a program's result has only under `jax_enable_x64`.
        results = map(np.asarray, callback(*arrays))
        return [np.asarray(each, jax.dtypes.canonicalize_dtype(each.dtype)) for each in results]

    number = next(_numbers)
    _callbacks[number] = call
    context = ctx.module_context
    _collected.get(context.host_callbacks).append(call)
    is_in_shard_map = isinstance(context.axis_context, sharding_impls.SPMDAxisContext)
    options = {
        "number": mlir.i64_attr(number),
        "label": ir.StringAttr.get(ctx.primitive.name if ctx.primitive else "callback"),
        "on_each_rank": ir.BoolAttr.get(is_in_shard_map),
    }
    op = stablehlo.CustomCallOp(
        [mlir.aval_to_ir_type(context, aval) for aval in result_avals],
        list(operands),
        call_target_name=ir.StringAttr.get("tenon.callback"),
        has_side_effect=ir.BoolAttr.get(True),
    )
    op.attributes["mhlo.backend_config"] = ir.DictAttr.get(options)
    return list(op.results), token, call
