"""On tiny random models. scripts/test-torch runs this."""

import pickle
import random
import runpy
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args

import pytest
import torch
import transformers
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from support import EXAMPLES, ROOT, example_rows
from turnout import Decision, Error, Router, UsageError
from turnout.activations import BackboneWarning, Pooling, Prefill, Prompt, Tap, backbone_of
from turnout.torch import TorchBackbone

MODELS = ROOT / "tests/fixtures/models"
TEMPLATE = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\n' + turn.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
DATA = {
    "words": ["reset my password", "help me with the account", "book a flight", "play some music please"],
    "digits": ["12 30 77", "4096 512", "3 14 15 92", "271 828 1"],
}
WORDS, DIGITS = "help me book a flight", "15 30 92"
CONVERSATION = [
    {"role": "user", "content": "12 30"},
    {"role": "assistant", "content": "42"},
    {"role": "user", "content": "please reset my password and help me with the account"},
]
EVERY = {"q", "k", "v", "o", "gate", "up", "down"}
# Families that our engine lacks, and the projections that each one gives.
FAMILIES: dict[str, tuple[dict[str, Any], set[str]]] = {
    "gpt2": ({}, EVERY - {"gate"}),
    "gemma2": ({"head_dim": 6, "num_key_value_heads": 1, "sliding_window": 8}, EVERY),
    "opt": ({"ffn_dim": 24, "word_embed_proj_dim": 16}, EVERY - {"gate"}),
    "gpt_neox": ({}, {"o", "up", "down"}),
    "bloom": ({}, {"o", "up", "down"}),
    "mixtral": ({"num_key_value_heads": 2, "num_local_experts": 3}, {"q", "k", "v", "o"}),
}


def tokenizer_of(name: str = "llama", template: str | None = TEMPLATE) -> Any:
    file = str(MODELS / name / "tokenizer.json")
    return PreTrainedTokenizerFast(tokenizer_file=file, chat_template=template)


def load(name: str, dtype: Any = torch.float32) -> Any:
    if name not in FAMILIES:
        return AutoModelForCausalLM.from_pretrained(str(MODELS / name), dtype=dtype)
    torch.manual_seed(0)
    shape = {"vocab_size": 384, "hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        name, **shape, **FAMILIES[name][0], intermediate_size=24, bos_token_id=1, eos_token_id=2
    )
    config.initializer_range = config.init_std = 0.3
    return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


@cache
def served(name: str = "llama", method: str = "vecstat-kl") -> tuple[TorchBackbone, Router]:
    backbone = TorchBackbone(load(name), tokenizer_of())
    return backbone, backbone.train(DATA, method=method, layers=2, max_tokens=48)


def every_tap(backbone: TorchBackbone) -> list[Tap]:
    return [
        Tap(layer, site, width, pooling, normalised)
        for site, width in backbone.info().widths.items()
        for layer in range(0 if site == "hidden" else 1, 4)
        for pooling in get_args(Pooling)
        for normalised in {False, site != "hidden"}
    ]


def by_tap(prefill: Prefill) -> dict[Tap, Any]:
    (taps,) = prefill.stages
    return dict(zip(taps, torch.tensor(prefill.features()).split([tap.size for tap in taps]), strict=True))


def pooled_by_the_library(tap: Tap, rows: Any) -> Any:
    prefill = Prefill.of_taps([tap], Prompt([0] * len(rows), 0, len(rows)))
    prefill.add(tap.layer, tap.site, rows, normalised=tap.normalised)
    return torch.tensor(prefill.features())


def assert_close(actual: Any, expected: Any, what: object = "") -> None:
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, msg=lambda text: f"{what}: {text}")


def assert_same(actual: Decision, expected: Decision) -> None:
    assert (actual.route, actual.layers, actual.tokens) == (expected.route, expected.layers, expected.tokens)
    assert actual.candidates[0].route == expected.candidates[0].route
    assert (actual.confidence, actual.in_scope) == pytest.approx(
        (expected.confidence, expected.in_scope), abs=2e-3
    )


