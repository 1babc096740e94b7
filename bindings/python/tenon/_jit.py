"""`tenon.jit`: JAX traces and lowers a function, and Tenon compiles and runs it."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tenon._compile import compile
from tenon._memo import Memo
from tenon._options import parse_options
from tenon._runtime import Error

Function = Callable[..., Any]


def jit(
    function: Function | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    donate_argnums: int | Iterable[int] = (),
    donate_argnames: str | Iterable[str] = (),
    **options: Any,
) -> Function:
    """Like `jax.jit`: pytrees in and out, and one compile for each signature.

    Results are NumPy arrays. Arrays that `function` closes over become weights. `options` are
    the compiler's, such as `exact` and `weight_type`.
    """
    if options:
        parse_options(options)

    def decorate(function: Function) -> Function:
        static = _select(function, static_argnums, static_argnames)
        donated = _select(function, donate_argnums, donate_argnames)
        return functools.wraps(function)(_cached(function, static, donated, options))

    return decorate if function is None else decorate(function)


def _select(
    function: Function, numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[int | str]:
    """The position and the name of each chosen parameter, since a call may use either."""
    chosen: set[int | str] = set()
    for keys in numbers, names:
        chosen.update([keys] if isinstance(keys, int | str) else keys)
    if not chosen:
        return chosen
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    kinds = {p.kind for p in parameters}
    for key in chosen:
        if isinstance(key, str):
            exists = inspect.Parameter.VAR_KEYWORD in kinds or any(
                p.name == key for p in parameters
            )
        else:
            exists = inspect.Parameter.VAR_POSITIONAL in kinds or -len(positional) <= key < len(
                positional
            )
        if not exists:
            raise Error(f"the function has no parameter {key!r} to make static or to donate")
    for index, name in enumerate(positional):
        if chosen & {index, index - len(positional), name}:
            chosen |= {index, name}
    return chosen


def _cached(
    function: Function, static: set[int | str], donated: set[int | str], options: dict[str, Any]
) -> Function:
    try:
        import jax
    except ImportError as error:
        raise Error("tenon.jit needs JAX: pip install jax") from error

    runs: Memo[Any, Callable[[list[Any]], Any]] = Memo()

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments: dict[Any, Any] = dict(enumerate(args)) | dict(sorted(kwargs.items()))
        traced = [key for key in arguments if key not in static]
        leaves, tree = jax.tree.flatten([arguments[key] for key in traced])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return function(*args, **kwargs)  # An enclosing transformation is tracing this call.

        def flat_function(*leaves: Any) -> Any:
            values = arguments | dict(zip(traced, jax.tree.unflatten(tree, leaves), strict=True))
            return function(
                *map(values.get, range(len(args))), **{key: values[key] for key in kwargs}
            )

        fixed = tuple((key, type(x), x) for key, x in arguments.items() if key in static)
        try:
            types = tuple(map(jax.typeof, leaves))
            signature = (tree, types, fixed, tuple(traced), jax.enable_x64.value)
            run = runs.get(signature)
        except (TypeError, OverflowError) as error:
            raise Error(
                f"expected arrays, and static arguments that can be hashed: {error}"
            ) from None
        if run is None:
            owners = [key for key in traced for _ in jax.tree.leaves(arguments[key])]
            donate = [f"arg{index}" for index, key in enumerate(owners) if key in donated]
            run = runs.build_once(
                signature, lambda: _compile(flat_function, leaves, donate=donate, **options)
            )
        return run(leaves)

    return call


def _compile(function: Function, leaves: list[Any], **options: Any) -> Callable[[list[Any]], Any]:
    import jax

    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*leaves)
    if any(isinstance(constant, jax.core.Tracer) for constant in closed.consts):
        raise Error("the function closes over a traced value; pass it as an argument")
    result_tree = jax.tree.structure(shapes)

    # As arguments, the captured arrays reach the compiler without being printed and parsed.
    def main(inputs: list[Any], captured: list[Any]) -> Any:
        return jax.core.eval_jaxpr(closed.jaxpr, captured, *inputs)

    lowered = jax.jit(main, keep_unused=True).lower(leaves, closed.consts)
    weights = {
        f"arg{index}": _to_array(jax.typeof(constant).dtype)(constant)
        for index, constant in enumerate(closed.consts, len(leaves))
    }
    program = compile(lowered.as_text(), weights, **options)
    to_arrays = [_to_array(aval.dtype) for aval in closed.in_avals]
    keys = [(i, aval.dtype) for i, aval in enumerate(closed.out_avals) if _is_key(aval.dtype)]

    def run(leaves: list[Any]) -> Any:
        results = program(*(convert(leaf) for convert, leaf in zip(to_arrays, leaves, strict=True)))
        results = list(results) if isinstance(results, tuple) else [results]
        for index, dtype in keys:
            results[index] = jax.random.wrap_key_data(results[index], dtype=dtype)
        return jax.tree.unflatten(result_tree, results)

    return run


def _is_key(dtype: Any) -> bool:
    import jax

    return jax.numpy.issubdtype(dtype, jax.dtypes.prng_key)


def _to_array(dtype: Any) -> Function:
    """Converts a value as JAX does, which has 64-bit types only under `jax_enable_x64`."""
    import jax

    return jax.random.key_data if _is_key(dtype) else functools.partial(np.asarray, dtype=dtype)
