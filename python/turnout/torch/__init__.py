"""Routers on a live `transformers` decoder, which decide during its own prefill. See docs/prefill.md."""

try:
    import torch as _torch  # noqa: F401
    import transformers as _transformers  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"turnout.torch needs PyTorch and transformers, and there is no module {error.name!r}; "
        "install turnout[torch]",
        name=error.name,
    ) from error

from turnout._types import publish as _publish
from turnout.torch._backbone import TorchBackbone
from turnout.torch._generation import Generation, Stay
from turnout.torch._reader import Messages

__all__ = ["Generation", "Messages", "Stay", "TorchBackbone"]
_publish(globals())
