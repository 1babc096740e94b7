"""Files as people have them, files that change, and outputs that would destroy an input."""

import gzip
import io
import json
import os
import pickle
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import load_file, save, save_file

import tenon

MODEL = """func.func @main(%x: tensor<2x3xf32> loc("x"), %a: tensor<3x3xf32> loc("embed"),
                %b: tensor<3x3xf32> loc("head")) -> tensor<2x3xf32> {
  %h = stablehlo.dot %x, %a : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
  %y = stablehlo.dot %h, %b : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}"""
X, A = np.arange(6, dtype="f4").reshape(2, 3), np.arange(9, dtype="f4").reshape(3, 3)
B = 1 - A.T.copy()
WEIGHTS = {"embed": A, "head": B}
RUN = "run m.mlir --weights w.safetensors --input x.npy"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(MODEL)
    np.save("x.npy", X)
    save_file(WEIGHTS, "w.safetensors")


@pytest.fixture
def result_of(cli):
    def run(command):
        cli(*command.split(), "-o", "y.npy")
        return np.load("y.npy").tolist()

    return run


@pytest.fixture
def error_of(cli):
    def run(command, **options):
        (line,) = cli(*command.split(), status=1, **options).stderr.splitlines()
        return line

    return run


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def zipped(file, members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


class TestNpz:
    @pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
    @pytest.mark.parametrize("zip64", [False, True])
    def test_as_weights_and_inputs(self, result_of, monkeypatch, write, zip64):
        if zip64:  # The records that an archive of more than 4 GB has.
            monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 8)
        write("w.npz", embed=np.asfortranarray(A), head=B.astype(">f4"))
        write("x.npz", x=X)
        assert (b"PK\6\6" in Path("w.npz").read_bytes()) == zip64
        expected = (X @ A @ B).tolist()
        assert result_of("run m.mlir --weights w.npz --input x.npz") == expected
        assert result_of("run m.mlir --inputs w.npz --inputs x.npz") == expected
        assert tenon.compile(MODEL, "w.npz")(X).tolist() == expected

    def test_arrays_without_names_keep_their_order(self, result_of):
        np.savez("all.npz", X, A, B)
        assert result_of("run m.mlir --inputs all.npz") == (X @ A @ B).tolist()

    def test_a_name_that_contradicts_the_position(self, error_of):
        np.savez("b.npz", head=B)
        assert "another input's name" in error_of("run m.mlir --input x.npy --input b.npz --random")

    @pytest.mark.parametrize("shapes", [[], [(2, 3), (0, 2), ()]])
    def test_as_output(self, cli, shapes):
        arrays = [np.full(shape, 7, "i2") for shape in shapes]
        types = [f"tensor<{''.join(f'{n}x' for n in shape)}i16>" for shape in shapes]
        names = [f"%{i}" for i in range(len(types))]
        constants = "".join(
            f"%{i} = stablehlo.constant dense<7> : {t}\n" for i, t in enumerate(types)
        )
        listed = ", ".join(types)
        body = f'{constants} "func.return"({", ".join(names)}) : ({listed}) -> ()'
        cli("run", "-", "-o", "y.NPZ", input=f"func.func @main() -> ({listed}) {{ {body} }}")
        with np.load("y.NPZ") as results:
            assert results.files == [f"result{i}" for i in range(len(arrays))]
            for name, array in zip(results.files, arrays, strict=True):
                np.testing.assert_array_equal(results[name], array, strict=True)

    def test_damage_is_named(self):
        whole = written(np.savez, **WEIGHTS)
        size_at = whole.index(b"PK\1\2") + 24
        for contents, cause in [
            (whole[:-30], "truncated or damaged"),
            (whole.replace(A.tobytes(), (A + 1).tobytes()), "member embed.npy: it is damaged: CRC"),
            (whole[:size_at] + b"\0\0\0\x70" + whole[size_at + 4 :], "claims 1879048192 bytes"),
            (written(zipped, {"x.npy": written(np.save, X), "a.txt": ""}), "a.txt: it is not a"),
            (written(np.savez, embed=np.array({"a": 1})), "pickled Python objects"),
        ]:
            Path("w.npz").write_bytes(contents)
            with pytest.raises(tenon.Error, match=cause):
                tenon.compile(MODEL, "w.npz")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def torch_file(**options):
    return written(lambda file: torch.save({"embed": torch.ones(3), "t": Trap()}, file, **options))


