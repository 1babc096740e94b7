"""The options `freeze` and `weight_type` of the PyTorch back end."""

import gc
import mmap
import threading
import weakref

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

import tenon
from tenon._torch import changes, graph
from torch_helpers import compiled, forget_graphs, grid  # noqa: F401

X = grid(3, 4)


def network():
    return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)).eval()


def mapped_network(folder):
    save_file(network().state_dict(), folder / "model.safetensors")
    model = network()
    model.load_state_dict(load_file(folder / "model.safetensors"), assign=True)
    return model


HOMES = {
    "pytorch": lambda folder: network(),
    "file": mapped_network,
    "shared": lambda folder: network().share_memory(),
}


def step(model, **options):
    optimizer = torch.optim.AdamW(model.parameters(), 0.5, **options)
    with torch.enable_grad():
        model(X).square().sum().backward()
    optimizer.step()


def recalibrate(model):
    model.train()(X * 5)
    model.eval()


CHANGES = [
    lambda model: model[0].weight.data[1, 2].add_(1),
    lambda model: step(model, fused=True),
    recalibrate,
    lambda model: model.load_state_dict(network().state_dict()),
    lambda model: compiled(lambda weight: weight.add_(1))(model[0].weight.data),
    lambda model: setattr(model[0].weight, "data", model[0].weight.data + 1),
]


@pytest.mark.parametrize("home", HOMES)
@torch.no_grad()
def test_every_change_of_the_weights_is_seen(home, tmp_path):
    model = HOMES[home](tmp_path)
    fast = compiled(model, freeze=True)
    for change in CHANGES:
        before = fast(X)
        change(model)
        assert not torch.allclose(model(X), before)
        assert_close(fast(X), model(X), rtol=1e-4, atol=1e-4)


@torch.inference_mode()
def test_a_change_in_inference_mode_is_seen():
    model = network()
    fast = compiled(model, freeze=True)
    fast(X)
    model.load_state_dict(network().state_dict())
    assert_close(fast(X), model(X))


@pytest.mark.parametrize("share", [torch.Tensor.numpy, np.from_dlpack])
@pytest.mark.parametrize("is_early", [True, False])
@torch.no_grad()
def test_writes_through_an_array_are_seen(share, is_early):
    model = nn.Linear(4, 3)
    fast = compiled(model, freeze=True)
    if not is_early:
        fast(X)
    array = share(model.weight.detach())
    for _ in range(3):
        assert_close(fast(X), model(X))
        array[0, 1] += 1


@pytest.mark.parametrize("is_early", [True, False])
@torch.no_grad()
def test_writes_through_an_export_of_a_buffer_are_seen(is_early):
    model = network()
    fast = compiled(model, freeze=True)
    if not is_early:
        fast(X)
    array = np.from_dlpack(model[1].running_mean)
    for _ in range(3):
        assert_close(fast(X), model(X))
        array += 1


@torch.no_grad()
def test_a_write_that_another_thread_has_begun_is_seen():
    model, x = nn.Linear(2048, 2048, bias=False), torch.ones(1, 2048)
    fast = compiled(model, freeze=True)
    for value in range(6):
        state = {"weight": torch.full((2048, 2048), value, dtype=torch.half)}
        writer = threading.Thread(target=model.load_state_dict, args=[state])
        writer.start()
        while writer.is_alive():
            fast(x)
        assert (fast(x) == 2048 * value).all()


@pytest.mark.parametrize("freeze", [True, False])
@pytest.mark.parametrize("offset", [0, 1])
@torch.no_grad()
def test_a_mapped_file_that_is_written_again_is_seen(tmp_path, freeze, offset):
    (path := tmp_path / "weight").write_bytes(bytes(offset + 48))
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    model = nn.Linear(4, 3, bias=False)
    model.weight = nn.Parameter(torch.frombuffer(memory, dtype=X.dtype, offset=offset).view(3, 4))
    fast = compiled(model, freeze=freeze)
    for _ in range(2):
        assert not fast(X).any()
    path.write_bytes(bytes(offset) + X.numpy().tobytes())
    assert_close(fast(X), X @ X.T)


@torch.no_grad()
def test_without_freeze_no_write_to_a_strided_weight_is_missed():
    model = nn.Linear(4, 3)
    model.weight = nn.Parameter(torch.randn(3, 8)[:, :4])
    fast, array = compiled(model), np.from_dlpack(model.weight.detach())
    for _ in range(3):
        assert_close(fast(X), model(X))
        array += 1


@torch.no_grad()
def test_each_program_of_a_model_sees_a_change():
    model = nn.Linear(4, 3)
    fast = compiled(model, dynamic=False, freeze=True)
    for _ in range(2):
        assert_close([fast(X), fast(X[:2])], [model(X), model(X[:2])])
        model.weight.data.add_(1)


@pytest.mark.parametrize("home", ["pytorch", "file"])
@torch.no_grad()
def test_weights_at_rest_are_not_read_again(home, tmp_path, monkeypatch):
    model = HOMES[home](tmp_path)
    fast = compiled(model, freeze=True)
    for _ in range(2):
        fast(X)
    monkeypatch.setattr(changes, "checksum", lambda _: pytest.fail("a weight was read"))
    np.ones(1 << 23)  # Page faults elsewhere.
    assert_close(fast(X), model(X))


@torch.no_grad()
def test_twins_compile_once_each_and_take_their_programs_with_them(monkeypatch):
    programs = weakref.WeakSet()

    class Counted(graph.Programs):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            programs.add(self)

    monkeypatch.setattr(graph, "Programs", Counted)
    fast = compiled(lambda model: model(X), freeze=True)
    models, before = [network(), network()], tenon.compile_count()
    for _ in range(3):
        assert_close(list(map(fast, models)), [model(X) for model in models])
        models[0].load_state_dict(models[0].state_dict())
    assert tenon.compile_count() - before == 2
    models.pop()
    gc.collect()
    assert len(programs) == 1


@pytest.mark.filterwarnings("error:.*weight_type")
@pytest.mark.parametrize("needs_no_gradients", [torch.no_grad(), torch.enable_grad()])
def test_weight_type_freezes_the_weights(needs_no_gradients):
    model, x = nn.Linear(64, 32).requires_grad_(False), torch.randn(4, 64)
    with needs_no_gradients:
        result = compiled(model, weight_type="bf16")(x)
    rounded = model.weight.bfloat16().float()
    assert_close(result, nn.functional.linear(x, rounded, model.bias))


@pytest.mark.parametrize(
    ("options", "records", "message"),
    [
        ({"weight_type": "int8"}, True, r"weight_type has no effect.*torch.no_grad"),
        ({"freeze": True}, True, r"freeze has no effect.*torch.no_grad"),
        ({"weight_type": "int8", "freeze": False}, False, "weight_type has no effect.*freeze"),
    ],
)
def test_an_option_without_effect_says_why(options, records, message):
    model = nn.Linear(4, 3)
    with torch.set_grad_enabled(records), pytest.warns(UserWarning, match=message):
        assert_close(compiled(model, **options)(X), model(X))
