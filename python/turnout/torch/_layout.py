"""Finds a decoder's blocks and projections, and measures them in a pass over two tokens."""

import hashlib
import inspect
import struct
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from threading import get_ident
from typing import Any

import torch

from turnout import UsageError
from turnout.activations import Site

EPSILON = 1e-8  # of a normalised tap

# Modules of a block by the end of their path, and the projections that each one's output holds, in order.
# GPT-NeoX's query_key_value is not here: its layout differs from one relative to the next.
_PROJECTIONS: dict[tuple[Site, ...], list[str]] = {
    ("q",): ["q_proj"],
    ("k",): ["k_proj"],
    ("v",): ["v_proj"],
    ("q", "k", "v"): ["qkv_proj", "c_attn", "Wqkv"],
    ("o",): [
        "o_proj",
        "out_proj",
        "attn.c_proj",
        "attention.dense",
        "self_attention.dense",
        "self_attn.dense",
    ],
    ("gate",): ["gate_proj"],
    ("up",): ["up_proj", "c_fc", "fc1", "fc_in", "dense_h_to_4h"],
    ("gate", "up"): ["gate_up_proj"],
    ("down",): ["down_proj", "mlp.c_proj", "fc2", "fc_out", "dense_4h_to_h"],
}
_PROBE = (1, 2)  # rows and tokens
_CACHE_PARAMETERS = ("past_key_values", "past_key_value", "layer_past")
_SAMPLES = 16  # rows, and columns, of each matrix in a checksum


class Stop(BaseException):
    """Unwinds a forward pass from a hook. It is no Exception, so that no fallback on the way swallows it."""


def hidden_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[0] if args else kwargs.get("hidden_states")


def tensor_out(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) else output


def _is_plain_float(weight: Any) -> bool:
    return bool(weight.is_floating_point() and weight.element_size() >= 2)


@dataclass(frozen=True)
class Projection:
    module: Any
    columns: slice  # of the module's output
    inputs: int
    outputs: int  # of the whole module

    @property
    def width(self) -> int:
        return int(self.columns.stop - self.columns.start)


