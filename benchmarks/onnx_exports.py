"""The models of onnx_models.py: where each file comes from, and its inputs at three sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Feed = dict[str, np.ndarray]
Size = tuple[int, ...]
FOLDER = Path(__file__).resolve().parents[1] / "build/onnx"
LAYERS, KEY_HEADS, HEAD_SIZE = 30, 3, 64  # Of SmolLM2-135M.
CACHE = [f"{kind}{layer}" for layer in range(LAYERS) for kind in ("key", "value")]


def tokens(batch: int, length: int) -> Feed:
    """The first row is whole, and the others are padded."""
    rng = np.random.default_rng(0)
    lengths = np.append(length, rng.integers(1, length + 1, batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": rng.integers(1000, 20000, mask.shape) * mask, "attention_mask": mask}


def sentences(batch: int, length: int) -> Feed:
    return tokens(batch, length) | {"token_type_ids": np.zeros((batch, length), np.int64)}


def continuation(length: int, past: int) -> Feed:
    cache = np.random.default_rng(0).normal(size=(len(CACHE), 1, KEY_HEADS, past, HEAD_SIZE))
    named = dict(zip(CACHE, cache.astype(np.float32), strict=True))
    return {"input_ids": tokens(1, length)["input_ids"]} | named


def photographs(batch: int, height: int, width: int) -> Feed:
    from skimage import data, transform

    originals = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()][:batch]
    pixels = np.stack([transform.resize(each, (height, width)) for each in originals])
    return {"pixels": (pixels.transpose(0, 3, 1, 2) * 4 - 2).astype(np.float32, order="C")}


def sound(batch: int, samples: int) -> Feed:
    return {"sound": np.random.default_rng(0).normal(size=(batch, samples)).astype(np.float32)}


def phonemes(length: int) -> Feed:
    """The scales turn the voice's noise off, which no two engines would draw alike."""
    return {
        "input": np.random.default_rng(0).integers(3, 60, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def download(repository: str, name: str) -> Callable[[Path], Path]:
    def fetch(_: Path) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, name))

    return fetch


def export(
    model: Any,
    forward: Callable[..., Any],
    feed: Feed,
    axes: dict[str, dict[int, str]],
    path: Path,
    dynamo: bool,
) -> Path:
    """With PyTorch's newer exporter, or else with the one that traces."""
    import torch

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return forward(*inputs)

    inputs = tuple(map(torch.from_numpy, feed.values()))
    shapes = (tuple(axes[name] for name in feed),)
    options = {"dynamic_shapes": shapes} if dynamo else {"dynamic_axes": axes, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            Wrapper().eval(), inputs, path, input_names=list(feed), dynamo=dynamo, **options
        )
    return path


def pretrained(kind: str, name: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name, dtype="float32")


def distilbert(path: Path) -> Path:
    model, feed = pretrained("AutoModel", "distilbert/distilbert-base-uncased"), tokens(2, 16)
    axes = {name: {0: "batch", 1: "length"} for name in feed}
    return export(model, lambda ids, mask: model(ids, mask)[0], feed, axes, path, dynamo=True)


def smollm2(path: Path) -> Path:
    from transformers import DynamicCache

    model = pretrained("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct")

    def step(ids: Any, *past: Any) -> Any:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = model(ids, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    axes = {"input_ids": {1: "length"}} | {name: {2: "past"} for name in CACHE}
    return export(model, step, continuation(3, 5), axes, path, dynamo=True)


def resnet50(path: Path) -> Path:
    model = pretrained("AutoModelForImageClassification", "microsoft/resnet-50")
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    return export(model, lambda x: model(x)[0], photographs(1, 224, 224), axes, path, dynamo=False)


def resnet50_int8(path: Path) -> Path:
    """As ONNX Runtime's own tool quantizes it, to pairs of QuantizeLinear and DequantizeLinear."""
    from onnxruntime import quantization

    feeds = iter([photographs(4, 224, 224), None])

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feed | None:
            return next(feeds)

    # Without VNNI, ONNX Runtime's products saturate unless the weights have 7 bits.
    quantization.quantize_static(
        file_of("resnet50"),
        path,
        Calibration(),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return path


def detr(path: Path) -> Path:
    """It ends as detectors do, by suppressing the boxes that overlap a better one."""
    from torchvision.ops import box_convert, nms

    model = pretrained("AutoModelForObjectDetection", "facebook/detr-resnet-50")

    def detect(pixels: Any) -> Any:
        found = model(pixels)
        scores, labels = found.logits[0].softmax(-1)[:, :-1].max(-1)
        boxes, is_likely = box_convert(found.pred_boxes[0], "cxcywh", "xyxy"), scores > 0.05
        boxes, scores, labels = boxes[is_likely], scores[is_likely], labels[is_likely]
        kept = nms(boxes, scores, 0.5)
        return boxes[kept], scores[kept], labels[kept]

    axes = {"pixels": {2: "height", 3: "width"}}
    return export(model, detect, photographs(1, 320, 320), axes, path, dynamo=False)


def wav2vec2(path: Path) -> Path:
    model = pretrained("AutoModelForCTC", "facebook/wav2vec2-base-960h")
    axes = {"sound": {0: "batch", 1: "samples"}}
    return export(model, lambda x: model(x)[0], sound(1, 16000), axes, path, dynamo=False)


@dataclass
class Model:
    make_file: Callable[[Path], Path]
    make_feed: Callable[..., Feed]
    sizes: list[Size]
    # A last bit of a float may change a code, and the next layers then round differently too.
    is_quantized: bool = False


TEXTS: list[Size] = [(1, 16), (1, 128), (8, 64)]
IMAGES: list[Size] = [(1, 224, 224), (1, 320, 256), (4, 160, 160)]
MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MODELS = {
    "minilm": Model(download(MINILM, "onnx/model.onnx"), sentences, TEXTS),
    "minilm_int8": Model(download(MINILM, "onnx/model_quantized.onnx"), sentences, TEXTS, True),
    "distilbert": Model(distilbert, tokens, TEXTS),
    "smollm2": Model(smollm2, continuation, [(64, 0), (1, 64), (1, 500)]),
    "resnet50": Model(resnet50, photographs, IMAGES),
    "resnet50_int8": Model(resnet50_int8, photographs, IMAGES, True),
    "detr": Model(detr, photographs, [(1, 320, 320), (1, 480, 640), (1, 800, 600)]),
    "wav2vec2": Model(wav2vec2, sound, [(1, 16000), (1, 80000), (2, 40000)]),
    "piper": Model(download("rhasspy/piper-voices", VOICE), phonemes, [(20,), (60,), (150,)]),
}


def file_of(name: str) -> Path:
    """An export is kept for the next run."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.onnx"
    return path if path.exists() else MODELS[name].make_file(path)
