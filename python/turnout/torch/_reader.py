"""Turns requests into the ids that a served model reads, and tells the router how."""

import os
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, TypeAlias

from turnout import UsageError

Messages: TypeAlias = Sequence[Mapping[str, Any]]


def _shared_start(rows: list[list[int]]) -> list[int]:
    return list(os.path.commonprefix(rows))  # noqa: RUF071 (these are no paths)


class Reader:
    """`prefix` and `suffix` are the ids around the text of a lone user message."""

    def __init__(self, tokenizer: Any, chat: bool, system: str | None, template: Mapping[str, Any]) -> None:
        if chat and not (getattr(tokenizer, "chat_template", None) or "chat_template" in template):
            raise UsageError("the tokenizer has no chat template; pass chat=False")
        if not chat and (system is not None or template):
            raise UsageError(
                "system and template are for a chat template, and the prompts are read without one"
            )
        self._tokenizer, self.chat, self._system, self._template = tokenizer, chat, system, dict(template)
        self._controls = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._lock = Lock()  # a tokenizer changes its own settings on each call
        probes = [self.served(text) for text in ("a b", "What is it", "the 12")]
        self.prefix = _shared_start(probes)
        self.suffix = _shared_start([ids[len(self.prefix) :][::-1] for ids in probes])[::-1]

    def served(self, request: str | Messages) -> list[int]:
        """What the model would read without us."""
        if not self.chat:
            if not isinstance(request, str):
                raise UsageError("without a chat template the model reads no messages; pass a text")
            return self._ids(request, add_special_tokens=True)
        messages = [{"role": "user", "content": request}] if isinstance(request, str) else list(request)
        if self._system is not None and all(message["role"] != "system" for message in messages):
            messages.insert(0, {"role": "system", "content": self._system})
        options = {"add_generation_prompt": True, **self._template, "tokenize": False}
        return self._ids(self._tokenizer.apply_chat_template(messages, **options), add_special_tokens=False)

    def encode(self, text: str, special: bool) -> list[int]:
        """A text is cut out of its frame, since what comes before it can change its first token."""
        if not special and not any(control in text for control in self._controls):
            ids = self.served(text)
            begin, end = len(self.prefix), len(ids) - len(self.suffix)
            if begin <= end and ids[:begin] == self.prefix and ids[end:] == self.suffix:
                return ids[begin:end]
        return self._ids(text, add_special_tokens=False, split_special_tokens=not special)

    def _ids(self, text: str, **options: bool) -> list[int]:
        # As the router does, since a tokenizer refuses a lone surrogate.
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        with self._lock:
            return list(self._tokenizer(text, verbose=False, **options)["input_ids"])
