"""Language models of Transformers, through `generate` and `export_generator`, against eager."""

import copy
import subprocess
import threading

import numpy as np
import pytest
import torch
import transformers as hf

import tenon
from elements import ROOT
from torch_helpers import compiled, forget_graphs  # noqa: F401

SIZES = {
    "vocab_size": 101, "hidden_size": 40, "intermediate_size": 48, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3,
}  # fmt: skip
CONFIGS = {
    "llama": lambda: hf.LlamaConfig(**SIZES),
    "qwen3": lambda: hf.Qwen3Config(**SIZES, head_dim=16),
    # Only this implementation applies the soft cap.
    "gemma2": lambda: hf.Gemma2Config(
        **SIZES, head_dim=8, sliding_window=6, attn_logit_softcapping=2.0,
        query_pre_attn_scalar=8, attn_implementation="eager",
    ),
    "gpt2": lambda: hf.GPT2Config(
        vocab_size=101, n_embd=40, n_layer=2, n_head=4, n_positions=128, initializer_range=0.3
    ),
}  # fmt: skip
TOKENS = np.random.default_rng(0).integers(3, 101, (1, 40))


def build(name, **changes):
    torch.manual_seed(0)
    config = CONFIGS[name]()
    config.update(changes)
    return hf.AutoModelForCausalLM.from_config(config).eval()


