"""`tenon.export`, and the archives of `torch.export.save`."""

import json
import pickle
import subprocess
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F
from torch.testing import assert_close

import tenon
from elements import ROOT
from torch_helpers import forget_graphs, grid  # noqa: F401


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(9, 4), nn.Linear(4, 2)

    def forward(self, tokens, mask):
        return self.head((self.table(tokens) * mask[..., None]).sum(1))


def request(batch, length):
    return {"tokens": torch.randint(9, (batch, length)), "mask": torch.rand(batch, length)}


OPEN = dict.fromkeys(["tokens", "mask"], (Dim("batch"), Dim("length", max=40)))


def check(program, model, inputs):
    result = program(**{name: x.numpy() for name, x in inputs.items()})
    assert_close(torch.from_numpy(result), model(**inputs))


def test_one_saved_file_serves_every_size_under_the_models_names(tmp_path):
    model = Scorer()
    tenon.export(model, (), request(2, 5), dynamic_shapes=OPEN).save(tmp_path / "m.tenon")
    program = tenon.load(tmp_path / "m.tenon")
    assert [x.name for x in program.inputs] == ["tokens", "mask"]
    for sizes in (1, 1), (3, 40), (7, 2):
        check(program, model, request(*sizes))
    with pytest.raises(tenon.Error, match="length"):
        check(program, model, request(2, 41))


def test_an_exported_program_is_taken_as_it_is():
    model = Scorer()
    exported = torch.export.export(model, (), request(2, 5), dynamic_shapes=OPEN)
    check(tenon.export(exported), model, request(4, 3))
    with pytest.raises(tenon.Error, match="has its shapes"):
        tenon.export(exported, dynamic_shapes=OPEN)


def test_buffers_that_the_model_writes_are_state(tmp_path):
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.tensor([10.0, 20]))

        def forward(self, x):
            return self.total.add_(x) * 2

    tenon.export(Total(), (torch.ones(2),)).save(tmp_path / "m.tenon")
    program = tenon.load(tmp_path / "m.tenon")
    assert [program(np.float32([1, 2])).tolist() for _ in range(2)] == [[22, 44], [24, 48]]


def test_the_order_of_inputs_is_kept_without_weights():
    class Difference(nn.Module):
        def forward(self, x, y):
            return x - y

    example = torch.ones(1)
    program = tenon.export(Difference(), [example, example])
    assert program(np.float32([5]), arg1=np.float32([1])) == 4


def test_a_program_has_the_models_axes_whatever_the_examples_strides():
    class Attention(nn.Module):
        def forward(self, x, scale):
            return F.scaled_dot_product_attention(x, x, x).mT * scale, x[0]

    image = torch.randn(2, 4, 7, 8)
    example = image.contiguous(memory_format=torch.channels_last)
    results = tenon.export(Attention(), [example, 3])(image.numpy())
    assert_close(tuple(map(torch.from_numpy, results)), Attention()(image, 3))


def test_an_object_among_the_outputs_gives_its_tensors():
    class Cache:
        def __init__(self, keys):
            self.layers = [{"keys": keys, "length": 3}]

    class Decoder(nn.Module):
        def forward(self, x):
            return x + 1, Cache(x * 2)

    results = tenon.export(Decoder(), (grid(),))(grid().numpy())
    assert_close(tuple(map(torch.from_numpy, results)), (grid() + 1, grid() * 2))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("function", [lambda x: x.repeat_interleave(2, 1), lambda x: x[-1:] * 2])
