"""Programs that call back into Python, on the JAX device and in `tenon.jit`."""

import subprocess

import jax
import numpy as np
import pytest

import tenon

# Each script runs its body for both ways to compile.
EACH_JIT = """
import tenon
from jax import lax
from jax.experimental import io_callback

for jit in jax.jit, tenon.jit:
"""


@pytest.fixture
def with_each_jit(script):
    def run(body):
        lines = body.strip("\n").splitlines()
        return script(EACH_JIT + "\n".join(line[4:] for line in lines))

    return run


def test_effects_keep_their_order_in_loops_and_branches(with_each_jit):
    process = with_each_jit(
        """
        seen = []

        def step(total, x):
            io_callback(seen.append, None, total, ordered=True)
            lax.cond(x % 2, lambda: jax.debug.print("odd {}", x, ordered=True), lambda: None)
            # Nothing reads it, and it is the same in every step.
            jax.debug.callback(lambda: seen.append(-1))
            return total + io_callback(lambda: np.int32(len(seen)), x, ordered=True), None

        run = jit(lambda: lax.scan(step, np.int32(0), jnp.arange(4))[0])
        assert run() == 2 + 4 + 6 + 8
        assert [int(x) for x in seen] == [0, -1, 2, -1, 6, -1, 12, -1]
        """
    )
    assert process.stdout == "odd 1\nodd 3\n" * 2


def test_a_pure_callback_takes_any_arrays_and_may_run_tenon_itself(with_each_jit):
    with_each_jit(
        """
        import gc

        inner = tenon.jit(lambda x: x * 2)

        def host(tree):
            return {name: inner(np.asarray(x)) for name, x in tree.items()}

        tree = {"a": np.arange(6, dtype="i1").reshape(2, 3), "b": np.ones((0, 2), "f4")}
        tree["c"] = np.full(3, 1.5, jnp.bfloat16)
        run = jit(lambda tree: jax.pure_callback(host, tree, tree))
        for _ in range(2):
            for name, x in run(tree).items():
                np.testing.assert_array_equal(x, tree[name] * 2)
            gc.collect()

        sine = lambda x: jax.pure_callback(np.sin, x, x, vmap_method="sequential")
        x = np.arange(3, dtype="f4")
        np.testing.assert_allclose(jit(jax.vmap(sine))(x), np.sin(x), 1e-6)
        # A callback of constants is not run by the compiler.
        counts = iter(range(9))
        count = jit(lambda: io_callback(lambda _: np.int32(next(counts)), np.int32(0), 1.0))
        assert [count(), count()] == [0, 1]
        """
    )


def test_an_exception_reaches_the_caller(with_each_jit):
    with_each_jit(
        """
        def check(x):
            if x < 0:
                raise KeyError("no such thing")
            return x

        run = jit(lambda x: jax.pure_callback(check, x, x) + 1)
        expected = KeyError if jit is tenon.jit else jax.errors.JaxRuntimeError
        with pytest.raises(expected, match="no such thing"):
            run(-1.0)
        assert run(1.0) == 2
        with pytest.raises(Exception, match="expected tensor<f32>, given tensor<2xf32>"):
            jit(lambda x: jax.pure_callback(lambda _: np.ones(2), x, x))(1.0)
        """
    )


def test_ctrl_c_ends_a_program_inside_a_callback(with_each_jit):
    with_each_jit(
        """
        import signal, time

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        run = jit(lambda x: io_callback(lambda x: time.sleep(float(x)), None, x, ordered=True))
        run(0.0)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            run(200.0)
            int()
        run(0.0)
        jax.effects_barrier()
        """
    )


def test_saving_is_refused_by_name(script, tmp_path):
    script(
        """
        import pathlib
        from jax.experimental import serialize_executable

        lowered = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(1.0)
        pathlib.Path(__file__).with_name("model.mlir").write_text(lowered.as_text())
        with pytest.raises(Exception, match="(?i)callback"):
            serialize_executable.serialize(lowered.compile())
        """
    )
    for command, message in [
        (["compile", "-o", "model.tenon"], "calls back into Python: it has pure_callback"),
        (
            ["run", "--random"],
            "callback pure_callback, which only the Python process that traced it",
        ),
    ]:
        arguments = ["tenon", command[0], "model.mlir", *command[1:]]
        process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 1 and message in process.stderr
    assert not (tmp_path / "model.tenon").exists()


def test_tenon_jit_leaves_the_callbacks_of_jaxs_cpu_alone():
    def double(x):
        return jax.pure_callback(lambda x: x * 2, x, x)

    for jit in tenon.jit, jax.jit:
        assert jit(double)(np.float32(2)) == 4


def test_a_callback_sees_each_size_of_an_open_axis():
    shapes = []

    def note(x):
        jax.debug.callback(lambda x: shapes.append(x.shape), x)
        return x + 1

    run = tenon.jit(note, dynamic_axes={0: {0: "n"}})
    for size in 3, 5:
        run(np.ones(size, "f4"))
    assert shapes == [(3,), (5,)]