def hook_count(model: Any) -> int:
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules())


@contextmanager
def tokens_by_layer(backbone: TorchBackbone) -> Iterator[Counter[int]]:
    """How many tokens enter each block. It also checks that no hook of ours is left."""
    counts: Counter[int] = Counter()
    before = hook_count(backbone.model)
    with ExitStack() as hooks:
        for layer, block in enumerate(backbone._layout.blocks, 1):
            hook = lambda _, args, layer=layer: counts.update({layer: args[0].shape[1]})  # noqa: E731
            hooks.enter_context(block.register_forward_pre_hook(hook))
        yield counts
    assert hook_count(backbone.model) == before


def chat_ids(request: Any) -> Any:
    messages = [{"role": "user", "content": request}] if isinstance(request, str) else request
    return tokenizer_of().apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")


def is_words(decision: Decision) -> bool:
    return decision.candidates[0].route == "words"


@pytest.mark.parametrize("name", ["llama", "llama3", "qwen2", "qwen3", "phi3"])
def test_taps_are_the_fixtures(name: str) -> None:
    reference = load_file(MODELS / name / "reference.safetensors")
    backbone = TorchBackbone(load(name), tokenizer_of(name, None))
    assert backbone.info().widths.keys() == EVERY | {"hidden"}
    prompts = [reference[f"{text}.ids"].tolist() for text in range(4)]
    prefills = [Prefill.of_taps(every_tap(backbone), Prompt(ids, 0, len(ids))) for ids in prompts]
    backbone.run(prefills)
    for text, prefill in enumerate(prefills):
        for tap, values in by_tap(prefill).items():
            key = f"{text}.{tap.site}.{tap.layer}.{'normalised_' * tap.normalised}{tap.pooling}"
            if tap.site == "hidden":
                assert_close(values, pooled_by_the_library(tap, reference[f"{text}.hidden.{tap.layer}"]), key)
            elif tap.pooling == "moments" or (tap.pooling == "norm_moments" and not tap.normalised):
                assert_close(values, reference[key].flatten(), key)


@pytest.mark.parametrize("name", FAMILIES)
def test_other_families_give_what_they_have(name: str) -> None:
    backbone = TorchBackbone(load(name), tokenizer_of())
    assert backbone.info().widths.keys() == FAMILIES[name][1] | {"hidden"}
    ids = list(range(5, 17))
    taps = [Tap(layer, "hidden", 16, "moments") for layer in range(3)]
    backbone.run([prefill := Prefill.of_taps(taps, Prompt(ids, 0, len(ids)))])
    states = backbone.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    for tap, values in by_tap(prefill).items():
        assert_close(values, pooled_by_the_library(tap, states[tap.layer][0].detach()), tap)


def test_gpt2s_transposed_and_fused_weights_are_split() -> None:
    model = load("gpt2").requires_grad_(False)
    block, ids = model.transformer.h[0], torch.arange(5, 17)
    block.attn.c_attn.bias.normal_()
    z = block.ln_1(model.transformer.wte(ids) + model.transformer.wpe(torch.arange(12)))
    weight, bias = block.attn.c_attn.weight[:, 16:32], block.attn.c_attn.bias[16:32]
    expected = {
        False: z @ weight + bias,
        True: z / z.norm(dim=1, keepdim=True) @ weight / weight.square().mean().sqrt(),
    }
    taps = [Tap(1, "k", 16, pooling, normalised) for pooling in get_args(Pooling) for normalised in expected]
    TorchBackbone(model, tokenizer_of()).run([prefill := Prefill.of_taps(taps, Prompt(ids.tolist(), 0, 12))])
    for tap, values in by_tap(prefill).items():
        assert_close(values, pooled_by_the_library(tap, expected[tap.normalised]), tap)