FOREIGN = {
    "an empty file": b" \r\n",
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "a PyTorch pickle": torch_file(),
    "a Python pickle, ": torch_file(_use_new_zipfile_serialization=False),
    "a Python pickle": pickle.dumps(Trap()),
    "a compressed file": gzip.compress(MODEL.encode()),
    "a zip archive": written(zipped, {"m.mlir": MODEL}),
    "a zip archive that is cut short": torch_file()[:-100],
    "a web page": b"\n<!DOCTYPE html>\n<html></html>",
    "XLA's HLO text": b"HloModule jit_f\n",
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_another_kind_of_file_is_named_in_every_place(error_of, kind):
    Path("file").write_bytes(FOREIGN[kind])
    assert f"file: this is {kind}" in error_of("run m.mlir --input file")
    os.link("file", "m.tenon")
    assert f"m.tenon: this is {kind}" in error_of("run m.tenon --weights w.safetensors")
    for attempt in (
        lambda: tenon.compile(Path("file")),
        lambda: tenon.compile(MODEL, "file"),
        lambda: tenon.load("file"),
    ):
        with pytest.raises(tenon.Error, match=f"file: this is {kind}"):
            attempt()
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run w.safetensors", "this is a .safetensors file, not a model"),
        ("run m.mlir --inputs x.npy", "a .npy file, whose tensor has no name"),
        ("run m.mlir --input w.safetensors", "holds 2 tensors, not one; give them by name"),
    ],
)
def test_a_file_in_the_place_of_another(error_of, command, cause):
    assert cause in error_of(command)


@pytest.mark.parametrize("name", ["m.mlirbc", "my models/m.txt"])
def test_a_path_as_a_str(name):
    with pytest.raises(tenon.Error, match=r"pass pathlib\.Path"):
        tenon.compile(name)


@pytest.mark.parametrize("command", ["run", "diff"])
def test_weights_from_a_pipe_serve_every_compile(command):
    Path("m.mlir").write_text(MODEL.replace("2x3", "?x3"))
    words = ["tenon", command, "m.mlir", "--weights", "-", "--input", "x.npy"]
    output = subprocess.check_output(words, input=save(WEIGHTS)).decode()
    assert f"{(X @ A @ B)[1, 2]:.0f}]]" in output if command == "run" else "no op departs" in output


def test_an_output_in_capitals(cli):
    cli(*RUN.split(), "-o", "Y.NPY")
    np.testing.assert_array_equal(np.load("Y.NPY"), X @ A @ B)


