"""`model.generate`, with a router listening to its prefill."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from transformers import StoppingCriteriaList

from turnout import Decision, Error, RouteOptions, Router, UsageError
from turnout._core import can_route_in_prefill
from turnout.activations import BackboneWarning, Prefill, _native
from turnout.torch._layout import Layout
from turnout.torch._reader import Messages, Reader
from turnout.torch._tapping import Tapping

Stay: TypeAlias = str | Iterable[str] | Callable[[Decision], bool]

_PROMPT_ARGUMENTS = ("inputs", "input_ids", "inputs_embeds", "attention_mask")
_PLAIN_TEXT = "a"


@dataclass(frozen=True)
class Generation:
    """What became of a request. The last three are None unless it stayed."""

    decision: Decision
    stayed: bool
    in_prefill: bool  # False if the router took a pass of its own, before any prefill
    text: str | None = None  # the answer, or the first of several
    tokens: Any = None  # [sequences, new tokens]
    output: Any = None  # what model.generate returned, for the whole batch


def stay_rule(router: Router, stay: Stay) -> Callable[[Decision], bool]:
    if callable(stay):
        return stay
    names = [stay] if isinstance(stay, str) else list(stay)
    for name in names:
        if name not in router.info.routes:
            raise UsageError(f"stay: the router has no route {name!r}; check its spelling")
    return lambda decision: decision.route in names


def _starts_as(ids: list[int], prefill: Prefill) -> bool:
    """In a decoder no token depends on those after it."""
    wanted, end = prefill.prompt.ids, prefill.prompt.pool_end
    return not prefill.done and ids[:end] == wanted[:end]


class _HeldStreamer:
    """generate() streams the prompt before its prefill. Held back, a prompt that leaves streams nothing."""

    def __init__(self, streamer: Any) -> None:
        self._streamer = streamer
        self._held: list[Any] | None = []

    def release(self) -> None:
        held, self._held = self._held, None
        for ids in held or []:
            self._streamer.put(ids)

    def put(self, ids: Any) -> None:
        if self._held is None:
            self._streamer.put(ids)
        else:
            self._held.append(ids)

    def end(self) -> None:
        self._streamer.end()


@dataclass
class _Row:
    ids: list[int]
    prefill: Prefill | None
    decision: Decision | None = None
    stays: bool = True  # until it is known to leave


@dataclass
class Generator:
    model: Any
    tokenizer: Any
    layout: Layout
    reader: Reader
    router: Router
    stays: Callable[[Decision], bool]
    routing: RouteOptions
    arguments: dict[str, Any]

    def run(self, requests: Sequence[str | Messages]) -> list[Generation]:
        for name in _PROMPT_ARGUMENTS:
            if name in self.arguments:
                raise UsageError(f"{name}: the request is the prompt; for ids of your own, use tapping()")
        rows = [self._read(request) for request in requests]
        apart = [place for place, row in enumerate(rows) if not row.prefill]
        if apart:
            decisions = self.router.route_batch([requests[place] for place in apart], **self.routing)
            for place, decision in zip(apart, decisions, strict=True):
                self._settle(rows[place], decision)
        batch = [row for row in rows if row.stays]
        output = self._generate(batch) if batch else None

        answers = {}
        if output is not None:
            new = getattr(output, "sequences", output)[:, max(len(row.ids) for row in batch) :]
            answers = dict(zip(map(id, batch), new.chunk(len(batch)), strict=True))
        generations = []
        for row in rows:
            if row.decision is None:
                raise Error(f"{self.layout.name}: generated without running its hooks; do not compile it")
            answer: tuple[Any, ...] = ()
            if row.stays:
                tokens = answers[id(row)]
                answer = self.tokenizer.decode(tokens[0], skip_special_tokens=True), tokens, output
            generations.append(Generation(row.decision, row.stays, row.prefill is not None, *answer))
        return generations

    def _read(self, request: str | Messages) -> _Row:
        is_messages = isinstance(request, Sequence) and all(isinstance(item, Mapping) for item in request)
        if not isinstance(request, str) and not (is_messages and request):
            raise TypeError("request: expected a str, or a list of one or more dicts with role and content")
        ids = self.reader.served(request)
        if not ids:
            raise UsageError("request: gives the model no tokens to read; write some text")
        return _Row(ids, self._prefill(request, ids))

    def _prefill(self, request: str | Messages, ids: list[int]) -> Prefill | None:
        """One only if the model's prefill is sure to hold the activations that `Router.route` would read."""
        has_one_view = can_route_in_prefill(_native(self.router), request, self.routing)
        if not has_one_view or not self._is_prefill_plain():
            return None
        prefill = Prefill(self.router, request, **self.routing)
        if _starts_as(ids, prefill):
            return prefill
        if not _starts_as(self.reader.served(_PLAIN_TEXT), Prefill(self.router, _PLAIN_TEXT)):
            remedy = (
                "train it on this backbone, with the chat template that you serve"
                if self.reader.prefix
                else "where nothing comes before the text, use one of the papers' methods, without sink"
            )
            warnings.warn(
                "the router was trained on other ids around the text than this model reads, so it takes a "
                f"pass of its own; {remedy}",
                BackboneWarning,
                stacklevel=1,
            )
        return None

    def _is_prefill_plain(self) -> bool:
        """Whether it gives the usual activations, and can be left halfway with no harm."""
        if any(self.arguments.get(name) is not None for name in ("past_key_values", "position_ids")):
            return False
        # transformers drafts by lowering the model's number of layers, and restores it only after the draft.
        option = "assistant_early_exit"
        configs = self.arguments.get("generation_config"), getattr(self.model, "generation_config", None)
        values = [self.arguments.get(option), *(getattr(config, option, None) for config in configs)]
        return all(value is None for value in values)

    def _settle(self, row: _Row, decision: Decision) -> None:
        row.decision, row.stays = decision, bool(self.stays(decision))

    def _generate(self, batch: list[_Row]) -> Any:
        """None if every row leaves."""
        arguments = dict(self.arguments)
        streamer = None
        if arguments.get("streamer") is not None and any(row.prefill for row in batch):
            streamer = arguments["streamer"] = _HeldStreamer(arguments["streamer"])

        def all_leave() -> bool:
            for row in batch:
                if row.prefill:
                    self._settle(row, row.prefill.decision())
            if not any(row.stays for row in batch):
                return True
            if streamer:
                streamer.release()
            return False

        def has_left(ids: Any, _scores: Any, **_: Any) -> Any:
            left = torch.tensor([not row.stays for row in batch], device=ids.device)
            return left.repeat_interleave(len(ids) // len(batch))

        if len(batch) > 1:
            given = arguments.get("stopping_criteria") or []
            arguments["stopping_criteria"] = StoppingCriteriaList([*given, has_left])
        longest = max(len(row.ids) for row in batch)
        starts = [longest - len(row.ids) for row in batch]
        pad = self.tokenizer.pad_token_id
        pad = (self.tokenizer.eos_token_id or 0) if pad is None else pad
        ids = [[pad] * start + row.ids for start, row in zip(starts, batch, strict=True)]
        mask = [[0] * start + [1] * (longest - start) for start in starts]
        inputs, attended = (torch.tensor(rows, device=self.model.device) for rows in (ids, mask))
        with Tapping(self.layout, [row.prefill for row in batch], starts, all_leave):
            return self.model.generate(input_ids=inputs, attention_mask=attended, **arguments)
        return None