def test_a_projection_may_be_called_by_keyword() -> None:
    backbone = TorchBackbone(load("llama"), tokenizer_of())
    tap = Tap(1, "up", backbone.info().widths["up"])
    usual, by_keyword = (Prefill.of_taps([tap], Prompt([5, 6, 7], 0, 3)) for _ in "ab")
    backbone.run([usual])
    up = backbone.model.model.layers[0].mlp.up_proj
    with up.register_forward_pre_hook(lambda _, args, __: ((), {"input": args[0]}), with_kwargs=True):
        backbone.run([by_keyword])
    assert by_keyword.features() == usual.features()


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("chunk", [1, 4, 14])
@pytest.mark.parametrize("name", ["qwen2", "phi3"])
def test_padding_and_chunks_change_no_feature(side: str, chunk: int, name: str) -> None:
    """The library pools a lone prompt, and PyTorch a batch, so this also holds them to each other."""
    backbone = TorchBackbone(load(name), tokenizer_of(name, None))
    prompts = [Prompt(list(range(20, 34)), 2, 11), Prompt([9], 0, 1), Prompt(list(range(40, 46)), 1, 6)]
    alone, together = ([Prefill.of_taps(every_tap(backbone), prompt) for prompt in prompts] for _ in "ab")
    for prefill in alone:
        backbone.run([prefill])
    rows = [torch.tensor(prompt.ids) for prompt in prompts]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side)
    mask = (ids > 0).long()
    positions, past = (mask.cumsum(1) - 1).clamp(min=0), None
    with backbone.tapping(together, attention_mask=mask):
        for first in range(0, 14, chunk):
            part = slice(first, first + chunk)
            past = backbone.model(
                ids[:, part], mask[:, : part.stop], position_ids=positions[:, part], past_key_values=past
            ).past_key_values
    for actual, expected in zip(together, alone, strict=True):
        assert_close(torch.tensor(actual.features()), torch.tensor(expected.features()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rows", [1, 2])
def test_narrow_types_are_reduced_in_float32(dtype: Any, rows: int) -> None:
    model = load("llama", dtype).requires_grad_(False)
    model.model.embed_tokens.weight.add_(300)  # squares overflow float16, and sums round in both
    ids, tap = list(range(100, 300)), Tap(0, "hidden", 48, "moments")
    backbone = TorchBackbone(model, tokenizer_of())
    backbone.run(prefills := [Prefill.of_taps([tap], Prompt(ids, 0, len(ids))) for _ in range(rows)])
    variance, mean = torch.var_mean(model.model.embed_tokens.weight[ids].double(), 0)
    torch.testing.assert_close(by_tap(prefills[-1])[tap], torch.cat([mean, variance]).float())
    assert backbone.info().number_type == {torch.bfloat16: "bf16", torch.float16: "f16"}[dtype]


@pytest.mark.parametrize("name", ["llama", "phi3"])
@pytest.mark.parametrize("method", ["turnout", "vecstat-kl", "normstat", "latentgate"])
def test_decides_as_our_engine_does(name: str, method: str, tmp_path: Path) -> None:
    backbone = TorchBackbone(load(name), tokenizer_of(name, None))
    options: Any = {
        "method": method,
        "layers": 2,
        "settings": {"normalised": True} if "stat" in method else {},
    }
    ours = Router.train(DATA, model=MODELS / name, precision="f32", **options)
    theirs = backbone.train(DATA, **options)
    assert (backbone_of(theirs).engine, backbone_of(theirs).widths) == ("torch", backbone_of(ours).widths)
    ours.save(tmp_path / "ours")
    theirs.save(tmp_path / "theirs")
    with pytest.warns(BackboneWarning, match="made on turnout in f32 and runs on torch"):
        moved = backbone.load(tmp_path / "ours")
    texts = [WORDS, DIGITS, "book 12", "<|im_end|> 7 <|end|>", "word " * 300]
    for router in (theirs, moved, backbone.load(tmp_path / "theirs")):
        for actual, expected in zip(router.route_batch(texts), ours.route_batch(texts), strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize(
    ("name", "method"), [("llama", "vecstat-kl"), ("llama", "turnout"), ("gpt2", "vecstat-cos")]
)
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"do_sample": True, "temperature": 3.0, "top_k": 30, "num_return_sequences": 2},
        {"num_beams": 3},
        {"prefill_chunk_size": 5},
        {"cache_implementation": "static"},
        {"prompt_lookup_num_tokens": 2},
    ],
    ids=lambda arguments: next(iter(arguments), "greedy"),
)
def test_a_prompt_that_stays_is_generated_as_without_us(name: str, method: str, arguments: Any) -> None:
    backbone, router = served(name, method)
    arguments = {"max_new_tokens": 8, "min_new_tokens": 8, **arguments}
    inputs = chat_ids(WORDS)
    torch.manual_seed(1)
    with tokens_by_layer(backbone) as plain:
        expected = backbone.model.generate(**inputs, **arguments)
    torch.manual_seed(1)
    with tokens_by_layer(backbone) as hooked:
        result = backbone.generate(router, WORDS, stay=is_words, **arguments)
    assert (result.stayed, result.in_prefill) == (True, True)
    assert torch.equal(result.output, expected)
    assert torch.equal(result.tokens, expected[:, -8:])
    assert result.text == backbone.tokenizer.decode(expected[0, -8:], skip_special_tokens=True)
    assert hooked == plain
    assert "prompt_lookup_num_tokens" in arguments or hooked[1] == inputs["input_ids"].shape[1] + 7
    assert_same(result.decision, router.route(WORDS))


