"""The hooks that feed a batch of prefills from a model's own forward passes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from threading import get_ident
from typing import Any

import torch

from turnout import UsageError
from turnout.activations import Prefill, Tap
from turnout.torch._host import HostFeed
from turnout.torch._layout import EPSILON, Layout, Stop, hidden_in, tensor_out
from turnout.torch._pooling import Chunk, Pool


class Tapping:
    """Row i of the batch holds the ids of `prefills[i]` from column `starts[i]` on.

    Each pass brings the next columns. The hooks go as soon as every prefill is done, so decoding meets none,
    and until then they ignore other threads that use the model.
    """

    def __init__(
        self,
        layout: Layout,
        prefills: Sequence[Prefill | None],
        starts: Sequence[int],
        stop: Callable[[], bool],
    ) -> None:
        self._layout, self._stop, self._starts = layout, stop, starts
        self._waiting = {row: prefill for row, prefill in enumerate(prefills) if prefill and not prefill.done}
        self._spans = [(0, 0)] * len(prefills)
        for row, prefill in self._waiting.items():
            self._spans[row] = starts[row] + prefill.prompt.pool_begin, starts[row] + prefill.prompt.pool_end
        self._stages = next((prefill.stages for prefill in self._waiting.values()), ())
        if any(prefill.stages != self._stages for prefill in self._waiting.values()):
            raise UsageError("the prefills of a batch want different taps; make them with one router")
        self._pools: dict[Tap, Pool] = {}
        self._taps: dict[Any, list[Tap]] = defaultdict(list)  # by module; None is the first block's input
        for tap in {tap for stage in self._stages for tap in stage}:
            self._taps[self._module_of(tap)].append(tap)
            scale = layout.inverse_rms(tap.layer, tap.site) if tap.normalised else 1
            self._pools[tap] = Pool(tap.pooling, scale)

        self._hooks = ExitStack()
        self._thread = get_ident()
        # Of the pass under way:
        self._begin = self._end = 0
        self._copies = 1  # of each row, as beam search makes them
        self._ids: Any = None
        self._chunks: dict[Any, Chunk] = {}  # by device
        self._unseen: list[set[Tap]] = []  # by stage; empty if the pass has no token to pool
        self._stage = 0
        self._feed: HostFeed | None = None
        self._measured: tuple[Any, Any] = None, None  # the latest input of a normalised tap, and its scales

    def __enter__(self) -> None:
        if not self._waiting:
            return
        hook = self._hooks.enter_context
        hook(self._layout.embedding.register_forward_pre_hook(self._on_ids))
        hook(self._layout.blocks[0].register_forward_pre_hook(self._on_pass, with_kwargs=True))
        for module in self._taps.keys() - {None}:
            hook(module.register_forward_hook(self._on_output))

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        self._hooks.close()
        return isinstance(error, Stop) and error.args == (self,)

    def _module_of(self, tap: Tap) -> Any:
        layout = self._layout
        if tap.layer > len(layout.blocks) or layout.widths.get(tap.site) != tap.width:
            has = ", ".join(f"{site} of {width}" for site, width in layout.widths.items())
            raise UsageError(
                f"{layout.name}: cannot give {tap.site} of width {tap.width} in layer {tap.layer}; "
                f"it has {len(layout.blocks)} layers with {has}"
            )
        if tap.site == "hidden":
            return layout.blocks[tap.layer - 1] if tap.layer > 0 else None
        return layout.projections[tap.layer, tap.site].module

    def _on_ids(self, _module: Any, args: tuple[Any, ...]) -> None:
        if get_ident() == self._thread and self._ids is None and args:
            self._ids = args[0]

    # A pass on another thread that meets this hook while it is being removed calls it without keywords.
    def _on_pass(self, _module: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        if get_ident() != self._thread:
            return
        hidden = hidden_in(args, kwargs or {})
        rows, tokens = hidden.shape[:2]
        self._copies, rest = divmod(rows, len(self._spans))
        if rest:
            raise UsageError(
                f"the model reads {rows} rows for {len(self._spans)} prefills; give one for each"
            )
        self._begin = self._first_column(self._layout.cached_tokens(args, kwargs or {}))
        self._end = self._begin + tokens
        ids, self._ids = self._ids, None
        if ids is not None and ids.shape == (rows, tokens):
            self._check(ids[:: self._copies].tolist())
        pools = any(first < self._end and last > self._begin for first, last in self._spans)
        self._unseen = [set(stage) for stage in self._stages] if pools else []
        self._chunks, self._stage, self._measured = {}, 0, (None, None)
        (first, last), *others = self._spans
        self._feed = None
        if hidden.is_cpu and not others and self._begin <= first and last <= self._end:
            self._feed = HostFeed(
                self._layout, self._waiting[0], slice(first - self._begin, last - self._begin)
            )
        if None in self._taps:
            self._on_output(None, (), hidden)

    def _first_column(self, cached: int | None) -> int:
        if cached is None or cached == self._end:
            return self._end
        if self._end > 0:
            raise UsageError(
                f"the model's cache holds {cached} tokens after {self._end} were read; "
                "give each chunk the past_key_values of the one before"
            )
        pooled = min(self._spans[row][0] for row in self._waiting)
        if cached > pooled:
            raise UsageError(
                f"the model's cache holds {cached} tokens, and the router pools from token {pooled} on; "
                "crop the cache to that, or start with an empty one"
            )
        return cached

    def _check(self, ids: list[list[int]]) -> None:
        for row, prefill in self._waiting.items():
            start = self._starts[row]
            low, high = max(start, self._begin), min(self._spans[row][1], self._end)
            wanted = list(prefill.prompt.ids[low - start : high - start])
            if low < high and ids[row][low - self._begin : high - self._begin] != wanted:
                raise UsageError(
                    f"row {row}: the model reads other ids than its prefill has; run the prefill's own, in "
                    "order and after any cache, and give the attention mask if they are padded on the left"
                )

    def _on_output(self, module: Any, args: tuple[Any, ...], output: Any) -> None:
        if get_ident() != self._thread or not self._unseen:
            return
        output, taps = tensor_out(output), self._taps[module]
        if self._feed:
            if self._feed.add(taps, args, output):
                self._waiting.clear()
                self._finish()
            return
        if output.device not in self._chunks:
            self._chunks[output.device] = Chunk(self._spans, self._begin, self._end, output.device)
        chunk = self._chunks[output.device]
        output = self._pooled_rows(output, chunk)
        for tap in taps:
            self._pools[tap].add(self._values_of(tap, module, args, output, chunk), chunk)
        for unseen in self._unseen:
            unseen.difference_update(taps)
        while self._stage < len(self._unseen) and not self._unseen[self._stage]:
            self._offer(self._stage)
            self._stage += 1

    def _values_of(self, tap: Tap, module: Any, args: tuple[Any, ...], output: Any, chunk: Chunk) -> Any:
        if tap.site == "hidden":
            return output
        projection = self._layout.projections[tap.layer, tap.site]
        values = output[:, :, projection.columns] if projection.width < projection.outputs else output
        if not tap.normalised:
            return values
        # The projection is linear, so normalising only rescales its output less the bias.
        if (bias := getattr(module, "bias", None)) is not None:
            values = values - bias.detach()[projection.columns]
        return torch.mul(values, self._inverse_lengths(args[0], chunk), out=chunk.scratch(values))

    def _pooled_rows(self, values: Any, chunk: Chunk) -> Any:
        """Idle steps are skipped: after a large product the caches are cold, and even a view is slow."""
        tokens = self._end - self._begin
        if values.requires_grad:
            values = values.detach()
        if values.dim() != 3:
            values = values.reshape(-1, tokens, values.shape[-1])
        if self._copies > 1 or chunk.columns != slice(0, tokens):
            values = values[:: self._copies, chunk.columns]
        return values if values.dtype is torch.float32 else values.float()

    def _inverse_lengths(self, inputs: Any, chunk: Chunk) -> Any:
        """The query, key and value share their input, as do gate and up."""
        if inputs is not self._measured[0]:
            lengths = torch.linalg.vector_norm(self._pooled_rows(inputs, chunk), dim=2, keepdim=True)
            self._measured = inputs, lengths.add_(EPSILON).reciprocal_().to(chunk.device)
        return self._measured[1]

    def _offer(self, stage: int) -> None:
        """The one copy to the host that a stage takes."""
        rows = [row for row in self._waiting if self._spans[row][1] <= self._end]
        if not rows:
            return
        parts = [part for tap in self._stages[stage] for part in self._pools[tap].parts()]
        if len(self._chunks) > 1:
            parts = [part.to(parts[0].device) for part in parts]
        features = torch.cat(parts, 2).cpu()
        for row in rows:
            if self._waiting[row].add_pooled(stage, features[row, 0]):
                del self._waiting[row]
        if not self._waiting:
            self._finish()

    def _finish(self) -> None:
        self._hooks.close()
        self._unseen, self._measured, self._feed = [], (None, None), None
        if self._stop():
            raise Stop(self)
