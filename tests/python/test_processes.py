"""Processes that live long, fork, and share their threads with other libraries."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import torch

import tenon

DOUBLE = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.add %x, %x : tensor<?xf32>
  return %y : tensor<?xf32> }"""
# Two variables that always hold the same: the sum of all inputs so far.
TOTALS = """tosa.variable @a = dense<0> : tensor<SIZExi32>
tosa.variable @b = dense<0> : tensor<SIZExi32>
func.func @main(%x: tensor<?xi32>) -> (tensor<SIZExi32>, tensor<SIZExi32>) {
  %sum = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?xi32>) -> tensor<1xi32>
  %a = tosa.variable_read @a : tensor<SIZExi32>
  %b = tosa.variable_read @b : tensor<SIZExi32>
  %c = tosa.add %a, %sum : (tensor<SIZExi32>, tensor<1xi32>) -> tensor<SIZExi32>
  %d = tosa.add %b, %sum : (tensor<SIZExi32>, tensor<1xi32>) -> tensor<SIZExi32>
  tosa.variable_write @a, %c : tensor<SIZExi32>
  tosa.variable_write @b, %d : tensor<SIZExi32>
  return %c, %d : tensor<SIZExi32>, tensor<SIZExi32> }"""
CPUS = os.sched_getaffinity(0)


def python(script, **environment):
    prelude = f"import os, numpy as np\nDOUBLE, TOTALS = {DOUBLE!r}, {TOTALS!r}\nif True:\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=100)


def at_once(function, arguments):
    barrier = Barrier(len(arguments))
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(lambda x: (barrier.wait(), function(x))[1], arguments))


def test_programs_hold_no_descriptors_and_keep_their_own_kernels(tmp_path):
    x = np.float32([3, 5])
    expected = {"add": x + x, "multiply": x * x, "subtract": x - x}
    for op in expected:
        tenon.compile(DOUBLE.replace("?", "2").replace("add", op)).save(tmp_path / op)
    before, kept = os.listdir("/proc/self/fd"), []
    for round in range(40):
        for op in expected:
            program = tenon.load(tmp_path / op, mmap=round % 2 == 0)
            np.testing.assert_array_equal(program(x), expected[op])
            kept += [program] * (round % 3)
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.parametrize(
    "wrap", [lambda: tenon.compile(DOUBLE, target="ttnn"), lambda: tenon.jit(lambda x: x * 2)]
)
def test_threads_that_want_one_shape_share_a_compile(wrap):
    function, before = wrap(), tenon.compile_count()
    inputs = [np.full(3 + i % 2, i, "f4") for i in range(8)]
    assert [y.tolist() for y in at_once(function, inputs)] == [(2 * x).tolist() for x in inputs]
    assert tenon.compile_count() == before + 2


def test_a_variable_is_one_value_across_shapes(target):
    program = tenon.compile(TOTALS.replace("SIZE", "1"), target=target)
    at_once(program, [np.ones(size, "i4") for size in (1, 2, 3, 4)])
    assert [program(np.ones(size, "i4"))[0].item() for size in (2, 5, 2)] == [12, 17, 19]
    assert tenon.compile(TOTALS.replace("SIZE", "1"))(np.ones(2, "i4"))[0].item() == 2


# The script defines `busy` and `child`. One thread repeats the first while another forks.
FORKS = """
        import signal, threading, time
        def repeat():
            while not done:
                busy()
        def fork():
            for attempt in range(12):
                time.sleep(0.003 * attempt)
                if (pid := os.fork()) == 0:
                    signal.alarm(20)
                    try:
                        os._exit(0 if child() else 1)
                    finally:
                        os._exit(2)
                print(os.waitpid(pid, 0)[1])
            done.append(True)
        done = []
        main, other = (fork, repeat) if os.environ["FORKER"] == "main" else (repeat, fork)
        (thread := threading.Thread(target=other)).start()
        main()
        thread.join()"""


def assert_children_succeed(script, forker="main", **environment):
    assert python(script + FORKS, FORKER=forker, **environment).split() == ["0"] * 12


@pytest.mark.parametrize("forker", ["main", "other"])
def test_a_fork_during_a_compile(forker, tmp_path):
    """The main thread takes the GIL as it compiles, to look for signals."""
    script = """
        import itertools, tenon
        sizes, programs = itertools.count(1), [None]
        def busy():
            programs[0] = programs[0] or tenon.compile(DOUBLE)
            global x
            x = np.ones(next(sizes), "f4")
            programs[0](x)
        x = np.ones(1, "f4")
        child = lambda: ((programs[0] or tenon.compile(DOUBLE))(x) == 2).all()"""
    cache = {"TENON_CACHE_MB": "1", "TENON_CACHE_DIR": str(tmp_path / "cache")}
    assert_children_succeed(script, forker, **cache)


def test_a_fork_during_a_run_with_variables():
    assert_children_succeed("""
        import tenon
        program, one = tenon.compile(TOTALS.replace("SIZE", "1000000")), np.ones(1, "i4")
        busy = lambda: program(one)
        busy()
        child = lambda: np.ptp(program(one)) == 0""")


