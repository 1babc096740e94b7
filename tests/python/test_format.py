"""The `.tenon` format: stored files still run, the schema only grows, and damage is named."""

import os
import platform
import re
import struct

import numpy as np
import pytest
from safetensors.numpy import load_file

import stored
import tenon
from elements import ROOT
from ranks import call, needs_mpi
from references import TABLE
from tenon._runtime import checksum

FOLDER = ROOT / "tests/format"
STORED = [
    pytest.param(
        path, id=f"{path.parent.name}/{path.stem}", marks=[needs_mpi] * ("collect" in path.stem)
    )
    for path in sorted(FOLDER.glob("v*/*.tenon"))
]


@pytest.mark.parametrize("path", STORED)
def test_a_stored_file_runs(path, cli):
    if '"cpu":' in cli("inspect", "--json", path).stdout and platform.machine() != "x86_64":
        pytest.skip("its kernels are for x86-64")
    program, values = tenon.load(path, verify=True), load_file(path.with_suffix(".safetensors"))
    inputs = [values.pop(x.label) for x in program.inputs]
    results = program(*inputs) if program.ranks == 1 else call(program, [inputs] * program.ranks)[0]
    results = results if isinstance(results, tuple) else [results]
    assert len(results) == len(values)
    for number, result in enumerate(results):
        expected = values[f"result{number}"]
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(result.astype("f8"), expected.astype("f8"), rtol=1e-5, atol=1e-5)


def test_a_stored_check_still_raises():
    with pytest.raises(tenon.CheckError, match="inf is not finite"):
        tenon.load(FOLDER / "v2/check.tenon")(np.full((4, 4), np.inf, "f4"))


def test_every_version_has_stored_files():
    versions = re.findall(r"V(\d+)", re.search(r"enum Version.*?}", stored.schema(), re.DOTALL)[0])
    assert {f"v{n}" for n in versions} == {path.parent.name for path in FOLDER.glob("v*/*.tenon")}


def test_the_schema_only_grows():
    kept = (FOLDER / "schema.fbs").read_text()
    assert stored.has_only_grown(kept, stored.schema())
    assert kept == stored.schema(), "keep what it has gained: run tests/format/stored.py"


@pytest.mark.parametrize(
    ("old", "new", "is_growth"),
    [
        ("}\nroot_type", "  more: int;\n}\nroot_type", True),
        ("  ranks: uint = 1;\n", "  more: int;\n  ranks: uint = 1;\n", False),
        ("  ranks: uint = 1;\n", "", False),
        ("Arena, Weights", "Arena, Stack, Weights", False),
    ],
)
def test_what_counts_as_growth(old, new, is_growth):
    assert stored.has_only_grown(stored.schema(), stored.schema().replace(old, new)) == is_growth


def load(image, folder, **options):
    (folder / "m.tenon").write_bytes(image)
    return tenon.load(folder / "m.tenon", **options)


@pytest.fixture
def image():
    return bytearray((FOLDER / "v1/kernels.tenon").read_bytes())


def test_a_later_version_is_refused_by_name(image, tmp_path):
    (root,) = struct.unpack_from("<I", image)
    fields = root - struct.unpack_from("<i", image, root)[0] + 4
    image[root + struct.unpack_from("<H", image, fields)[0]] = 77
    with pytest.raises(tenon.Error, match="format version 77, but this Tenon reads versions 1 to"):
        load(image, tmp_path)


def test_damage_is_named(image, tmp_path):
    with pytest.raises(
        tenon.Error, match=f"has {len(image) - 1} bytes, but should have {len(image)}"
    ):
        load(image[:-1], tmp_path)
    with pytest.raises(tenon.Error, match="checksum of its program and kernels"):
        load(image.replace(b"\x7fELF", b"\x7fELG"), tmp_path)
    image[-1] ^= 1
    for unchecked in {"mmap": True}, {"verify": False}:
        load(image, tmp_path, **unchecked)
    for checked in {}, {"verify": True}, {"mmap": True, "verify": True}:
        with pytest.raises(tenon.Error, match="checksum of its weights"):
            load(image, tmp_path, **checked)


def test_native_code_is_refused_on_request(cli):
    assert (
        "native code"
        in cli("run", FOLDER / "v1/kernels.tenon", "--random", "--no-native", status=1).stderr
    )
    with pytest.raises(tenon.Error, match="native code"):
        tenon.load(FOLDER / "v1/kernels.tenon", native=False)
    assert tenon.load(FOLDER / "v1/variable.tenon", native=False)(np.ones((4, 4), "f4"))[0, 0] == 3


def field_at(image, table, field):
    """Where a field of a table lies, by the field's number."""
    vtable = table - struct.unpack_from("<i", image, table)[0]
    return table + struct.unpack_from("<H", image, vtable + 4 + 2 * field)[0]


def follow(image, table, field):
    """Where the object lies that a field refers to."""
    at = field_at(image, table, field)
    return at + struct.unpack_from("<I", image, at)[0]


def commands_of(image):
    declaration = re.search(r"table Program {.*?\n}", stored.schema(), re.DOTALL)[0]
    fields = re.findall(r"^  (\w+):", declaration, re.MULTILINE)
    body = follow(image, struct.unpack_from("<I", image)[0], fields.index("body"))
    return follow(image, body, 0)


