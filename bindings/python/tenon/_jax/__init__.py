"""All that reaches into JAX's private modules, which change from release to release."""

import contextlib
from collections.abc import Callable
from typing import Any

PLATFORM = "tenon"
# The extra `jax` in pyproject.toml has the same range.
OLDEST, FIRST_UNKNOWN = (0, 10, 2), (0, 13)


def why_jax_is_unknown() -> str | None:
    import jax

    if OLDEST <= jax.__version_info__ < FIRST_UNKNOWN:
        return None
    oldest, unknown = (".".join(map(str, version)) for version in (OLDEST, FIRST_UNKNOWN))
    return (
        f"Tenon's device needs JAX from {oldest} and before {unknown}, but this is "
        f"{jax.__version__}; install such a JAX, or a newer Tenon"
    )


def collect_callbacks() -> contextlib.AbstractContextManager[list[Callable[..., Any]]]:
    """See `callbacks.collect`. An unknown JAX writes its own calls, which a compile refuses."""
    if why_jax_is_unknown():
        return contextlib.nullcontext([])
    from tenon._jax import callbacks

    return callbacks.collect()
