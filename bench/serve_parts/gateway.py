"""What the gateway adds to the first byte, and what it holds, against an upstream that answers at once."""

import asyncio
import json
import multiprocessing
import os
import re
import resource
import socket
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from common import BUILD
from serve_parts.servers import Server, check, running

EVENT = b'data: {"id":"c","choices":[{"index":0,"delta":{"content":"word "}}]}\n\n'
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
STREAMS = 1000
EVENTS_IN_STREAM = 50
LARGE_BYTES = 100_000_000


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def request(path: str, body: object, headers: str = "") -> bytes:
    text = json.dumps(body)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}\r\n{headers}"
    return f"POST {path} HTTP/1.1\r\n{head}\r\n{text}".encode()


def chat(model: str, text: str, headers: str = "") -> bytes:
    body = {"model": model, "stream": True, "messages": [{"role": "user", "content": text}]}
    return request("/v1/chat/completions", body, headers)


async def be_upstream(listener: socket.socket, canned: Sequence[bytes]) -> None:
    everyone = asyncio.Barrier(STREAMS)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while not reader.at_eof():
            try:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                for at in range(0, length, 1 << 16):  # a large body in one piece would hold up the others
                    await reader.readexactly(min(1 << 16, length - at))
            except (asyncio.IncompleteReadError, ConnectionError):
                break
            if b"x-reply" not in head:
                number = head.partition(b"x-canned:")[2].split()[:1]
                writer.write(canned[int(number[0])] if number else HEAD + chunk(EVENT) + END)
                continue
            writer.write(HEAD + chunk(EVENT))
            if b"x-reply: together" in head:
                await everyone.wait()  # so none ends unless all are open at once
                for _ in range(EVENTS_IN_STREAM - 1):
                    await asyncio.sleep(0.05)
                    writer.write(chunk(EVENT))
            else:
                for _ in range(LARGE_BYTES // (1000 * len(EVENT)) + 1):
                    writer.write(chunk(EVENT * 1000))
                    await writer.drain()
            writer.write(END)
        writer.close()

    await (await asyncio.start_server(answer, sock=listener, backlog=2 * STREAMS)).serve_forever()


@contextmanager
def upstream(canned: Sequence[bytes] = ()) -> Iterator[int]:
    """A request chooses one of the `canned` replies by its number, in the header X-Canned."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(be_upstream(listener, canned))
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()


def resident_mb(server: Server) -> float:
    pages = Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


def first_byte_ms(connection: socket.socket, message: bytes) -> float:
    start = time.perf_counter()
    connection.sendall(message)
    reply = connection.recv(65536)
    elapsed = time.perf_counter() - start
    length = re.search(rb"Content-Length: (\d+)", reply)
    while len(reply.partition(b"\r\n\r\n")[2]) < int(length[1]) if length else not reply.endswith(END):
        reply += connection.recv(65536)
    if not reply.startswith(b"HTTP/1.1 200"):
        raise SystemExit(reply.decode())
    return 1000 * elapsed


def first_bytes(server: Server, port: int, texts: list[str]) -> bool:
    with (
        socket.create_connection(("127.0.0.1", port), 60) as direct,
        socket.create_connection(("127.0.0.1", server.port), 60) as through,
    ):
        times = [
            {
                "the upstream alone": first_byte_ms(direct, chat("named", text)),
                "through the gateway, a named model": first_byte_ms(through, chat("named", text)),
                **{
                    # In either order, since the second finds the text's weights in the processor's cache.
                    name: first_byte_ms(through, message)
                    for name, message in [
                        ("the decision alone, /v1/route", request("/v1/route", {"text": text})),
                        ("through the gateway, auto", chat("auto", text)),
                    ][:: 1 if number % 2 else -1]
                },
            }
            for number, text in enumerate(texts)
        ][100:]
    for row in times:
        alone = row["the upstream alone"]
        row["added to a named model"] = row["through the gateway, a named model"] - alone
        row["added to auto beyond the decision"] = (
            row["through the gateway, auto"] - alone - row["the decision alone, /v1/route"]
        )
    print("| To the first byte, ms | Median | p99 |\n|---|---|---|")
    for name in times[0]:
        column = [row[name] for row in times]
        print(f"| {name} | {statistics.median(column):.3f} | {statistics.quantiles(column, n=100)[98]:.3f} |")
    print()
    added = [statistics.median(row[name] for row in times) for name in times[0] if name.startswith("added")]
    return check("It adds under 1 ms at the median", max(added) < 1)


async def many_streams(server: Server, texts: list[str]) -> bool:
    peak = before = resident_mb(server)

    async def one(text: str) -> bool:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(chat("auto", text, "X-Reply: together\r\nConnection: close\r\n"))
        reply = await reader.read()
        writer.close()
        return reply.count(b"data: ") == EVENTS_IN_STREAM and reply.endswith(END)

    streams = asyncio.ensure_future(asyncio.wait_for(asyncio.gather(*map(one, texts[:STREAMS])), 120))
    while not streams.done():
        peak = max(peak, resident_mb(server))
        await asyncio.sleep(0.1)
    whole = sum(streams.result())
    print(f"- {whole} of {STREAMS} streams, all open at once, were whole; {before:.0f} MB became {peak:.0f}")
    return check("All did", whole == STREAMS)


def slow_reader(server: Server) -> bool:
    peak = before = resident_mb(server)
    received = 0
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(chat("named", "", "X-Reply: large\r\nConnection: close\r\n"))
        time.sleep(2)
        while part := connection.recv(65536):
            received += len(part)
            peak = max(peak, resident_mb(server))
            time.sleep(len(part) / 10e6)
    print(f"- {received / 1e6:.0f} MB to a reader of 10 MB a second; {before:.1f} MB became {peak:.1f}")
    return check("It was whole, in under 4 MB more", received > LARGE_BYTES and peak - before < 4)


def gateway(router: Path, data: Path, scratch: Path) -> bool:
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    lines = (data / "clinc150" / "test.jsonl").read_text().splitlines()
    texts = [json.loads(line)["text"] for line in lines[::2]]
    command: list[str | Path] = [
        BUILD / "turnout",
        "serve",
        router,
        "--port",
        "0",
        "--store",
        scratch / "store",
    ]
    with (
        upstream() as port,
        running([*command, "--upstream", f"http://127.0.0.1:{port}/v1"], scratch / "log") as server,
    ):
        return all(
            [first_bytes(server, port, texts), slow_reader(server), asyncio.run(many_streams(server, texts))]
        )