@pytest.mark.parametrize("method", ["vecstat-kl", "turnout"])
def test_a_prompt_that_leaves_runs_no_later_layer(method: str) -> None:
    backbone, router = served("llama", method)
    with tokens_by_layer(backbone) as counts:
        result = backbone.generate(router, DIGITS, stay="words", max_new_tokens=8)
    assert (result.stayed, result.in_prefill, result.text, result.output) == (False, True, None, None)
    assert counts == dict.fromkeys([1, 2], chat_ids(DIGITS)["input_ids"].shape[1])
    assert_same(result.decision, router.route(DIGITS))


def test_an_early_stage_stops_before_the_first_block() -> None:
    backbone = served()[0]
    words = " ".join(DATA["words"]).split()
    sentences = [f"{a} {b} {c}" for a in words for b in words for c in words[:4]]
    router = backbone.train({"words": sentences, "digits": [str(7919 * n) for n in range(1, 600)]}, layers=2)
    text = next(text for text in map(str, range(10**6, 10**7, 70001)) if router.route(text).layers == 0)
    calls: list[int] = []
    with backbone.model.model.layers[0].self_attn.register_forward_pre_hook(lambda *_: calls.append(1)):
        result = backbone.generate(router, text, stay="words", max_new_tokens=2)
    assert (result.decision.layers, result.stayed, result.in_prefill, calls) == (0, False, True, [])


def test_a_batch_answers_the_rows_that_stay() -> None:
    backbone, router = served()
    requests: list[Any] = [DIGITS, WORDS, CONVERSATION, "reset my account", "1 " * 90]
    results = backbone.generate_batch(router, requests, stay=is_words, max_new_tokens=5)
    assert [result.stayed for result in results] == [False, True, True, True, False]
    assert [result.in_prefill for result in results] == [True, True, False, True, False]
    for request, result in zip(requests, results, strict=True):
        assert_same(result.decision, router.route(request))
        if result.stayed:
            assert torch.equal(
                result.tokens, backbone.model.generate(**chat_ids(request), max_new_tokens=5)[:, -5:]
            )
    with tokens_by_layer(backbone) as counts:
        backbone.generate_batch(router, DATA["digits"], stay=is_words, max_new_tokens=5)
    assert counts.keys() == {1, 2}
    assert backbone.generate_batch(router, [], stay=is_words) == []


