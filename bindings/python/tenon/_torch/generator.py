"""A language model of Transformers as one step, which keeps its cache in buffers."""

import inspect
from typing import Any

import torch
from torch import Tensor
from torch.export import Dim
from transformers import Cache, DynamicCache, cache_utils

from tenon._runtime import Error
from tenon._torch.export import Model, capture, to_model

CACHE_TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
DEFAULT_CAPACITY = 2048
# Of the logits' spread. It leaves room for a cache in bf16.
MOST_ERROR = 0.1


class _Layer(cache_utils.StaticLayer):  # type: ignore[misc]
    """Each token keeps its place, also under a sliding window, whose mask hides the old ones."""

    def __init__(self, keys: Tensor, values: Tensor, length: Tensor, is_sliding: bool) -> None:
        super().__init__(max_cache_len=keys.shape[2])
        self.keys, self.values, self.cumulative_length = keys, values, length
        self.is_sliding, self.is_initialized = is_sliding, True

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        places = torch.arange(keys.shape[2]) + self.cumulative_length
        self.keys.index_copy_(2, places, keys.to(self.keys.dtype))
        self.values.index_copy_(2, places, values.to(self.values.dtype))
        return self.keys.to(keys.dtype), self.values.to(values.dtype)


class _Step(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, capacity: int, cache_type: torch.dtype | None) -> None:
        super().__init__()
        self.model, self.capacity = model, capacity
        self.length = torch.nn.Buffer(torch.tensor(0))
        self.are_sliding = []
        for number, layer in enumerate(self._probe()):
            self.are_sliding.append(layer.is_sliding)
            for kind in ("keys", "values"):
                entry = getattr(layer, kind)
                shape = (1, entry.shape[1], capacity, entry.shape[3])
                zeros = torch.zeros(shape, dtype=cache_type or entry.dtype)
                self.register_buffer(f"{kind}{number}", zeros)

    def _probe(self) -> list[Any]:
        """The layers of the model's own cache after one token, which show what it stores."""
        cache = DynamicCache(config=self.model.config)
        self._logits(torch.zeros(1, 1, dtype=torch.int64), cache)
        for layer in cache.layers:
            is_plain = type(layer) in (
                cache_utils.DynamicLayer,
                cache_utils.DynamicSlidingWindowLayer,
            )
            if not is_plain or layer.keys is None:
                raise Error(
                    "export_generator needs a model whose every layer keeps keys and values, "
                    f"but {type(self.model).__name__} has a {type(layer).__name__} that does not"
                )
        return list(cache.layers)

    def check(self) -> None:
        """A model may take the cache's capacity for its length, and go wrong without an error."""
        token_ids = torch.arange(min(3, self.capacity))[None]
        expected = self._logits(token_ids, DynamicCache(config=self.model.config))
        error = (self(token_ids) - expected).abs().mean()
        self.length.zero_()
        for name, buffer in self.named_buffers(recurse=False):
            if name != "length":
                buffer[:, :, : token_ids.shape[1]] = 0
        if error > MOST_ERROR * expected.std():
            raise Error(
                f"{type(self.model).__name__} gives other logits with a cache of fixed capacity, "
                "or is in training mode"
            )

    def _logits(self, token_ids: Tensor, cache: Cache, **inputs: Tensor) -> Tensor:
        takes = inspect.signature(self.model.forward).parameters
        options = {"cache" if "cache" in takes else "past_key_values": cache, "use_cache": True}
        optional = inputs | {"logits_to_keep": 1}
        options |= {name: value for name, value in optional.items() if name in takes}
        logits: Tensor = self.model(token_ids, **options).logits
        return logits[:, -1].float()

    def forward(self, token_ids: Tensor) -> Tensor:
        length = self.length + token_ids.shape[1]
        torch._assert_async(
            length <= self.capacity, f"the tokens exceed the cache's capacity of {self.capacity}"
        )
        layers = [
            _Layer(
                getattr(self, f"keys{at}"), getattr(self, f"values{at}"), self.length, is_sliding
            )
            for at, is_sliding in enumerate(self.are_sliding)
        ]
        # Left to itself, a model might make these from the length as a Python number.
        positions = torch.arange(token_ids.shape[1]) + self.length
        is_filled = torch.arange(self.capacity) < length
        inputs = {"position_ids": positions[None], "attention_mask": is_filled[None].long()}
        logits = self._logits(token_ids, Cache(layers=layers), **inputs)
        self.length.copy_(length)
        return logits


def generator_model(model: Any, capacity: int | None, cache_type: str | None) -> Model:
    config = getattr(model, "config", None)
    if not config or config.is_encoder_decoder or not model.can_generate():
        raise Error(
            "export_generator needs a causal language model of Transformers, "
            f"given {type(model).__name__}"
        )
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None)
    if capacity is None:
        capacity = min(DEFAULT_CAPACITY, positions or DEFAULT_CAPACITY)
    if not isinstance(capacity, int) or capacity < 1:
        raise Error(f"the capacity is a positive number of tokens, not {capacity!r}")
    # Rotary embeddings are computed for any position, and learnt ones end with their table.
    if positions and capacity > positions and not getattr(config, "rope_parameters", None):
        raise Error(f"the model has {positions} positions, fewer than the capacity of {capacity}")
    if cache_type is not None and cache_type not in CACHE_TYPES:
        raise Error(f"cache_type is one of {', '.join(CACHE_TYPES)}, not {cache_type!r}")

    token_ids = torch.zeros(1, 2, dtype=torch.int64)
    tokens = Dim("tokens", min=1, max=max(capacity, positions, 2) if positions else None)
    try:
        with torch.no_grad():
            step = _Step(model, capacity, CACHE_TYPES.get(cache_type or ""))
            step.check()
            exported = capture(step, (token_ids,), {}, [{1: tokens}])
    except Error:
        raise
    except Exception as error:  # The model's own code, or PyTorch's tracer, may raise anything.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise Error(
            f"{type(model).__name__} cannot be traced with a cache of fixed capacity: {cause}"
        ) from error
    return to_model(exported)