class Layout:
    """`blocks[i - 1]` is layer i. A projection is offered only if every block has it, at one width."""

    def __init__(self, model: Any) -> None:
        self.name = type(model).__name__
        self.blocks = _find_blocks(model)
        self.embedding = model.get_input_embeddings()
        named = [_named_projections(block) for block in self.blocks]
        hidden, shapes = self._probe(model, [module for block in named for module in block.values()])
        found = [_split(block, shapes) for block in named]
        self.widths: dict[Site, int] = {"hidden": hidden}
        self.projections: dict[tuple[int, str], Projection] = {}
        for site, first in found[0].items():
            if all(site in block and block[site].width == first.width for block in found):
                self.widths[site] = first.width
                self.projections |= {(layer, site): block[site] for layer, block in enumerate(found, 1)}
        self._weight_rms: dict[tuple[int, str], float] = {}
        self._parameters = list(inspect.signature(self.blocks[0].forward).parameters)

    def cached_tokens(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
        """From the arguments of the first block, before it runs. None if it takes no cache that we know."""
        given = dict(zip(self._parameters, args, strict=False)) | kwargs
        for name in _CACHE_PARAMETERS:
            if hasattr(given.get(name), "get_seq_length"):
                return int(given[name].get_seq_length())
        names = [name for name in _CACHE_PARAMETERS if name in self._parameters]
        return 0 if names and given.get(names[0]) is None else None

    def checksum(self) -> str:
        """Of a grid of values in each matrix, whatever its name. Stored routers hold it: do not change it.

        It is empty if weights are offloaded or quantised, since what is in memory then depends on the device.
        """
        samples = []
        for weight in (
            weight.data for part in (self.embedding, *self.blocks) for weight in part.parameters()
        ):
            if type(weight) is not torch.Tensor or weight.is_meta or not _is_plain_float(weight):
                return ""
            if weight.dim() == 2:
                rows, columns = (max(size // _SAMPLES, 1) for size in weight.shape)
                values = weight[::rows, ::columns].flatten().tolist()
                samples.append(struct.pack(f"<{len(values)}d", *values))
        return hashlib.sha256(b"".join(sorted(samples))).hexdigest()

    def inverse_rms(self, layer: int, site: str) -> float:
        if (layer, site) not in self._weight_rms:
            projection = self.projections[layer, site]
            weight = getattr(projection.module, "weight", None)
            if type(projection.module).__name__ == "Conv1D":  # GPT-2's is [inputs, outputs]
                weight = projection.module.weight.T
            if (
                not isinstance(weight, torch.Tensor)
                or weight.is_meta
                or not _is_plain_float(weight)
                or weight.shape != (projection.outputs, projection.inputs)
            ):
                raise UsageError(
                    f"{self.name}: the weights of {site} in layer {layer} are quantised or offloaded, "
                    "and cannot be normalised; train without the setting normalised"
                )
            self._weight_rms[layer, site] = float(
                weight.detach()[projection.columns].float().square().mean().sqrt()
            )
        return 1 / (self._weight_rms[layer, site] + EPSILON)

    def _probe(self, model: Any, modules: list[Any]) -> tuple[int, dict[Any, tuple[int, int]]]:
        """The hidden width, and the widths into and out of each module that maps every token, once."""
        seen: dict[Any, list[tuple[Any, Any]]] = defaultdict(list)
        thread = get_ident()

        def note(module: Any, args: tuple[Any, ...], *kwargs_and_output: Any) -> None:
            if get_ident() != thread:
                return
            kwargs, output = kwargs_and_output
            ends = hidden_in(args, kwargs), tensor_out(output)
            seen[module].append((getattr(ends[0], "shape", ()), getattr(ends[1], "shape", ())))
            if module is self.blocks[-1]:
                raise Stop

        with ExitStack() as hooks, torch.no_grad(), suppress(Stop):
            for module in [*modules, *self.blocks]:
                hooks.enter_context(module.register_forward_hook(note, with_kwargs=True))
            ids = torch.zeros(_PROBE, dtype=torch.long, device=model.device)
            model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)

        states = {shape for block in self.blocks for call in seen[block] for shape in call}
        state: Any = next(iter(states), ())
        if any(len(seen[block]) != 1 for block in self.blocks) or len(states) != 1 or state[:-1] != _PROBE:
            raise UsageError(
                f"{self.name}: its blocks do not each run once on a state of [rows, tokens, width], "
                "so they cannot be tapped; choose another model"
            )
        # Some models flatten rows and tokens before the MLP.
        per_token = (_PROBE, (_PROBE[0] * _PROBE[1],))
        return state[-1], {
            module: (calls[0][0][-1], calls[0][1][-1])
            for module, calls in seen.items()
            if len(calls) == 1 and all(shape[:-1] in per_token for shape in calls[0])
        }


def _find_blocks(model: Any) -> list[Any]:
    name = type(model).__name__
    if hasattr(model, "_orig_mod"):
        raise UsageError("a compiled model ignores new hooks; pass the model as it was before torch.compile")
    if not (isinstance(model, torch.nn.Module) and hasattr(model, "generate") and hasattr(model, "config")):
        raise UsageError(f"{name}: is no model that generates; load one with AutoModelForCausalLM")
    if getattr(model.config, "is_encoder_decoder", False):
        raise UsageError(f"{name}: reads its prompt with an encoder; choose a decoder-only model")
    layers = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    for module in model.get_decoder().modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == layers:
            if {getattr(part, "is_causal", None) for part in module.modules()} == {None, False}:
                raise UsageError(f"{name}: its attention is not causal; choose a decoder")
            return list(module)
    raise UsageError(f"{name}: has no list of num_hidden_layers blocks to tap; choose another model")


def _named_projections(block: Any) -> dict[tuple[Site, ...], Any]:
    """Experts lie deeper than this looks, and a name that two modules of a block share says nothing."""
    paths = [(f".{path}", module) for path, module in block.named_modules() if path.count(".") <= 1]
    named = {}
    for sites, names in _PROJECTIONS.items():
        modules = [module for path, module in paths if path.endswith(tuple(f".{name}" for name in names))]
        if len(modules) == 1:
            named[sites] = modules[0]
    return named


def _split(named: dict[tuple[Site, ...], Any], shapes: dict[Any, tuple[int, int]]) -> dict[Site, Projection]:
    found = {}
    queries = shapes.get(named.get(("o",)), (0, 0))[0]  # what attention returns is as wide as they are
    for sites, module in named.items():
        if module not in shapes:
            continue
        inputs, outputs = shapes[module]
        keys = (outputs - queries) // 2
        widths = [queries, keys, keys] if len(sites) == 3 else [outputs // len(sites)] * len(sites)
        if min(widths) <= 0 or sum(widths) != outputs:
            continue
        start = 0
        for site, width in zip(sites, widths, strict=True):
            found[site] = Projection(module, slice(start, start + width), inputs, outputs)
            start += width
    return found