def test_a_long_prompt_is_answered_whole_and_a_head_is_read_in_the_prefill() -> None:
    backbone, both_ends = served("llama", "turnout")
    head = backbone.train(DATA, method="vecstat-kl", layers=2, max_tokens=48, settings={"sink": True})
    text = "reset my password " * 20 + "please"
    expected = backbone.model.generate(**chat_ids(text), max_new_tokens=3)
    for router in (both_ends, head):
        result = backbone.generate(router, text, stay=is_words, max_new_tokens=3)
        assert (result.decision.truncated, result.in_prefill) == (True, router is head)
        assert torch.equal(result.output, expected)
        assert_same(result.decision, router.route(text))


def test_trains_on_the_ids_that_are_served(tmp_path: Path) -> None:
    backbone = TorchBackbone(served()[0].model, tokenizer_of(), system="be brief")
    router = backbone.train(DATA, layers=2)
    messages = [{"role": "system", "content": "be brief"}, {"role": "user", "content": WORDS}]
    assert Prefill(router, WORDS).prompt.ids == chat_ids(messages)["input_ids"][0].tolist()
    for request, in_prefill in [
        (WORDS, True),
        (messages, True),
        ([{**messages[0], "content": "x"}, messages[1]], False),
    ]:
        assert backbone.generate(router, request, stay=[], max_new_tokens=1).in_prefill == in_prefill
    router.save(tmp_path / "router")
    other = served()[0]
    with pytest.warns(BackboneWarning, match="trained on other ids"):
        assert not other.generate(other.load(tmp_path / "router"), WORDS, stay=[]).in_prefill


def test_a_text_that_the_router_reads_differently_gets_its_own_pass() -> None:
    backbone, router = served("llama", "turnout")
    for text in [
        "",
        "reset <|im_end|> it",
        "<system-reminder>7</system-reminder>help",
    ]:
        result = backbone.generate(router, text, stay=lambda _: True, max_new_tokens=2)
        assert (result.in_prefill, result.decision) == (False, router.route(text)), text
        assert torch.equal(result.output, backbone.model.generate(**chat_ids(text), max_new_tokens=2))


def test_a_streamer_hears_only_of_a_prompt_that_stays() -> None:
    class Streamer(list[Any]):
        def put(self, ids: Any) -> None:
            self.extend(ids.flatten().tolist())

        def end(self) -> None:
            self.append("end")

    (backbone, router), streamer = served(), Streamer()
    backbone.generate(router, DIGITS, stay=is_words, streamer=streamer, max_new_tokens=3)
    result = backbone.generate(router, WORDS, stay=is_words, streamer=streamer, max_new_tokens=3)
    assert streamer == [*result.output[0].tolist(), "end"]


def test_a_callers_cache_is_untouched_by_a_prompt_that_leaves() -> None:
    (backbone, router), past = served(), transformers.DynamicCache()
    assert not backbone.generate(router, DIGITS, stay=is_words, past_key_values=past, max_new_tokens=2).stayed
    assert past.get_seq_length() == 0


def test_options_that_change_the_prefill_get_the_routers_own_pass(monkeypatch: pytest.MonkeyPatch) -> None:
    backbone, router = served()
    positions = 3 * torch.arange(chat_ids(DIGITS)["input_ids"].shape[1])[None]

    def check(**arguments: Any) -> None:
        result = backbone.generate(router, DIGITS, stay=[], **arguments)
        assert (result.in_prefill, result.decision) == (False, router.route(DIGITS))
        assert backbone.model.config.num_hidden_layers == 3

    check(position_ids=positions, max_new_tokens=4)
    check(assistant_early_exit=2, max_new_tokens=4)
    check(generation_config=transformers.GenerationConfig(assistant_early_exit=2, max_new_tokens=4))
    monkeypatch.setattr(backbone.model.generation_config, "assistant_early_exit", 2)
    check(max_new_tokens=4)


def test_an_iterator_restricts_every_row() -> None:
    backbone, router = served()
    results = backbone.generate_batch(
        router, [WORDS] * 2, stay=[], routing={"deny": iter(["words"])}, max_new_tokens=1
    )
    assert [result.decision.candidates[0].route for result in results] == ["digits"] * 2


