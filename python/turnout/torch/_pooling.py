"""Reduces activations over tokens: a batch at a time, a chunk at a time, in float32, where they lie."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

Span = tuple[int, int]

_mse_loss = torch.ops.aten.mse_loss.out
_UNREDUCED = 0  # the squared gaps themselves, in one pass


class Chunk:
    """The pooled tokens among the columns `begin` to `end` of a batch, of which there is at least one.

    Its tensors are [rows, 1, 1], but for the mask. They are made once, for all the taps of a pass.
    """

    def __init__(self, spans: Sequence[Span], begin: int, end: int, device: Any) -> None:
        self.device = device
        self._scratch: dict[int, Any] = {}
        self._before = [max(min(begin, last) - first, 0) for first, last in spans]
        inside = [(max(first, begin), min(last, end)) for first, last in spans]
        low = min(first for first, last in inside if first < last)
        high = max(last for first, last in inside if first < last)
        self.columns = slice(low - begin, high - begin)
        self._spans = [(first - low, last - low) if first < last else (0, 0) for first, last in inside]
        self._counts = [last - first for first, last in self._spans]
        self.outside = None  # [rows, tokens, 1], unless every row pools every one of the columns
        if min(self._counts) < high - low:
            places = torch.arange(high - low, device=device).view(1, -1, 1)
            self.outside = (places < self.first) | (places > self.last) | (self.count == 0)

    def _column(self, values: Sequence[float], dtype: Any = torch.float32) -> Any:
        return torch.tensor(values, dtype=dtype, device=self.device).view(-1, 1, 1)

    @cached_property
    def first(self) -> Any:
        return self._column([first for first, _ in self._spans], torch.long)

    @cached_property
    def last(self) -> Any:
        return self._column([max(last - 1, 0) for _, last in self._spans], torch.long)

    @cached_property
    def count(self) -> Any:
        return self._column(self._counts)

    @cached_property
    def before(self) -> Any:
        return self._column(self._before)

    @cached_property
    def divisor(self) -> Any:
        return self.count.clamp(min=1)

    @cached_property
    def share(self) -> Any:
        """Of the tokens pooled so far."""
        return self.count / (self.before + self.count).clamp(min=1)

    @cached_property
    def freedom(self) -> Any:
        return (self.before + self.count - 1).clamp(min=1)

    def scratch(self, like: Any) -> Any:
        """One buffer for each width. Fresh ones would often be fresh pages too."""
        width = like.shape[2]
        if width not in self._scratch:
            self._scratch[width] = like.new_empty(like.shape)
        return self._scratch[width]

    def fill(self, values: Any, filler: float) -> Any:
        # No product with a mask, since a model may leave NaN in its padding.
        return values if self.outside is None else values.masked_fill(self.outside, filler)


class Pool:
    """One tap of every row. Chunks merge as Chan, Golub and LeVeque's moments do, with no sum of squares."""

    def __init__(self, pooling: str, scale: float) -> None:
        """The values count as if multiplied by `scale`, which is positive."""
        self._pooling, self._scale = pooling, scale
        self._value: Any = None
        self._squares: Any = None  # of the gaps to the mean
        self._freedom: Any = None

    def add(self, values: Any, chunk: Chunk) -> None:
        """`values` is float32, [rows, chunk.columns, width], and is changed only if it is the scratch."""
        if self._pooling == "max":
            new = chunk.fill(values, -torch.inf).amax(1, keepdim=True)
            self._value = new if self._value is None else torch.maximum(self._value, new)
        elif self._pooling == "first":
            new = values.take_along_dim(chunk.first, 1)
            self._value = new if self._value is None else torch.where(chunk.before > 0, self._value, new)
        elif self._pooling == "last":
            new = values.take_along_dim(chunk.last, 1)
            self._value = new if self._value is None else torch.where(chunk.count > 0, new, self._value)
        elif self._pooling == "norm_moments":
            norms = torch.linalg.vector_norm(values, dim=2, keepdim=True)
            self._add_moments(norms.div_(values.shape[2] ** 0.5), chunk)
        else:
            self._add_moments(values, chunk)

    def _add_moments(self, values: Any, chunk: Chunk) -> None:
        # On a CPU torch.var_mean takes half as long as the projection itself, and these passes 3% as long.
        mean = chunk.fill(values, 0).sum(1, keepdim=True).div_(chunk.divisor)
        if self._pooling != "mean":
            gaps = _mse_loss(values, mean, _UNREDUCED, out=chunk.scratch(values))
            squares = chunk.fill(gaps, 0).sum(1, keepdim=True)
            if self._value is not None:
                squares += self._squares + (mean - self._value).square_() * (chunk.before * chunk.share)
            self._squares, self._freedom = squares, chunk.freedom
        self._value = mean if self._value is None else torch.lerp(self._value, mean, chunk.share)

    def parts(self) -> list[Any]:
        """The features so far, each part [rows, 1, width]."""
        parts = [self._value] if self._squares is None else [self._value, self._squares / self._freedom]
        return (
            parts if self._scale == 1 else [part * self._scale**power for power, part in enumerate(parts, 1)]
        )
