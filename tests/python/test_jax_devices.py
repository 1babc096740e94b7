"""Several JAX devices in one process."""

import textwrap

import pytest

MESH = """
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

def mesh_of(platform, order=(0, 1, 2, 3)):
    devices = np.array(jax.devices(platform))[list(order)].reshape(2, 2)
    return jax.sharding.Mesh(devices, ("a", "b"))

mesh = mesh_of("tenon")
x = np.arange(64, dtype="f4").reshape(8, 8)
"""


@pytest.fixture
def on_four(script):
    return lambda body: script(MESH + textwrap.dedent(body), JAX_NUM_CPU_DEVICES="4")


def test_collectives_and_shards_are_those_of_the_cpu_devices(on_four):
    on_four(
        """
        def exchange(x):
            return (
                lax.psum(x, "a"),
                lax.all_gather(x, ("b", "a"), tiled=True),
                lax.psum_scatter(x, "b", tiled=True),
                lax.all_to_all(x, "a", 0, 1, tiled=True),
                lax.ppermute(x, "b", [(0, 1)]),
                x + lax.axis_index(("a", "b")),
            )

        def programs(mesh):
            for spec in P("a", "b"), P(("b", "a")), P(None, ("a", "b")):
                sharding = NamedSharding(mesh, spec)
                mapped = jax.shard_map(exchange, mesh=mesh, in_specs=spec, out_specs=spec)
                yield jax.jit(mapped)(jax.device_put(x, sharding))
            rows = jax.device_put(x, NamedSharding(mesh, P("b")))
            yield rows * 2, jax.jit(jnp.transpose, out_shardings=sharding)(rows)
            yield jax.jit(lambda x: x + 1, donate_argnums=0)(rows)
            devices = list(mesh.devices.flat)
            yield jax.pmap(lambda x: x / lax.pmax(x, "i"), "i", devices=devices)(x[4:])

        for order in (0, 1, 2, 3), (2, 0, 3, 1):
            sides = [jax.tree.leaves(list(programs(mesh_of(p, order)))) for p in ("tenon", "cpu")]
            for ours, theirs in zip(*sides, strict=True):
                np.testing.assert_allclose(ours, theirs, 1e-6)
                for a, b in zip(ours.addressable_shards, theirs.addressable_shards, strict=True):
                    assert a.device.platform == "tenon"
                    assert (a.device.id, a.index) == (b.device.id, b.index)
        third = jax.devices()[2]
        assert (jax.device_put(x, third) + 1).device == third
        """
    )


def test_a_callback_runs_once_or_on_each_device(on_four):
    on_four(
        """
        seen = []

        def inside(x):
            jax.debug.callback(lambda x: seen.append(float(x)), x[0, 0])
            return x

        def program(x):
            x = jax.shard_map(inside, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))(x)
            return jax.pure_callback(lambda x: (seen.append(-1), x + 1)[1], x, x)

        result = jax.jit(program)(x)
        assert sorted(seen) == [-1, 0, 4, 32, 36]
        for shard in result.addressable_shards:
            np.testing.assert_array_equal(shard.data, (x + 1)[shard.index])
        """
    )


def test_a_failure_or_ctrl_c_stops_every_device(on_four):
    on_four(
        """
        import signal

        def refuse(x):
            if x == 36:
                raise ValueError("the last device fails")
            return x

        def spread(function):
            specs = {"in_specs": P("a", "b"), "out_specs": P("a", "b"), "check_vma": False}
            return jax.jit(jax.shard_map(function, mesh=mesh, **specs))

        failing = spread(lambda x: lax.psum(x + jax.pure_callback(refuse, x[0, 0], x[0, 0]), "a"))
        with pytest.raises(jax.errors.JaxRuntimeError, match="the last device fails"):
            failing(x)
        assert failing(0 * x).sum() == 0

        # The first device ends at once, and the others never.
        endless = spread(lambda x: lax.while_loop(lambda x: x[0, 0] > 0, lambda x: x / 2 + 1, x))
        endless(-x)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            endless(x)
            int()

        import threading

        wait = lambda x: (x > 0 and threading.Event().wait(), x)[1]
        blocked = spread(lambda x: x + jax.pure_callback(wait, x[0, 0], x[0, 0]))
        blocked(-x)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            blocked(x)
            int()
        """
    )


def test_a_shard_map_that_leaves_an_axis_to_the_compiler_is_refused(on_four):
    on_four(
        """
        rows = P("a")
        partly = jax.shard_map(jnp.sin, mesh=mesh, in_specs=rows, out_specs=rows, axis_names={"a"})
        with pytest.raises(Exception, match="automatic partitioning.*`b` is not manual"):
            jax.jit(partly)(x)
        """
    )
