"""What JAX asks of a device beside running programs."""


def test_dlpack_in_both_directions(script):
    script(
        """
        x = jnp.arange(6.0).reshape(2, 3) + 1
        shown = np.from_dlpack(x)
        assert shown.ctypes.data == x.unsafe_buffer_pointer()
        jax.jit(lambda x: x * 0, donate_argnums=0)(x)
        assert shown.tolist() == [[1, 2, 3], [4, 5, 6]]

        taken = jnp.from_dlpack(np.arange(3, dtype="f4"))
        assert taken.device.platform == "tenon" and taken.tolist() == [0, 1, 2]
        cpu = jax.devices("cpu")[0]
        assert jnp.from_dlpack(np.ones(3, "f4"), device=cpu).device == cpu
        """
    )


def test_layouts_and_host_memory(script):
    script(
        """
        from jax.experimental.layout import Format, Layout

        a = np.arange(24, dtype="f4").reshape(2, 3, 4)
        x = jax.device_put(a)
        turned = jax.jit(lambda x: x + 1, out_shardings=Format(Layout((2, 0, 1)), x.sharding))(x)
        assert turned.format.layout.major_to_minor == (2, 0, 1)
        np.testing.assert_array_equal(turned, a + 1)
        np.testing.assert_array_equal(turned * 2, 2 * a + 2)

        pinned = x.sharding.with_memory_kind("pinned_host")
        for y in jax.device_put(x, pinned), jax.jit(lambda x: x, out_shardings=pinned)(x):
            assert y.sharding.memory_kind == "pinned_host"
            np.testing.assert_array_equal(jax.device_put(y, x.sharding) + 1, a + 1)
        """
    )


def test_a_second_process_takes_programs_from_jaxs_cache(script, tmp_path):
    body = """
        import tenon
        assert jax.jit(lambda x: x @ x)(np.eye(70, dtype="f4")).sum() == 70
        print(tenon.compile_count())
        """
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "PYTHONWARNINGS": "error",
    }
    first, second = (int(script(body, **settings).stdout) for _ in range(2))
    assert first > 0 and second == 0


def test_serialized_executables_and_exports(script):
    script(
        """
        from jax.experimental import serialize_executable as se

        x, weights = np.ones((3, 600), "f4"), np.arange(360_000, dtype="f4").reshape(600, 600) % 7
        function = jax.jit(lambda x: x @ weights)
        payload, *trees = se.serialize(function.lower(x).compile())
        np.testing.assert_array_equal(se.deserialize_and_load(payload, *trees)(x), x @ weights)
        for part in b"TNON", b"StableHLO_v":
            middle = payload.index(part) + 200
            with pytest.raises(Exception, match="damaged|checksum"):
                se.deserialize_and_load(payload[:middle] + b"?!" + payload[middle + 2 :], *trees)

        for platforms in ["cpu"], ["cuda", "cpu"]:
            result = jax.export.export(function, platforms=platforms)(x).call(x)
            assert result.device.platform == "tenon"
            np.testing.assert_array_equal(result, x @ weights)
        """
    )


def test_analyses_and_the_profiler(script):
    script(
        """
        import pathlib

        for n in 4, 100:
            x = np.ones((n, n), "f4")
            compiled = jax.jit(jnp.matmul).lower(x, x).compile()
            assert compiled.cost_analysis()["flops"] == 2 * n**3
            assert compiled.memory_analysis().argument_size_in_bytes == 2 * x.nbytes
            assert "dot" in compiled.as_text()

        device = jax.devices()[0]
        before = device.memory_stats()["bytes_in_use"]
        held = jax.device_put(x)
        assert device.memory_stats()["bytes_in_use"] == before + x.nbytes
        held.delete()
        assert device.memory_stats()["bytes_in_use"] == before

        folder = pathlib.Path(__file__).parent
        with jax.profiler.trace(folder):
            for _ in range(3):
                compiled(x, x)
        profile = jax.profiler.ProfileData.from_file(str(next(folder.rglob("*.xplane.pb"))))
        (line,) = [l for plane in profile.planes for l in plane.lines if l.name == "tenon:0"]
        events = [event for event in line.events if "dot_general" in event.name]
        assert len(events) == 3 and all(0 < event.duration_ns < 1e10 for event in events)
        """
    )


def test_a_small_eager_op_needs_no_generated_code(script, tmp_path):
    dump = tmp_path / "dump"
    script("assert jnp.tanh(np.zeros((9, 9), 'f4')).sum() == 0", TENON_DUMP_IR=str(dump))
    assert list(dump.rglob("*.mlir")) and not list(dump.rglob("*.s"))
    script("assert jnp.tanh(np.zeros((99, 99), 'f4')).sum() == 0", TENON_DUMP_IR=str(dump))
    assert list(dump.rglob("*.s"))


def test_an_unknown_jax_gets_a_message_and_keeps_its_cpu(script):
    body = """
        jax.__version_info__ = (9, 0, 0)
        with pytest.raises(RuntimeError, match="needs JAX from 0.10.2 and before"):
            jax.devices("tenon")
        """
    script(body)
    script(body + "assert jnp.ones(2).sum() == 2", platforms="")
