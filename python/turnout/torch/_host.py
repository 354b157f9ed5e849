"""Gives one prompt's activations on a CPU to the library's kernels, which pool them faster than PyTorch does.

It works on NumPy's views: after a large product the caches are cold, and each step of PyTorch's is slow.
"""

from typing import Any

import numpy as np
import torch

from turnout.activations import Prefill, Tap
from turnout.torch._layout import EPSILON, Layout


class HostFeed:
    """For a pass whose `columns` hold all the pooled tokens, in the first row of its batch."""

    def __init__(self, layout: Layout, prefill: Prefill, columns: slice) -> None:
        self._layout, self._prefill, self._columns = layout, prefill, columns
        self._measured: tuple[Any, Any] = None, None  # the latest input of a normalised tap, and its lengths

    def add(self, taps: list[Tap], args: tuple[Any, ...], output: Any) -> bool:
        """Takes a module's taps, arguments and output, and returns whether the prefill is done."""
        rows = self._rows(output)
        return any(self._add_tap(tap, args, rows) for tap in taps)

    def _add_tap(self, tap: Tap, args: tuple[Any, ...], rows: Any) -> bool:
        scales = None
        if tap.site != "hidden":
            projection = self._layout.projections[tap.layer, tap.site]
            rows = rows[:, projection.columns]
            if tap.normalised:
                if (bias := getattr(projection.module, "bias", None)) is not None:
                    rows = rows - _floats(bias)[projection.columns]
                scales = self._layout.inverse_rms(tap.layer, tap.site) / self._lengths(args[0])
        return self._prefill.add(
            tap.layer,
            tap.site,
            np.ascontiguousarray(rows),
            first_token=self._prefill.prompt.pool_begin,
            normalised=tap.normalised,
            scales=scales,
        )

    def _rows(self, tensor: Any) -> Any:
        if tensor.dtype is torch.float32:
            return tensor.numpy(force=True).reshape(-1, tensor.shape[-1])[self._columns]
        return _floats(tensor.reshape(-1, tensor.shape[-1])[self._columns])  # converts the pooled rows alone

    def _lengths(self, inputs: Any) -> Any:
        if inputs is not self._measured[0]:
            rows = self._rows(inputs)
            # The library refuses what is not finite, and names the place.
            with np.errstate(all="ignore"):
                self._measured = inputs, np.sqrt(rows[:, None] @ rows[:, :, None]) + EPSILON
        return self._measured[1]


def _floats(tensor: Any) -> Any:
    return tensor.float().numpy(force=True)
