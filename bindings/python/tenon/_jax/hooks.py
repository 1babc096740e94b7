"""Adds Tenon's device wherever JAX has a fixed list of platforms, by treating it as a CPU."""

import dataclasses
from types import SimpleNamespace
from typing import Any

import jax
from jax._src import array, compilation_cache, dlpack
from jax._src.export import _export
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.typing import DLDeviceType

from tenon._jax import PLATFORM


def install() -> None:
    mlir._platforms_with_donation.append(PLATFORM)
    rules: Any = mlir._platform_specific_lowerings
    rules[PLATFORM] = _Rules(rules[PLATFORM])
    _allow_persistent_cache()
    _allow_exports_for_cpu()
    _allow_dlpack()


class _Rules(dict[Any, Any]):
    """The device's lowering rules. It borrows the CPU's for some primitives.

    Those are the factorisations, since Tenon has their LAPACK calls, and whatever has no general
    rule, such as the callbacks. A module may register its primitives at any time.
    """

    factorisations = frozenset(id(value) for value in vars(linalg).values())

    def __contains__(self, primitive: Any) -> bool:
        return self.get(primitive) is not None

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]

    def get(self, primitive: Any, default: Any = None, /) -> Any:
        if id(primitive) in self.factorisations or primitive not in mlir._lowerings:
            default = mlir._platform_specific_lowerings["cpu"].get(primitive, default)
        return super().get(primitive, default)


def _allow_persistent_cache() -> None:
    original = compilation_cache.is_cache_used

    def is_cache_used(backend: Any) -> bool:
        as_cpu: Any = SimpleNamespace(platform="cpu", runtime_type=backend.runtime_type)
        return original(as_cpu if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used


def _allow_exports_for_cpu() -> None:
    original: Any = mlir._lowerings[_export.call_exported_p].rule

    def lower(ctx: Any, *args: Any, exported: Any) -> Any:
        if PLATFORM not in exported.platforms and "cpu" not in ctx.module_context.platforms:
            platforms = tuple(PLATFORM if name == "cpu" else name for name in exported.platforms)
            exported = dataclasses.replace(exported, platforms=platforms)
        return original(ctx, *args, exported=exported)

    mlir.register_lowering(_export.call_exported_p, lower, platform=PLATFORM)


def _allow_dlpack() -> None:
    arrays: Any = array.ArrayImpl
    export, describe = arrays.__dlpack__, arrays.__dlpack_device__
    place: Any = dlpack._place_array

    def is_on_tenon(x: Any) -> bool:
        return [device.platform for device in x.devices()] == [PLATFORM]

    def export_through_cpu(x: Any, **options: Any) -> Any:
        if is_on_tenon(x):
            # JAX's CPU takes NumPy's view of the array without a copy.
            x = jax.device_put(x.__array__(), jax.local_devices(backend="cpu")[0], may_alias=True)
        return export(x, **options)

    def describe_as_cpu(x: Any) -> Any:
        return (DLDeviceType.kDLCPU, 0) if is_on_tenon(x) else describe(x)

    def place_on_default(x: Any, device: Any, source: Any, copy: bool | None, *rest: Any) -> Any:
        # With `copy=False` the array must stay in the memory that JAX's CPU has taken over.
        stays = device is not None or copy is False or source.platform != "cpu"
        if not stays and jax.default_backend() == PLATFORM:
            device = jax.local_devices()[0]
        return place(x, device, source, copy, *rest)

    arrays.__dlpack__ = export_through_cpu
    arrays.__dlpack_device__ = describe_as_cpu
    dlpack._place_array = place_on_default