def seal(image):
    """Renews the checksum of what precedes a file's weights."""
    image[-8:] = struct.pack("<Q", checksum(np.frombuffer(image[:-8], "u1")))


@pytest.mark.parametrize("skipped", [0, 1], ids=["arena", "result"])
def test_a_forged_program_shows_no_memory_that_it_did_not_write(skipped, cli, tmp_path):
    model = """func.func @main(%x: tensor<64xi32>) -> tensor<64xf64> {
      %0 = stablehlo.not %x : tensor<64xi32>
      %1 = stablehlo.convert %0 : (tensor<64xi32>) -> tensor<64xf64>
      return %1 : tensor<64xf64> }"""
    tenon.compile(model, target="ttnn").save(path := tmp_path / "m.tenon")
    image = bytearray(path.read_bytes())
    commands = commands_of(image)
    count, first, second = struct.unpack_from("<3I", image, commands)
    assert count == 2
    # Only the other command remains. An offset counts from its own place.
    struct.pack_into("<2I", image, commands, 1, first if skipped else second + 4)
    seal(image)
    path.write_bytes(image)
    dirty_heap = os.environ | {"MALLOC_PERTURB_": "1"}
    cli("run", path, "--no-native", "--random", "-o", tmp_path / "y.npy", env=dirty_heap)
    assert np.load(tmp_path / "y.npy").tolist() == [0] * 64


def test_forged_weights_may_overlap_while_another_program_shares_them(tmp_path):
    weights = np.arange(3 * 8208, dtype="i4").reshape(3, -1)
    model = """!t = tensor<8208xi32>
    func.func @main(%x: !t, %a: !t, %b: !t, %c: !t) -> (!t, !t, !t) {
      %0 = stablehlo.xor %x, %a : !t
      %1 = stablehlo.xor %x, %b : !t
      %2 = stablehlo.xor %x, %c : !t
      return %0, %1, %2 : !t, !t, !t }"""
    honest = tenon.compile(model, {f"arg{i + 1}": weights[i] for i in range(3)}, target="ttnn")
    honest.save(path := tmp_path / "m.tenon")
    head = bytearray(path.read_bytes()[: -weights.nbytes])
    # The second weight moves half way into the third.
    offset, moved = (struct.pack("<Q", 4 * elements) for elements in (8208, 12304))
    assert head.count(offset) == 1
    head = head.replace(offset, moved)
    seal(head)
    path.write_bytes(head + weights.tobytes())
    results = tenon.load(path, native=False)(np.zeros(8208, "i4"))
    np.testing.assert_array_equal(results, [weights[0], np.arange(8208) + 12304, weights[2]])


def test_an_elementwise_op_of_a_later_release_is_refused(tmp_path):
    model = """func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
      %0 = stablehlo.not %x : tensor<4xi32>
      return %0 : tensor<4xi32> }"""
    tenon.compile(model, target="ttnn").save(tmp_path / "m.tenon")
    image = bytearray((tmp_path / "m.tenon").read_bytes())
    commands = commands_of(image)
    command = commands + 4 + struct.unpack_from("<I", image, commands + 4)[0]
    # A union is two fields, its type and then its table.
    number = field_at(image, follow(image, command, 1), 0)
    assert struct.unpack_from("<H", image, number)[0] == list(TABLE).index("bitwise_not")
    struct.pack_into("<H", image, number, len(TABLE))
    seal(image)
    with pytest.raises(tenon.Error, match=f"elementwise op {len(TABLE)} is unknown to this Tenon"):
        load(image, tmp_path)


@pytest.mark.parametrize("function", [stored.contractions, stored.control_flow, stored.kernels])
def test_compiling_twice_gives_the_same_bytes(function, target, cli, tmp_path):
    (tmp_path / "m.mlir").write_text(stored.from_jax(function)[0])
    cli("compile", tmp_path / "m.mlir", "--target", target, "-o", tmp_path / "first")
    # Nothing that a process has compiled before may leave a trace.
    for _ in range(2):
        tenon.compile(tmp_path / "m.mlir", target=target).save(tmp_path / "later")
        assert (tmp_path / "later").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_forged_variable_is_refused_or_runs(tmp_path):
    model = """func.func @main(%x: tensor<4xf32>,
        %kept: tensor<4xf32> {tenon.variable = dense<0.0> : tensor<4xf32>},
        %total: tensor<4xf32> {tenon.variable = dense<0.0> : tensor<4xf32>})
        -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
      %sum = stablehlo.add %total, %x : tensor<4xf32>
      return %sum, %kept, %sum : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
    }"""
    program, x = tenon.compile(model, target="ttnn", donate=["arg1", "arg2"]), np.ones(4, "f4")
    assert [program(x)[0] for _ in range(3)] == [1, 2, 3]
    program.save(tmp_path / "m.tenon")
    whole, refusals = (tmp_path / "m.tenon").read_bytes(), ""
    for position in range(len(whole[:-8].rstrip(b"\0"))):
        for flip in 1, 3, 0x80:
            image = bytearray(whole)
            image[position] ^= flip
            seal(image)
            try:
                load(image, tmp_path, native=False, max_memory=1 << 20).session()(x)
            except tenon.Error as error:
                refusals += str(error)
    assert "another's variable" in refusals and "a variable has several types" in refusals
