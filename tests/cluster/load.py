"""Requests that go on in the background, and a count of their answers."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from servers import Client, Reply, wait_until

CHAT = "/v1/chat/completions"


class Stream:
    def __init__(self, send: Callable[[Client], Reply], pause: float) -> None:
        self.send = send
        self.pause = pause
        self.statuses: Counter[int] = Counter()
        self.failures: list[Reply] = []
        self.lock = threading.Lock()

    def run(self, port: int, stop: threading.Event) -> None:
        client = Client(port)
        while not stop.wait(self.pause):
            reply = self.send(client)
            with self.lock:
                self.statuses[reply.status] += 1
                if reply.status != 200:
                    self.failures.append(reply)

    def await_more(self, count: int, status: int = 200) -> None:
        wanted = self.statuses[status] + count
        wait_until(f"{count} more answers of {status} come", lambda: self.statuses[status] >= wanted)

    def __str__(self) -> str:
        return ", ".join(
            f"{count} x {status or 'no answer'}" for status, count in sorted(self.statuses.items())
        )


class Streams(NamedTuple):
    routing: Stream
    chats: Stream  # through the gateway
    feedback: Stream

    def __str__(self) -> str:
        return f"routing: {self.routing}; chats: {self.chats}; feedback: {self.feedback}"


def chat_about(text: str) -> object:
    return {"model": "auto", "messages": [{"role": "user", "content": text}]}


class Load:
    def __init__(self, texts: list[str], routes: list[str]) -> None:
        self.texts = texts
        self.routes = routes
        self.serial = itertools.count()
        # The streams count apart, so that their timing does not choose the texts of a check.
        self.streamed = itertools.count(-1, -1)
        self.acknowledged: list[tuple[int, str, str]] = []  # the entry's number, its text and its route

    def next_text(self) -> str:
        return self.texts[next(self.serial) % len(self.texts)]

    def streamed_text(self) -> str:
        return self.texts[next(self.streamed) % len(self.texts)]

    def route(self, client: Client) -> Reply:
        return client.call("/v1/route", {"text": self.streamed_text()})

    def correct(self, call: Callable[[str, object], Reply], text: str, route: str) -> Reply:
        reply = call("/v1/feedback", {"text": text, "route": route})
        if reply.status == 200:
            self.acknowledged.append((reply.json()["number"], text, route))
        return reply

    def feed(self, client: Client) -> Reply:
        route = self.routes[next(self.streamed) % len(self.routes)]
        return self.correct(client.call, self.streamed_text(), route)

    def chat(self, client: Client) -> Reply:
        return client.call(CHAT, chat_about(self.streamed_text()), f"conversation {next(self.streamed) % 50}")

    @contextmanager
    def running(self, port: int, feeders: int) -> Iterator[Streams]:
        streams = Streams(Stream(self.route, 0.005), Stream(self.chat, 0.02), Stream(self.feed, 0.1))
        stop = threading.Event()
        senders = [streams.routing] * 4 + [streams.chats] * 2 + [streams.feedback] * feeders
        threads = [threading.Thread(target=stream.run, args=(port, stop)) for stream in senders]
        for thread in threads:
            thread.start()
        try:
            streams.routing.await_more(20)
            yield streams
            streams.routing.await_more(20)
        finally:
            stop.set()
            for thread in threads:
                thread.join()
