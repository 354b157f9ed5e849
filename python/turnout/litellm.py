"""A hook with which a LiteLLM proxy picks each request's model in its own process."""

import asyncio
import logging
import os
from collections.abc import Mapping
from typing import Any, Unpack, final

from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import ProxyException
from litellm.proxy.auth.auth_checks import can_key_call_resolved_model

from turnout._core import Decision, Error, UsageError, check_request
from turnout._data import reusable
from turnout._router import Router
from turnout._types import Request, RouteOptions, StrPath

__all__ = ["TurnoutHook"]

_logger = logging.getLogger("turnout")


def _request_of(body: Mapping[str, Any]) -> Request:
    """Of the chat and messages APIs, the responses API, or the completions API."""
    request: Request = body.get("messages") or body.get("input") or body.get("prompt") or ""
    if isinstance(request, str) or "messages" in body:
        return request
    if "input" not in body:
        return " ".join(request)
    # Calls of tools, and their results, are items without a role.
    return [item if "role" in item else {"role": _role_of(item)} for item in request]


def _role_of(item: Any) -> str:
    return "tool" if str(item.get("type")).endswith("_output") else "assistant"


def _refusal(body: Mapping[str, Any]) -> Any:
    """For a request that was not routed. Only its own fault is told, since the router's may name a URL."""
    try:
        check_request(_request_of(body), "request")
    except (TypeError, Error) as error:
        return ProxyException(f"it cannot be routed: {error}", "invalid_request_error", None, 400)
    return ProxyException("routing failed; try again, or name a model", "server_error", None, 503)


async def _check_access(key: Any, model: str) -> None:
    """LiteLLM has checked the key only for the model that was asked for. This raises its usual refusal."""
    from litellm.proxy.proxy_server import llm_model_list, llm_router  # set after the hook is imported

    await can_key_call_resolved_model(
        model=model, llm_model_list=llm_model_list, valid_token=key, llm_router=llm_router
    )


@final  # LiteLLM would not call a subclass that inherits the hook
class TurnoutHook(CustomLogger):  # type: ignore[misc]
    """Replaces the model of each request that asks for `name`, and leaves the others alone.

    router: a router, or its file.
    default: the model when no route is sure, or a route has no model.
    models: the model of each route or parent. A route that is not here goes to its `target`.
    fallback: the model when routing fails or times out. Without one, such a request is refused.
    check_access: whether a key needs access to the model that is picked, as well as to `name`.
    timeout: in seconds.
    threads: as for `Router.load`, with a file.
    options: those of `Router.route`.
    """

    def __init__(
        self,
        router: Router | StrPath,
        *,
        default: str,
        models: Mapping[str, str] | None = None,
        fallback: str | None = None,
        check_access: bool = True,
        name: str = "auto",
        timeout: float = 5.0,
        threads: int = 0,
        **options: Unpack[RouteOptions],
    ) -> None:
        super().__init__()
        if isinstance(timeout, bool) or not isinstance(timeout, int | float):
            raise TypeError(f"timeout: expected a number of seconds, not {type(timeout).__name__}")
        if not timeout > 0:
            raise UsageError(f"timeout: is {timeout}, so no request would be routed; give more than 0")
        if isinstance(router, str | os.PathLike):
            router = Router.load(router, threads=threads)
        elif threads:
            raise UsageError("threads: this router has its own; give them to Router.load, or pass its file")
        self.router = router
        self.default = default
        self.models = dict(models or {})
        self.fallback = fallback
        self.check_access = check_access
        self.name = name
        self.timeout = timeout
        self.options = reusable(options)
        # Found later, these slips would make every request fail.
        self.router.route_batch([], **self.options)
        details = self.router.info.details
        known = {route.name for route in details} | {route.parent for route in details if route.parent}
        if unknown := [route for route in self.models if route not in known]:
            raise UsageError(
                f"models: {unknown[0]!r} is no route or parent of the router; check its spelling"
            )
        if not self.models and not any(route.target for route in details):
            raise UsageError("models: no route has a target; give a dict of routes and their models")

    def model_for(self, decision: Decision) -> str:
        for name in (decision.route, decision.parent):
            if name in self.models:
                return self.models[name]
        return decision.target or self.default

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: str
    ) -> dict[str, Any]:
        if data.get("model") != self.name:
            return data
        try:
            routing = self.router.aroute(_request_of(data), **self.options)
            decision = await asyncio.wait_for(routing, self.timeout)
        except Exception as error:
            # Nobody has read the text, and it may be one that the default model must not get.
            if self.fallback is None:
                _logger.warning("routing failed, so the request is refused: %r", error)
                raise _refusal(data) from error
            _logger.warning("routing failed, so the request goes to %s: %r", self.fallback, error)
            model, record = self.fallback, {"error": repr(error)}
        else:
            model, record = self.model_for(decision), decision.to_dict()
        if self.check_access:
            await _check_access(user_api_key_dict, model)
        data["model"] = model
        # For logging callbacks. Where there are both, `metadata` is the provider's.
        metadata = data.get("litellm_metadata", data.get("metadata"))
        if isinstance(metadata, dict):
            metadata["turnout"] = record
        return data
