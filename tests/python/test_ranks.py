"""Programs under `mpirun`: the command line, the examples, and what happens when a rank fails."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon
from elements import ROOT
from ranks import mpirun, needs_mpi

pytestmark = needs_mpi

MODEL = """
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %y = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %r = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %r : tensor<i32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tenon.compile(MODEL).save("sum.tenon")
    Path("own.mlir").write_text(MODEL.replace("return %y", "return %x"))
    for rank in range(2):
        np.save(f"x{rank}.npy", np.int32([1, 2]) * 10**rank)


def run(program, *flags, count=2, **options):
    return mpirun(count, "tenon", "run", program, "--input", "x{rank}.npy", *flags, **options)


def test_equal_results_are_given_once():
    assert run("sum.tenon").stdout == "result0: tensor<2xi32>\n[11, 22]\n"
    run("sum.tenon", "--output", "y.npy")
    assert np.load("y.npy").tolist() == [11, 22]


def test_results_that_differ_need_a_path_each():
    assert run("own.mlir").stdout == (
        "result0 of rank 0: tensor<2xi32>\n[1, 2]\nresult0 of rank 1: tensor<2xi32>\n[10, 20]\n"
    )
    assert "must name {rank}" in run("own.mlir", "--output", "y.npy", fails=True).stderr
    run("own.mlir", "--output", "y{rank}.npy")
    assert [np.load(path).tolist() for path in sorted(Path().glob("y*"))] == [[1, 2], [10, 20]]


def test_the_wrong_number_of_ranks(cli):
    assert "for 2 ranks, but has 1" in cli("run", "sum.tenon", "--random", status=1).stderr
    assert (
        "for 2 ranks, but has 3"
        in mpirun(3, "tenon", "run", "sum.tenon", "--random", fails=True).stderr
    )
    tenon.compile("func.func @main() { return }").save("one.tenon")
    assert "for 1 rank, but has 2" in mpirun(2, "tenon", "run", "one.tenon", fails=True).stderr
    with pytest.raises(tenon.Error, match="mpirun -n 2"):
        tenon.load("sum.tenon")(np.int32([1, 2]))


def test_ranks_with_different_programs():
    shutil.copy("sum.tenon", "p0.tenon")
    tenon.compile(MODEL.replace("add", "maximum")).save("p1.tenon")
    assert "has another program" in run("p{rank}.tenon", "-o", "y{rank}.npy", fails=True).stderr
    assert not list(Path().glob("y*"))


def test_one_rank_lacks_its_input():
    os.remove("x1.npy")
    assert "rank 1: cannot read x1.npy" in run("sum.tenon", "-o", "y{rank}.npy", fails=True).stderr
    assert not list(Path().glob("y*"))


@pytest.mark.parametrize("after", [0, 3])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os.kill(os.getpid(), 9)", "rank 1 .*signal 9"),
        ("1 / 0", "rank 1 failed"),
        ("sys.exit(0)", "rank 1 (has ended|with PID)"),
    ],
)
def test_a_rank_that_stops_ends_the_others(after, fault, message):
    script = f"""if True:
        import itertools, os, sys, numpy as np, tenon
        program = tenon.load("sum.tenon")
        for step in itertools.count():
            if (step, tenon.rank()) == ({after}, 1):
                {fault}
            program(np.int32([1, 2]))"""
    process = mpirun(2, sys.executable, "-c", script, fails=True)
    assert re.search(message, process.stdout + process.stderr)


@pytest.mark.parametrize(
    ("second", "fails"),
    [("exit 0", True), ("exec > /dev/null 2>&1; sleep 2", False)],
    ids=["ended", "late and silent"],
)
def test_the_start_waits_only_for_a_rank_that_lives(second, fails):
    script = f"if [ $OMPI_COMM_WORLD_RANK = 1 ]; then {second}; else sleep 0.5; fi; "
    script += "exec tenon run sum.tenon --input x{rank}.npy"
    process = mpirun(2, "sh", "-c", script, fails=fails)
    assert "rank 1 has ended" in process.stderr if fails else "[11, 22]" in process.stdout


def test_a_failure_inside_a_run_ends_all_even_if_caught():
    model = """func.func @main(%x: tensor<i32>, %root: tensor<1xi32>) -> tensor<i32> {
      %y = "stablehlo.collective_broadcast"(%x, %root) {has_dynamic_root,
          replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<i32>, tensor<1xi32>) -> tensor<i32>
      return %y : tensor<i32> }"""  # noqa: E501
    tenon.compile(model).save("root.tenon")
    script = """if True:
        import contextlib, numpy as np, tenon
        with contextlib.suppress(tenon.Error):
            tenon.load("root.tenon")(np.int32(0), np.int32([1 + tenon.rank()]))"""
    errors = mpirun(2, sys.executable, "-c", script, fails=True).stderr
    assert "rank 1: the root of a broadcast is 2" in errors


def test_ranks_share_the_cpus_and_end_a_benchmark_together():
    flags = (
        "--bind-to",
        "none",
        "tenon",
        "bench",
        "sum.tenon",
        "--random",
        "--seconds=0.1",
        "--json",
    )
    assert json.loads(mpirun(2, *flags).stdout)["threads"] == max(tenon.thread_count() // 2, 1)


def test_without_the_mpi_library_the_rest_runs(tmp_path):
    shutil.copytree(
        ROOT / "build/lib", "lib", ignore=shutil.ignore_patterns("*mpi*", "*comp*", "*.a")
    )
    environment = f"LD_LIBRARY_PATH={tmp_path}/lib"
    errors = mpirun(
        2, "-x", environment, "tenon", "run", "sum.tenon", "--random", fails=True
    ).stderr
    assert "built with Open MPI" in errors
    assert "libmpi" not in subprocess.check_output(["ldd", shutil.which("tenon")], text=True)


def test_check_runs_parallel_programs(cli):
    text = (
        MODEL.replace("@main", "@sum")
        + """
    func.func @main() {
      %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
      %b = stablehlo.constant dense<[3, 5]> : tensor<2xi32>
      %r:2 = "interpreter.run_parallel"(%a, %b) {programs = [[@sum], [@sum]]}
          : (tensor<2xi32>, tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>)
      check.expect_eq_const %r#1, dense<[4, 7]> : tensor<2xi32>
      return
    }"""
    )
    Path("right.mlir").write_text(text)
    Path("wrong.mlir").write_text(text.replace("[4, 7]", "[4, 8]"))
    output = cli("check", "right.mlir", "wrong.mlir", status=1).stdout
    assert re.fullmatch(r"FAIL wrong.mlir.* is 7, expected 8\n1 passed, 1 failed\n", output)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("name", ["classifier", "mlp"])
def test_the_examples_match_jax(name, count):
    output = mpirun(count, sys.executable, ROOT / f"examples/distributed/{name}.py").stdout
    assert "from JAX's" in output