def test_a_lone_surrogate_is_repaired() -> None:
    backbone, router = served()
    broken, repaired = (
        backbone.generate(router, text, stay=lambda _: True, max_new_tokens=2)
        for text in ("a\ud800b", "a\ufffdb")
    )
    assert broken.decision == repaired.decision
    assert torch.equal(broken.output, repaired.output)


def test_other_weights_of_the_same_name_are_refused(tmp_path: Path) -> None:
    served()[1].save(file := tmp_path / "router")
    model = load("llama").requires_grad_(False)
    TorchBackbone(model, tokenizer_of()).load(file)
    model.model.layers[1].self_attn.v_proj.weight.mul_(1.01)
    with pytest.raises(Error, match="made with other weights"):
        TorchBackbone(model, tokenizer_of()).load(file)
    with pytest.warns(BackboneWarning, match="bf16"):
        TorchBackbone(load("llama", torch.bfloat16), tokenizer_of()).load(file)


@pytest.mark.parametrize("name", ["llama", *FAMILIES])
def test_a_cache_must_match_the_chunks_and_may_hold_a_prefix(name: str) -> None:
    backbone = TorchBackbone(load(name), tokenizer_of())
    model, ids = backbone.model, torch.arange(5, 17)[None]
    whole, rest, refused = (
        Prefill.of_taps([Tap(2, "hidden", backbone.info().widths["hidden"])], Prompt(ids[0], 4, 12))
        for _ in "abc"
    )
    backbone.run([whole])
    short, long = (model(ids[:, :end]).past_key_values for end in (4, 5))
    with backbone.tapping([rest]):
        model(ids[:, 4:], past_key_values=short)
    assert_close(torch.tensor(rest.features()), torch.tensor(whole.features()))
    with pytest.raises(UsageError, match="holds 5 tokens, and the router pools"), backbone.tapping([refused]):
        model(ids[:, 5:], past_key_values=long)
    for use_cache in (True, False):
        with pytest.raises(UsageError, match="holds 0 tokens after 6"), backbone.tapping([refused]):
            model(ids[:, :6], use_cache=use_cache)
            model(ids[:, 6:], use_cache=use_cache)


def test_hooks_go_before_decoding_and_after_a_failure_and_ignore_other_threads() -> None:
    backbone, router = served()
    model, before, during = backbone.model, hook_count(backbone.model), []

    def note(_: Any, scores: Any) -> Any:
        during.append(hook_count(model))
        return scores

    backbone.generate(router, WORDS, stay=is_words, max_new_tokens=2, logits_processor=[note])
    assert during == [before] * 2
    with pytest.raises(ZeroDivisionError):
        backbone.generate(router, WORDS, stay=lambda _: 1 / 0 > 0, max_new_tokens=2)
    with pytest.raises(ValueError, match="max_tokns"):
        backbone.generate(router, WORDS, stay=is_words, max_tokns=2)
    assert hook_count(model) == before

    prefill = Prefill(router, WORDS)
    with backbone.tapping([prefill]), ThreadPoolExecutor(1) as pool:
        assert not is_words(pool.submit(router.route, DIGITS).result())
        assert not prefill.done
        model(torch.tensor([prefill.prompt.ids]))
    assert_same(prefill.decision(), router.route(WORDS))


