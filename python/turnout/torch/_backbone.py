from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import torch

from turnout import RouteOptions, Router, UsageError
from turnout._data import as_list, reusable
from turnout.activations import Backbone, BackboneInfo, Prefill, Tokenization
from turnout.torch._generation import Generation, Generator, Stay, stay_rule
from turnout.torch._layout import Layout
from turnout.torch._reader import Messages, Reader
from turnout.torch._tapping import Tapping

_NUMBER_TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16", torch.float64: "f64"}
_CONTEXT_UNLESS_STATED = 2048
# A batch takes no prompt so much longer than its first that padding would be over a fifth of the work.
_MOST_PADDING = 1.25


class TorchBackbone(Backbone):
    """A `transformers` decoder, on any device and in any number type. It has hooks only during a call."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        chat: bool | None = None,
        system: str | None = None,
        template: Mapping[str, Any] | None = None,
        name: str | None = None,
        batch_tokens: int = 2048,
    ) -> None:
        """Runs the model over two tokens, to find what can be tapped.

        chat: whether prompts are read inside the tokenizer's chat template; by default, if it has one.
        system: the system message of training, and of requests that bring none.
        template: more arguments for `apply_chat_template`, such as {"enable_thinking": False}.
        name: the model's, as routers record it; by default what it was loaded from.
        batch_tokens: the most tokens in one pass of `train` or `route_batch`, unless one prompt has more.
        """
        if not hasattr(tokenizer, "apply_chat_template"):
            raise TypeError(f"tokenizer: expected one from AutoTokenizer, not {type(tokenizer).__name__}")
        if batch_tokens < 1:
            raise UsageError(f"batch_tokens must be at least 1, not {batch_tokens}")
        self.model, self.tokenizer = model, tokenizer
        self._layout = Layout(model)
        self._name = name or model.config.name_or_path or self._layout.name
        self._batch_tokens = batch_tokens
        if chat is None:
            chat = bool(tokenizer.chat_template or system is not None or template)
        self._reader = Reader(tokenizer, chat, system, template or {})

    def generate(
        self,
        router: Router,
        request: str | Messages,
        *,
        stay: Stay,
        routing: RouteOptions | None = None,
        **arguments: Any,
    ) -> Generation:
        """Answers a request, unless the router finds during its prefill that it belongs elsewhere.

        stay: the routes that this model answers, or a function that says of a decision whether it does.
        routing: the options of `Router.route`.
        arguments: those of `model.generate`, but for the prompt.
        """
        return self.generate_batch(router, [request], stay=stay, routing=routing, **arguments)[0]

    def generate_batch(
        self,
        router: Router,
        requests: Iterable[str | Messages],
        *,
        stay: Stay,
        routing: RouteOptions | None = None,
        **arguments: Any,
    ) -> list[Generation]:
        """`generate`, in one batch that is padded on the left. Its prefill stops only if all of it leaves."""
        self._check_hosts(router)
        self._check_mode()
        rule = stay_rule(router, stay)
        options = reusable(routing or {})
        generator = Generator(
            self.model, self.tokenizer, self._layout, self._reader, router, rule, options, arguments
        )
        return generator.run(as_list(requests, "requests", "a list of requests"))

    def tapping(
        self,
        prefills: Sequence[Prefill],
        *,
        attention_mask: Any = None,
        stop: Callable[[], bool] = lambda: False,
    ) -> AbstractContextManager[None]:
        """Feeds the prefills, one for each row, from the passes that this thread runs inside a `with`.

        The passes read the prompts whole, or in consecutive chunks that share a cache. That may already hold
        the prompts' start, up to the first pooled token.

        attention_mask: that of the whole prompts, if they are padded on the left.
        stop: asked when the last prefill is done. True ends the pass, and the `with`, right there.
        """
        self._check_mode()
        starts = [0] * len(prefills)
        if attention_mask is not None:
            mask = torch.as_tensor(attention_mask)
            if mask.dim() != 2 or len(mask) != len(prefills):
                raise UsageError(f"attention_mask: is {list(mask.shape)}; give a row for each prefill")
            starts = mask.int().argmax(1).tolist()
        return Tapping(self._layout, prefills, starts, stop)

    def run(self, prefills: list[Prefill]) -> None:
        for batch in self._batches(prefills):
            # No token sees what is to its right, so padding there needs no mask, and a suffix no reading.
            rows = [list(prefill.prompt.ids[: prefill.prompt.pool_end]) for prefill in batch]
            padded = [row + row[-1:] * (len(rows[-1]) - len(row)) for row in rows]
            ids = torch.tensor(padded, device=self.model.device)
            with torch.no_grad(), self.tapping(batch, stop=lambda: True):
                self.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)

    def info(self) -> BackboneInfo:
        number_type = _NUMBER_TYPES.get(self.model.dtype, str(self.model.dtype))
        if method := getattr(self.model, "quantization_method", None):
            number_type += f"+{getattr(method, 'value', method)}"
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or 0
        return BackboneInfo(
            engine="torch",
            model=self._name,
            number_type=number_type,
            layers=len(self._layout.blocks),
            max_tokens=context if context > 0 else _CONTEXT_UNLESS_STATED,
            vocabulary=self._layout.embedding.num_embeddings,
            widths=self._layout.widths,
            checksum=self._layout.checksum(),
        )

    def tokenization(self) -> Tokenization:
        """The chat template is given as the frame of a plain text, so that every method trains inside it."""
        prefix, suffix = self._reader.prefix, self._reader.suffix
        start = getattr(self.model.config.get_text_config(), "bos_token_id", None)
        return Tokenization(
            prefix=prefix,
            suffix=suffix,
            start_token=start if start in range(self._layout.embedding.num_embeddings) else None,
            chat_prefix=prefix if self._reader.chat else (),
            chat_suffix=suffix if self._reader.chat else (),
        )

    def encode(self, text: str, special: bool) -> list[int]:
        return self._reader.encode(text, special)

    def __getstate__(self) -> NoReturn:
        raise TypeError("a TorchBackbone and its routers are not pickled; save() a router, and load() it")

    def _check_mode(self) -> None:
        if self.model.training:
            raise UsageError(
                "the model is in training mode, where dropout changes its taps; call model.eval()"
            )

    def _batches(self, prefills: list[Prefill]) -> Iterator[list[Prefill]]:
        """Each from short to long."""
        batch: list[Prefill] = []
        for prefill in sorted((p for p in prefills if not p.done), key=lambda p: p.prompt.pool_end):
            tokens = prefill.prompt.pool_end
            is_full = (len(batch) + 1) * tokens > self._batch_tokens
            if batch and (is_full or tokens > _MOST_PADDING * batch[0].prompt.pool_end):
                yield batch
                batch = []
            batch.append(prefill)
        if batch:
            yield batch