def test_one_program_serves_every_number_of_rows(function):
    program = tenon.export(Function(function), (grid(),), dynamic_shapes=[{0: Dim("n")}])
    assert not program.reason
    for rows in 1, 5:
        np.testing.assert_array_equal(program(grid(rows).numpy()), function(grid(rows)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.nonzero(), r"export.py:\d+: cannot compile aten.nonzero.*depends on values"),
        (lambda x: x.add_(1) * 2, "writes to its input x"),
        (lambda x: F.dropout(x), r"draws random numbers.*model.eval"),
    ],
)
def test_what_no_program_can_do_is_named(function, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.export(Function(function), (grid(),))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    model, path = Scorer(), tmp_path_factory.mktemp("archive") / "model.pt2"
    torch.export.save(torch.export.export(model, (), request(2, 5), dynamic_shapes=OPEN), path)
    return model, path


def test_python_compiles_an_archive_with_its_checks(archive):
    model, path = archive
    program = tenon.compile(path)
    check(program, model, request(3, 11))
    with pytest.raises(tenon.CheckError, match=r"export.py:\d+.*index 9 is out of bounds"):
        program(np.int64([[9]]), np.float32([[1]]))


@pytest.fixture(params=["in memory", "saved"])
def export(request, tmp_path):
    def through_pytorch(model, *inputs, **settings):
        exported = torch.export.export(model, inputs, **settings)
        if request.param == "in memory":
            return tenon.export(exported)
        torch.export.save(exported, tmp_path / "m.pt2")
        return tenon.compile(tmp_path / "m.pt2")

    return through_pytorch


@pytest.mark.parametrize(
    "condition",
    [lambda n: n % 2 == 0, lambda n: n % 5 != 0, lambda n: int(n**0.5) != 3],
    ids=["equal", "unequal", "root"],
)
def test_a_branch_on_sizes_becomes_a_check(export, condition):
    model = Function(lambda x: x + 1 if condition(x.shape[0]) else x)
    program = export(model, torch.zeros(4), dynamic_shapes=({0: Dim.DYNAMIC},))
    assert program(np.zeros(6, np.float32)).tolist() == [1] * 6
    with pytest.raises(tenon.CheckError, match="exported for sizes where"):
        program(np.zeros(15, np.float32))


def test_inputs_keep_their_case_and_their_own_guards(export):
    class Model(nn.Module):
        def forward(self, X, x, unused, parts):
            return X.sum() + (x.sum() if x.shape[0] % 2 == parts["a"].shape[0] % 2 else 0)

    examples = torch.ones(3), torch.ones(4), None, {"a": torch.ones(6)}
    free = {0: Dim.DYNAMIC}
    program = export(Model(), *examples, dynamic_shapes=(free, free, None, {"a": free}))
    ones = [np.ones(size, np.float32) for size in range(9)]
    assert program(X=ones[2], x=ones[5], parts_a=ones[7]) == 7
    with pytest.raises(tenon.CheckError, match="exported for sizes where"):
        program(X=ones[2], x=ones[5], parts_a=ones[8])


def test_a_branch_on_values_is_exported(export):
    program = export(
        Function(lambda x: torch.cond(x.sum() > 0, torch.abs, torch.neg, (x,))), grid()
    )
    for x in grid() + 100, -grid().abs():
        assert_close(torch.from_numpy(program(x.numpy())), x.abs())


def test_the_memory_of_a_transposed_weight_is_not_guessed(export):
    model = nn.Linear(2, 3)
    model.weight.data = torch.arange(6.0).view(2, 3).T
    model.forward = lambda x: model.weight.as_strided((2, 2), (1, 2)) + x
    with pytest.raises(tenon.Error, match=r"cannot compile aten\.as_strided"):
        export(model, torch.ones(2))


def test_the_command_compiles_an_archive(archive, tmp_path):
    model, path = archive
    subprocess.run([ROOT / "build/bin/tenon", "compile", path, "-o", tmp_path / "m"], check=True)
    check(tenon.load(tmp_path / "m"), model, request(3, 11))


def edited(path, folder, edit):
    """A copy of the archive, in which each entry has become `edit(name, contents)`."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder / "edited.pt2", "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(name, old.read(name)))
    return folder / "edited.pt2"


class Touch:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_examples_and_formulas_are_not_run(archive, tmp_path):
    model, path = archive
    marker = tmp_path / "marker"

    def edit(name, contents):
        if "sample_inputs" in name:
            return pickle.dumps(Touch(marker))
        return contents.replace(b"integer=True)", f"integer=open('{marker}', 'w'))".encode())

    check(tenon.compile(edited(path, tmp_path, edit)), model, request(3, 4))
    assert not marker.exists()


def with_pickled_weights(name, contents):
    if not name.endswith("weights_config.json"):
        return contents
    entries = json.loads(contents)["config"]
    return json.dumps({"config": {key: x | {"use_pickle": True} for key, x in entries.items()}})


def calling(target):
    return lambda name, contents: contents.replace(b"torch.ops.aten.linear.default", target)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (with_pickled_weights, "table.weight is stored as a pickle"),
        (calling(b"os.system"), "cannot compile 'os.system'"),
        (calling(b"torch.ops.aten.save.default"), "cannot compile 'torch.ops.aten.save"),
        (lambda name, data: data[:4] if "weight_0" in name else data, "damaged"),
        (lambda name, data: data[:-9] if name.endswith("model.json") else data, "damaged"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(archive, tmp_path, edit, message):
    with pytest.raises(tenon.Error, match=f"edited.pt2: .*{message}"):
        tenon.compile(edited(archive[1], tmp_path, edit))
