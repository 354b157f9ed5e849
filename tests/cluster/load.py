"""Requests that go on in the background, and a count of their answers."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from servers import Client, Reply, wait_until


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


class Load:
    def __init__(self, texts: list[str], routes: list[str]) -> None:
        self.texts = texts
        self.routes = routes
        self.serial = itertools.count()
        self.acknowledged: list[tuple[int, str, str]] = []  # the entry's number, its text and its route

    def next_text(self) -> str:
        return self.texts[next(self.serial) % len(self.texts)]

    def route(self, client: Client) -> Reply:
        return client.call("/v1/route", {"text": self.next_text()})

    def correct(self, call: Callable[[str, object], Reply], text: str, route: str) -> Reply:
        reply = call("/v1/feedback", {"text": text, "route": route})
        if reply.status == 200:
            self.acknowledged.append((reply.json()["number"], text, route))
        return reply

    def feed(self, client: Client) -> Reply:
        return self.correct(client.call, self.next_text(), self.routes[next(self.serial) % len(self.routes)])

    @contextmanager
    def running(self, port: int, feeders: int) -> Iterator[tuple[Stream, Stream]]:
        routing, feedback = Stream(self.route, 0.005), Stream(self.feed, 0.1)
        stop = threading.Event()
        streams = [routing] * 4 + [feedback] * feeders
        threads = [threading.Thread(target=stream.run, args=(port, stop)) for stream in streams]
        for thread in threads:
            thread.start()
        try:
            routing.await_more(20)
            yield routing, feedback
            routing.await_more(20)
        finally:
            stop.set()
            for thread in threads:
                thread.join()