class TestSafetensors:
    @pytest.mark.parametrize(
        "names", [("embed", "head"), ("embed", "head", "unused"), ("aside", "embed", "head")]
    )
    def test_tied_tensors(self, result_of, names):
        """The first name in the alphabet is the one that is stored."""
        model, weight = torch.nn.Module(), torch.nn.Parameter(torch.from_numpy(A))
        for name in names:
            model.register_parameter(name, weight)
        safetensors.torch.save_model(model, "w.safetensors")
        assert list(load_file("w.safetensors")) == [names[0]]
        assert result_of(RUN) == (X @ A @ A).tolist()
        assert tenon.compile(MODEL, "w.safetensors")(X).tolist() == (X @ A @ A).tolist()

    def test_a_stored_tensor_wins_over_a_tie(self, result_of):
        save_file({"embed": A}, "w.safetensors", {"head": "embed"})
        save_file({"head": B}, "more")
        assert result_of(f"{RUN} --weights more") == (X @ A @ B).tolist()

    def test_a_missing_tensor_is_named(self, error_of):
        save_file({"embed": A}, "w.safetensors")
        assert "calls it `head`, and it is not among the weights" in error_of(RUN)
        with pytest.raises(tenon.Error, match=r"arg2 \(head\) is missing"):
            tenon.compile(MODEL, "w.safetensors")(X)

    @pytest.mark.parametrize(
        ("starts", "size", "cause"),
        [
            ((0, 40), 76, "begins at byte 40, but those before it end at 36"),
            ((0, 4), 40, "begins at byte 4, but those before it end at 36"),
            ((0, 36), 80, "8 bytes after its last tensor"),
        ],
    )
    def test_tensors_must_fill_the_file(self, error_of, starts, size, cause):
        entries = {
            name: {"dtype": "F32", "shape": [3, 3], "data_offsets": [start, start + 36]}
            for name, start in zip(WEIGHTS, starts, strict=True)
        }
        header = json.dumps(entries).encode()
        Path("w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(size))
        assert cause in error_of(RUN)

    def test_f4_has_two_elements_in_a_byte(self, cli):
        packed = torch.tensor([0x21, 0xF7], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
        safetensors.torch.save_file({"arg0": packed}, "f4")
        model = """func.func @main(%x: tensor<4xf4E2M1FN>) -> (tensor<4xf32>, tensor<4xf4E2M1FN>) {
          %y = stablehlo.convert %x : (tensor<4xf4E2M1FN>) -> tensor<4xf32>
          return %y, %x : tensor<4xf32>, tensor<4xf4E2M1FN> }"""
        cli("run", "-", "--inputs", "f4", "-o", "y", input=model)
        results = safetensors.torch.load_file("y")
        assert results["result0"].tolist() == [0.5, 1, 6, -6]
        assert results["result1"].view(torch.uint8).tolist() == [0x21, 0xF7]


class TestFilesThatChange:
    @pytest.fixture(autouse=True)
    def programs(self, files):
        tenon.compile(MODEL, WEIGHTS).save("m.tenon")
        tenon.compile(MODEL, {"embed": B, "head": A}).save("other.tenon")

    def test_a_loaded_program_outlives_its_file(self):
        program, unused = tenon.load("m.tenon"), tenon.load("m.tenon")
        shutil.copyfile("other.tenon", "m.tenon")
        np.testing.assert_array_equal(program(X), X @ A @ B)
        os.truncate("m.tenon", 0)
        np.testing.assert_array_equal(unused(X), X @ A @ B)

    def test_weights_for_later_shapes_outlive_their_file(self):
        program = tenon.compile(MODEL.replace("2x3", "?x3"), "w.safetensors")
        os.truncate("w.safetensors", 0)
        np.testing.assert_array_equal(program(X), X @ A @ B)

    def test_the_command_has_its_own_copy_of_each_file(self):
        """It reads the pipe last, so the others change between their reading and the run."""
        os.mkfifo("pipe")
        Path("a").write_bytes(save({"embed": A}))
        command = "tenon run m.mlir --inputs a --input x.npy --input pipe -o y.npy"
        with subprocess.Popen(command.split()) as process, open("pipe", "wb") as pipe:
            for name in "m.mlir", "a", "x.npy":
                os.truncate(name, 0)
            pipe.write(written(np.save, B))
        assert process.returncode == 0
        np.testing.assert_array_equal(np.load("y.npy"), X @ A @ B)

    def test_a_file_is_mapped_only_on_request(self, result_of):
        def is_mapped():
            return os.path.abspath("m.tenon") in Path("/proc/self/maps").read_text()

        program = tenon.load("m.tenon")
        assert not is_mapped()
        program = tenon.load("m.tenon", mmap=True)
        assert is_mapped()
        np.testing.assert_array_equal(program(X), X @ A @ B)
        assert result_of("run m.tenon --input x.npy --mmap") == (X @ A @ B).tolist()

    def test_damaged_weights(self, cli, error_of):
        Path("m.tenon").write_bytes(Path("m.tenon").read_bytes()[:-1] + b"\1")
        for flags in "", "--verify", "--mmap --verify":
            assert "checksum of its weights" in error_of(f"run m.tenon --random {flags}")
        cli("inspect", "m.tenon", "--mmap")

    def test_a_program_past_the_limit_is_not_read(self, error_of):
        os.truncate("m.tenon", 1 << 43)  # A hole, which takes no room.
        assert "limit on its memory" in error_of("run m.tenon --max-memory 1GB")
        assert "map it instead" in error_of("run m.tenon")


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("tenon compile m.mlir -o", "m.mlir"),
        ("tenon compile - -o", "m.mlir"),
        ("tenon compile m.mlir --weights index -o", "index"),
        ("tenon compile m.mlir --weights index -o", "w.safetensors"),
        ("tenon run m.tenon --input x.npy --random -o", "x.npy"),
        ("tenon run m.tenon --inputs w.safetensors --random -o", "w.safetensors"),
        ("tenon profile m.tenon --random --runs 1 --trace", "m.tenon"),
        ("tenon inspect m.tenon --graph", "m.tenon"),
        ("tenon-opt m.mlir -o", "m.mlir"),
        ("tenon-translate --ttnn-to-flatbuffer m.mlir -o", "m.mlir"),
    ],
)
def test_no_output_replaces_an_input(cli, command, victim):
    Path("index").write_text(json.dumps({"weight_map": dict.fromkeys(WEIGHTS, "w.safetensors")}))
    tenon.compile(MODEL, target="ttnn").save("m.tenon")
    before = Path(victim).read_bytes()
    os.symlink(victim, "soft")
    os.link(victim, "hard")
    tool, *words = command.split()
    for output in victim, "soft", "hard":
        with open("m.mlir") as model:
            errors = cli(*words, output, tool=tool, status=1, stdin=model).stderr
        assert f"the output {output} would replace the input" in errors
    assert Path(victim).read_bytes() == before


@pytest.mark.parametrize("command", ["tenon-opt", "tenon-translate --ttnn-to-flatbuffer"])
def test_a_failed_tool_leaves_the_old_output(cli, command):
    Path("out").write_text("old")
    tool, *words = command.split()
    cli(*words, "-o", "out", tool=tool, status=1, input="nonsense")
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
@pytest.mark.parametrize("command", [f"tenon {RUN}", "tenon --help", "tenon-opt m.mlir"])
def test_a_failed_write_to_standard_output(command, redirection):
    process = subprocess.run(["sh", "-c", f"{command} {redirection}"], capture_output=True)
    assert process.returncode == 1 and b"cannot write to standard output" in process.stderr