# Stands in for the Python that has TT-NN. It speaks tt_worker.py's protocol, and can only negate.
NEGATING_WORKER = """
import json, os, socket, struct, time
RELEASE = os.environb.get(b"RELEASE", b"0.81.1")
stream, tensors = socket.socket(fileno=0).makefile("rwb"), {}
stream.write(RELEASE + b"\\n")
stream.flush()
for line in stream:
    request, reply = json.loads(line), b"\\n"
    if request["do"] == "upload":
        (tensors[request["id"]],) = struct.unpack("f", stream.read(4))
    elif request["do"] == "compute":
        time.sleep(0.11)
        tensors[request["id"]] = -tensors[request["operands"][0][0]]
    elif request["do"] == "download":
        reply += struct.pack("f", tensors[request["id"]])
    stream.write(reply)
    stream.flush()
"""


def save_negation(folder):
    worker = folder / "worker"
    worker.write_text(f"#!{sys.executable}{NEGATING_WORKER}")
    worker.chmod(0o755)
    model = DOUBLE.replace("?", "1").replace("add %x, %x", "negate %x")
    tenon.compile(model, target="ttnn").save(folder / "m.tenon")


def test_a_fork_during_a_run_on_a_device(tmp_path):
    save_negation(tmp_path)
    script = f"""
        import tenon
        programs = [tenon.load({str(tmp_path / "m.tenon")!r}, device="tenstorrent")]
        def busy():
            try:
                assert programs[0](np.float32([3])) == -3
            except Exception as error:
                print(repr(error))
        child = lambda: programs.pop()(np.float32([5])) == -5"""
    assert_children_succeed(script, TENON_TTNN_PYTHON=str(tmp_path / "worker"))


@pytest.mark.parametrize("release", ["0.59.0", "0.81.1", "0.70.2", "1.0"])
def test_a_release_of_ttnn_that_was_not_tested_gets_one_warning(
    cli, tmp_path, monkeypatch, release
):
    save_negation(tmp_path)
    monkeypatch.setenv("TENON_TTNN_PYTHON", str(tmp_path / "worker"))
    monkeypatch.setenv("RELEASE", release)
    script = f"""
        import tenon, warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            for _ in range(2):
                tenon.load({str(tmp_path / "m.tenon")!r}, device="tenstorrent")
        for each in caught:
            print(each.message)"""
    short = ".".join(release.split(".")[:2])
    expected = f"TT-NN {short} has not been tested with Tenon; 0.59 and 0.81 have\n"
    expected *= short not in ("0.59", "0.81")
    assert python(script) == expected
    ran = cli("run", tmp_path / "m.tenon", "--random", "--device", "tenstorrent")
    assert ran.stderr.removeprefix("tenon: warning: ") == expected
    assert f"ttnn_release: {short}\n" in cli("inspect", tmp_path / "m.tenon").stdout


@pytest.mark.parametrize(
    ("setting", "limit"), [("1", 1), ("1,4", 1), ("999", 999), ("", 999), ("0", 999)]
)
def test_threads_follow_omp_num_threads(monkeypatch, setting, limit):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    usable = tenon.thread_count()
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert tenon.thread_count() == min(usable, limit)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("cpus", [CPUS, {max(CPUS)}], ids=["all", "one"])
def test_workers_do_not_inherit_the_binding_of_openmp(cpus):
    script = f"""
        import ctypes, tenon
        os.sched_setaffinity(0, {cpus})
        count = tenon.thread_count()
        ctypes.CDLL("libgomp.so.1")
        assert len(os.sched_getaffinity(0)) == 1 and tenon.thread_count() == count
        tenon.set_thread_count(2)
        before = set(os.listdir("/proc/self/task"))
        tenon.compile(DOUBLE)(np.ones(1 << 22, "f4"))
        (worker,) = set(os.listdir("/proc/self/task")) - before
        print(sorted(os.sched_getaffinity(int(worker))))"""
    assert python(script, OMP_PROC_BIND="true", OMP_PLACES="threads") == f"{sorted(cpus)}\n"


@pytest.mark.parametrize("folded", [False, True])
def test_subnormals_survive_a_caller_that_flushes_them(target, folded):
    bits = np.full(1 << 20, 3, "i4")
    inputs = {"arg0": bits.view("f4")}
    assert torch.set_flush_denormal(True)
    try:
        tenon.set_thread_count(2)  # The workers start under this mode too.
        program = tenon.compile(DOUBLE, inputs if folded else {}, target)
        doubled = program() if folded else program(**inputs)
        callers_own = np.add(inputs["arg0"][:1], inputs["arg0"][:1])
    finally:
        torch.set_flush_denormal(False)
        tenon.set_thread_count(0)
    assert (doubled.view("i4") == 6).all()
    assert callers_own.view("i4") == 0


def test_a_compile_leaves_the_handlers_of_signals_alone():
    script = """
        import pathlib, re, tenon
        caught = lambda: re.findall("SigCgt.*", pathlib.Path("/proc/self/status").read_text())
        before = caught()
        tenon.compile(DOUBLE.replace("?", "2"))
        print(caught() == before)"""
    assert python(script) == "True\n"


def test_containers_that_save_to_one_folder(tmp_path):
    """Each is process 1 of its namespace."""
    container = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*container, "true"], check=False).returncode:
        pytest.skip("needs process namespaces")
    script = """if True:
        import pathlib, sys, time, tenon
        path = pathlib.Path(sys.argv[1])
        program, own, end = tenon.load(path), path.read_bytes(), time.time() + 1
        while time.time() < end:
            program.save(path)
            assert path.read_bytes() == own"""
    for size in "12":
        tenon.compile(DOUBLE.replace("?", size)).save(Path(tmp_path, size))
    savers = [
        subprocess.Popen([*container, sys.executable, "-c", script, tmp_path / size])
        for size in "12"
    ]
    assert [saver.wait() for saver in savers] == [0, 0]