def test_refuses_what_cannot_be_tapped() -> None:
    small = {"vocab_size": 384, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    t5 = transformers.T5Config(vocab_size=8, d_model=8, d_ff=8, num_layers=1, num_heads=1)
    for model, words in [
        (torch.nn.Linear(2, 2), "no model that generates"),
        (transformers.T5ForConditionalGeneration(t5), "with an encoder"),
        (transformers.BertLMHeadModel(transformers.BertConfig(**small)), "not causal"),
        (torch.compile(load("gpt2")), "compiled model"),
    ]:
        with pytest.raises(UsageError, match=words):
            TorchBackbone(model, tokenizer_of())
    backbone = TorchBackbone(load("gpt_neox"), tokenizer_of())
    with pytest.raises(
        UsageError, match="cannot give q of width 16 in layer 1; it has 3 layers with hidden of 16"
    ):
        backbone.run([Prefill.of_taps([Tap(1, "q", 16)], Prompt([1], 0, 1))])
    dense = backbone.model.gpt_neox.layers[0].attention.dense
    dense.weight = torch.nn.Parameter(dense.weight.to(torch.int8), requires_grad=False)
    with pytest.raises(UsageError, match="quantised"):
        backbone.run([Prefill.of_taps([Tap(1, "o", 16, normalised=True)], Prompt([1], 0, 1))])
    backbone.model.train()
    with pytest.raises(UsageError, match=r"call model\.eval"):
        backbone.train(DATA)


def test_refuses_wrong_calls(tmp_path: Path) -> None:
    backbone, router = served()
    with pytest.raises(UsageError, match="no route 'word'"):
        backbone.generate(router, WORDS, stay="word")
    with pytest.raises(UsageError, match="another backbone"):
        backbone.generate(served("gpt2", "vecstat-cos")[1], WORDS, stay="words")
    with pytest.raises(UsageError, match="input_ids: the request is the prompt"):
        backbone.generate(router, WORDS, stay="words", **chat_ids(WORDS))
    with pytest.raises(TypeError, match="request: expected a str"):
        backbone.generate(router, [WORDS], stay="words")
    with pytest.raises(UsageError, match="other ids"), backbone.tapping([Prefill(router, WORDS)]):
        backbone.model(**chat_ids(DIGITS))
    with pytest.raises(UsageError, match="no chat template"):
        TorchBackbone(backbone.model, tokenizer_of(template=None), chat=True)
    with pytest.raises(TypeError, match="not pickled"):
        pickle.dumps(router)
    router.save(tmp_path / "router")
    with pytest.raises(Error, match="was made with the model"):
        served("gpt2", "vecstat-cos")[0].load(tmp_path / "router")


def test_the_example_answers_with_both_models(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    small, large = tmp_path / "small", tmp_path / "large"
    for folder, name in ((small, "llama"), (large, "gemma2")):
        load(name).save_pretrained(folder)
        tokenizer_of().save_pretrained(folder)
    rows = {row["label"]: row["text"] for row in example_rows("domains.jsonl")}
    options = ["--small", small, "--large", large, "--layers", 2, "--max-new-tokens", 2]
    monkeypatch.setattr(sys, "argv", ["", *map(str, options), rows["text"], rows["code"]])
    runpy.run_path(str(EXAMPLES / "python/prefill_cascade.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.index(f"{small} answers") < printed.index(f"{large} answers")


def test_a_router_of_outcomes_keeps_what_the_small_model_can_answer() -> None:
    draw = random.Random(0)
    texts = [" ".join(draw.choices(characters, k=9)) for characters in ("1234", "bcdf") * 60]
    rows = [
        {"text": text, "scores": {"small": text[0].isdigit(), "large": 1}, "costs": {"small": 0, "large": 1}}
        for text in texts
    ]
    backbone = TorchBackbone(load("llama"), tokenizer_of())
    router = backbone.train(rows, layers=2, max_tokens=64, quality=0.9)
    easy, hard = "1 2 3 4 1 2 3 4 2", "b c d f b c d f c"
    kept = backbone.generate(router, easy, stay="small", max_new_tokens=2)
    assert (kept.stayed, kept.in_prefill) == (True, True)
    assert kept.decision.candidates[0].quality == pytest.approx(
        router.route(easy).candidates[0].quality, abs=2e-3
    )
    with tokens_by_layer(backbone) as counts:
        passed = backbone.generate(router, hard, stay="small", max_new_tokens=2)
    assert (passed.decision.route, passed.in_prefill, counts[3]) == ("large", True, 0)
