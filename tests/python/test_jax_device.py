"""Tenon as a JAX device."""

import json

from elements import ROOT
from jax_scripts import python


def test_installing_leaves_the_default_alone_and_loads_no_compiler(script):
    process = script(
        """
        assert jnp.ones(2).device.platform == jax.default_backend() == "cpu"
        assert [device.platform for device in jax.devices("tenon")] == ["tenon"]
        assert "libMLIR.so" not in open("/proc/self/maps").read()
        """,
        platforms="",
    )
    assert "tenon" not in process.stderr.lower()


def test_programs_agree_with_the_cpu_device(script):
    script(
        """
        def programs():
            key = jax.random.key(3)
            a = jax.random.normal(key, (5, 5))
            yield a, jax.random.permutation(key, 9), jax.random.bernoulli(key, 0.5, (9,))
            yield a[1:, ::2].T @ a[1:], jnp.sort(a), jnp.cumsum(a), a.astype(jnp.bfloat16) * 2
            yield jax.jit(jax.grad(lambda x: jnp.tanh(x @ x).sum()))(a)
            yield jax.lax.scan(lambda c, row: (c * row + 1, c.sum()), a[0], a)
            yield jnp.linalg.solve(a, a[0]), jnp.linalg.det(a), jnp.linalg.qr(a)
            yield jnp.linalg.eigvalsh(a + a.T), jnp.linalg.svdvals(a), jnp.linalg.cholesky(a @ a.T)
            yield jnp.sort(abs(jnp.linalg.eigvals(a))), jnp.fft.rfft(a), jnp.zeros((0, 3)) + 1

        def on(platform):
            with jax.default_device(jax.devices(platform)[0]):
                leaves = jax.tree.leaves(list(programs()))
            assert {leaf.device.platform for leaf in leaves} == {platform}
            return leaves

        for ours, theirs in zip(on("tenon"), on("cpu"), strict=True):
            assert ours.dtype == theirs.dtype
            np.testing.assert_allclose(*(np.asarray(x, "c16") for x in (ours, theirs)), 1e-4, 1e-4)
        """,
        platforms="tenon,cpu",
    )


def test_transfers_keep_values_whatever_the_strides(script):
    script(
        """
        base = np.arange(60).reshape(3, 4, 5)
        record = np.zeros(7, [("pad", "u1"), ("value", "f4")])
        record["value"] = np.arange(7)
        arrays = [record["value"], np.broadcast_to(np.float32(2), (2, 3))]
        for dtype in "bool", "int4", "uint8", "float8_e4m3fn", "bfloat16", "float32", "complex64":
            array = base.astype(dtype)
            arrays += [array, array.T, array[::-1, :, ::2], array[0, 0, 1], array[:0]]
        for array in arrays:
            back = np.asarray(jax.device_put(jax.device_put(array), jax.devices("cpu")[0]))
            assert back.dtype == array.dtype and back.tobytes() == array.tobytes()
        """,
        platforms="tenon,cpu",
    )


def test_a_donated_array_is_updated_in_place_unless_numpy_shows_it(script):
    script(
        """
        update = jax.jit(lambda x: x.at[1].set(7), donate_argnums=0)
        x = jnp.arange(4.0)
        address = x.unsafe_buffer_pointer()
        y = update(x)
        assert x.is_deleted() and y.unsafe_buffer_pointer() == address
        assert y.tolist() == [0, 7, 2, 3]

        x = jnp.arange(4.0)
        shown = np.asarray(x)
        assert update(x).tolist() == [0, 7, 2, 3] and shown.tolist() == [0, 1, 2, 3]
        """
    )


def test_what_is_missing_is_refused_by_name(script):
    script(
        """
        x = jnp.ones(2)
        with pytest.raises(Exception, match=r"custom_call.*@absent.*script.py:4:"):
            jax.ffi.ffi_call("absent", x)(x)
        with pytest.raises(Exception, match="limit on its memory"):
            jnp.ones((1 << 20, 1 << 20))
        """
    )


def test_ctrl_c_ends_a_loop_and_a_compile(script):
    script(
        """
        import signal, tenon
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def forever(x):
            return jax.lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x)

        def interrupt(function, *arguments):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            with pytest.raises(KeyboardInterrupt):
                function(*arguments)
                int()

        for jit in jax.jit, tenon.jit:
            run = jit(forever)
            assert run(-1.0) == -1
            interrupt(run, 1.0)
            assert run(-2.0) == -2

        many = jax.jit(lambda x: [jax.lax.exp(x[:n]) for n in range(1, 3000)])
        interrupt(tenon.compile, many.lower(np.ones(3000, "f4")).as_text())
        """
    )


def test_a_flax_model_learns_as_on_the_cpu_device():
    example = ROOT / "examples/digits.py"
    assert "tenon" not in example.read_text().lower()
    ours, theirs = (json.loads(python(example, platforms=p).stdout) for p in ("tenon", "cpu"))
    assert (ours["device"], theirs["device"]) == ("tenon", "cpu")
    assert ours["accuracy"] >= theirs["accuracy"] - 0.005 > 0.95