@torch.no_grad()
def eager_logits(model, tokens=TOKENS):
    return model(torch.tensor(tokens)).logits[0].float().numpy()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The file of a generator for 32 tokens, and the logits after each of `TOKENS`."""
    model, path = build("llama"), tmp_path_factory.mktemp("llama") / "lm.tenon"
    tenon.export_generator(model, capacity=32).save(path)
    return path, eager_logits(model)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_generator_takes_tokens_in_any_pieces(describe, name):
    model = build(name)
    expected, program = eager_logits(model), tenon.export_generator(model)
    assert "attend" in str(describe(program))
    session = program.session()
    for ends in [40], [1, 2, 15, 16, 17, 19, 40]:
        for begin, end in zip([0, *ends], ends, strict=False):
            logits = session(TOKENS[:, begin:end])
            np.testing.assert_allclose(logits, expected[None, end - 1], atol=1e-4)
        session.reset()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"cache_type": "f16"}, 0.003),
        ({"cache_type": "bf16"}, 0.03),
        ({"weight_type": "int8"}, 0.1),
    ],
)
def test_narrow_types_stay_close(options, error):
    model = build("llama")
    expected, session = eager_logits(model), tenon.export_generator(model, **options).session()
    logits = [session(TOKENS[:, :30]), *(session(TOKENS[:, [at]]) for at in range(30, 40))]
    assert 1e-5 < abs(np.concatenate(logits) - expected[29:]).mean() < error * expected.std()


def test_a_refused_call_leaves_the_state_as_it_was(llama):
    path, expected = llama
    session = tenon.load(path).session()
    refusals = [
        (TOKENS[:, :13], "capacity of 32"),
        (TOKENS, "capacity of 32"),
        (np.array([[4, 101]]), "index 101 is out of bounds"),
        (TOKENS[:, :0], "tokens.* 1.*tokens is 0"),
    ]
    session(TOKENS[:, :20])
    for tokens, message in refusals:
        with pytest.raises(tenon.Error, match=message):
            session(tokens)
    np.testing.assert_allclose(session(TOKENS[:, 20:32])[0], expected[31], atol=1e-4)
    with pytest.raises(tenon.Error, match="capacity of 32"):
        session(TOKENS[:, :1])


def test_sessions_share_no_state(llama):
    path, expected = llama
    program = tenon.load(path)
    program(TOKENS[:, ::-2].copy())
    results = {}

    def converse(first):
        session = program.session()
        session(TOKENS[:, :first])
        results[first] = [session(TOKENS[:, [at]])[0] for at in range(first, 32)]

    threads = [threading.Thread(target=converse, args=[first]) for first in (1, 5, 12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for first in 1, 5, 12:
        np.testing.assert_allclose(results[first], expected[first:32], atol=1e-4)


def test_a_cache_takes_no_room_in_the_file_and_is_never_copied(describe, tmp_path):
    program = tenon.export_generator(build("llama"), capacity=1 << 17)
    program.save(tmp_path / "lm.tenon")
    layer_bytes = 2 * (1 << 17) * 10 * 4
    assert (tmp_path / "lm.tenon").stat().st_size < layer_bytes / 10
    assert describe(program.specialize(TOKENS[:, :1]))["arena_bytes"] < layer_bytes / 4


def test_the_c_example_gives_greedy_tokens(llama):
    options = {"max_new_tokens": 9, "min_new_tokens": 9, "do_sample": False, "eos_token_id": None}
    expected = build("llama").generate(torch.tensor(TOKENS[:, :5]), **options)[0, 5:]
    command = [ROOT / "build/bin/generate", llama[0], "9", *map(str, TOKENS[0, :5])]
    assert list(map(int, subprocess.check_output(command).split())) == expected.tolist()


def test_what_is_no_generator_is_refused():
    llama = build("llama")
    with pytest.raises(tenon.Error, match="causal language model of Transformers, given Linear"):
        tenon.export_generator(torch.nn.Linear(2, 2))
    with pytest.raises(tenon.Error, match="positive number of tokens, not 0"):
        tenon.export_generator(llama, capacity=0)
    with pytest.raises(tenon.Error, match="cache_type is one of"):
        tenon.export_generator(llama, cache_type="int8")
    with pytest.raises(tenon.Error, match="128 positions, fewer than the capacity of 129"):
        tenon.export_generator(build("gpt2"), capacity=129)
    # Its local window ends where the keys do.
    local = hf.GPTNeoConfig(
        vocab_size=9, hidden_size=8, num_layers=1, num_heads=2, window_size=4,
        attention_types=[[["local"], 1]], initializer_range=0.5,
    )  # fmt: skip
    with pytest.raises(tenon.Error, match="other logits with a cache of fixed capacity"):
        tenon.export_generator(hf.GPTNeoForCausalLM(local).eval())
    recurrent = hf.MambaConfig(vocab_size=9, hidden_size=8, num_hidden_layers=1)
    with pytest.raises(tenon.Error, match="every layer keeps keys and values"):
        tenon.export_generator(hf.MambaForCausalLM(recurrent).eval())


@torch.no_grad()
def test_a_weight_that_is_not_finite_is_refused_by_name():
    model = build("llama")
    model.model.layers[1].mlp.up_proj.weight[3, 4] = np.nan
    with pytest.raises(tenon.Error, match=r"layers\.1\.mlp\.up_proj\.weight"):
        tenon.export_generator(model, weight_type="int4")
    with pytest.raises(tenon.Error, match=r"layers\.1\.mlp\.up_proj\.weight"):
        compiled(model, weight_type="int8")(torch.tensor(TOKENS), use_cache=False)


@pytest.mark.parametrize("cache", [None, "static"])
@pytest.mark.parametrize("name", CONFIGS)
def test_generate_compiles_at_most_three_times(name, cache):
    # Past its window, a sliding layer takes other branches of Python, each of which is a graph.
    model = build(name, **{"sliding_window": 99} if name == "gemma2" else {})
    options = {"max_new_tokens": 8, "min_new_tokens": 8, "cache_implementation": cache}
    prompts = [torch.tensor(TOKENS[:, :length]) for length in (5, 9, 3, 20)]
    # A model keeps its largest static cache for later requests.
    eager = copy.deepcopy(model)
    expected = [eager.generate(prompt, do_sample=False, **options) for prompt in prompts]
    model.forward, before = compiled(model.forward), tenon.compile_count()
    for prompt, theirs in zip(prompts, expected, strict=True):
        assert torch.equal(model.generate(prompt, do_sample=False, **options), theirs)
    assert tenon.compile_count() - before <= 3


@pytest.mark.parametrize("cache", [None, "static"])
def test_generate_goes_past_a_sliding_window(cache):
    model, prompt = build("gemma2"), torch.tensor(TOKENS[:, :4])
    options = {"max_new_tokens": 8, "min_new_tokens": 8, "cache_implementation": cache}
    expected = model.generate(prompt, do_sample=False, **options)
    model.forward = compiled(model.forward)
    assert torch.equal(model.generate(prompt, do_sample=False, **options), expected)
