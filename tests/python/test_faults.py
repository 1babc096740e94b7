"""A full disk, a kill, a crash, too little memory, a fork, and a share of the machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import tenon
from elements import ROOT

T = "tensor<2048x2048xf32>"
MODEL = f"""func.func @main(%x: {T}, %w: {T}) -> {T} {{
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({T}, {T}) -> {T}
  return %y : {T}
}}"""
COMPILE = ["tenon", "compile", "m.mlir", "--weights", "w", "-o", "out/m.tenon"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(MODEL)
    save_file({"arg1": np.eye(2048, dtype="f4")}, "w")
    Path("out").mkdir()
    Path("out/m.tenon").write_text("old")


def python(script):
    return subprocess.check_output(
        [sys.executable, "-c", f"if True:\n{script}"], text=True, timeout=60
    )


def test_a_full_disk_is_named(cli):
    assert "No space left" in cli("compile", "m.mlir", "-o", "/dev/full", status=1).stderr


def test_a_kill_while_writing_leaves_the_old_file():
    def is_writing(pid):
        try:
            return any(
                path.readlink().parent.name == "out" for path in Path(f"/proc/{pid}/fd").iterdir()
            )
        except OSError:
            return False

    with subprocess.Popen(COMPILE) as process:
        while process.poll() is None and not is_writing(process.pid):
            pass
        process.kill()
    if Path("out/m.tenon").read_bytes() != b"old":  # The kill came too late.
        tenon.load("out/m.tenon", verify=True)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("*(volatile int *)0 = 0", "crashed with SIGSEGV"),
        ("__builtin_abort()", "crashed with SIGABRT"),
        ('llvm::report_fatal_error("cannot select", false)', "LLVM: cannot select"),
        ('throw std::out_of_range("vector::at")', "vector::at"),
    ],
)
def test_a_crash_does_not_look_like_bad_input(cli, fault, message):
    """The fault lies in a function that the loading of kernels calls."""
    source = f"""#include <stdexcept>
        #include <sys/syscall.h>
        #include <unistd.h>
        namespace llvm {{ void report_fatal_error(const char *, bool); }}
        extern "C" int memfd_create(const char *name, unsigned) {{
          if (name == std::string("tenon-kernels")) {{ {fault}; }}
          return syscall(SYS_memfd_create, name, 0); }}"""
    build = ["clang++-22", "-shared", "-fPIC", "-xc++", "-", "-o", "fault.so"]
    subprocess.run(build, input=source, text=True, check=True)
    faulty = os.environ | {"LD_PRELOAD": os.path.abspath("fault.so")}
    errors = cli("run", "m.mlir", "--random", status=70, env=faulty).stderr
    assert errors == f"tenon: internal error: {message}\n"
    assert "crashed" in cli("check", "m.mlir", status=70, env=faulty).stdout


def test_a_broken_installation_does_not_look_like_bad_input():
    script = "import sys, _tenon_command; sys.argv = ['absent']; _tenon_command.main()"
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, cwd=ROOT / "packaging", capture_output=True, check=False)
    assert process.returncode == 70 and b"internal error" in process.stderr


def test_failed_allocations_are_errors():
    """The address space grows by steps, so that one allocation after another fails first."""
    outcomes = python("""
        import pathlib, resource, numpy as np, tenon
        x, text = np.ones((2048, 2048), "f4"), pathlib.Path("m.mlir").read_text()
        tenon.compile(text)(x, x)
        for room in range(0, 400 << 20, 6 << 20):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + room, -1))
            try:
                print(tenon.compile(text, "w")(x)[5, 7])
                break
            except tenon.Error as error:
                print(error)
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))""").splitlines()
    assert outcomes.pop() == "1.0"
    assert outcomes
    assert all("memory" in outcome for outcome in outcomes)


def test_a_child_runs_a_program_that_its_parent_was_running():
    statuses = python("""
        import os, threading, numpy as np, tenon
        tenon.set_thread_count(3)
        program = tenon.compile(open("m.mlir").read().replace("2048", "256"))
        x = np.ones((256, 256), "f4")
        def serve():
            while threading.main_thread().is_alive():
                program(x, x)
        threading.Thread(target=serve).start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                os._exit(int((program(x, x) != 256).any()))
            print(os.waitpid(child, 0)[1])""")
    assert statuses.split() == ["0"] * 20


def default_threads(*launcher):
    Path("nothing.mlir").write_text("func.func @main() { return }")
    command = [*launcher, "tenon", "bench", "nothing.mlir", "--runs=1", "--json"]
    return json.loads(subprocess.check_output(command))["threads"]


def test_threads_follow_the_affinity():
    assert default_threads("taskset", "-c", str(min(os.sched_getaffinity(0)))) == 1


def test_threads_follow_the_quota():
    """In a mount namespace of its own, where the root group's files are the test's."""
    isolate = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*isolate, "true"], check=False).returncode or default_threads() < 2:
        pytest.skip("needs mount namespaces and two CPUs")
    script = "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu cpu,cpuacct; "
    script += (
        'for to in . cpu*; do echo "$0 100000" > $to/cpu.max; done; cd - > /dev/null; exec "$@"'
    )
    counts = [
        default_threads(*isolate, "sh", "-ec", script, quota) for quota in ("100000", "200000")
    ]
    assert counts == [1, 2]
