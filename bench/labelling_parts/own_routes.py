"""Requests that bring their own tools, to a router that was trained on something else."""

import http.client
import json
import socket
import subprocess
import time
from pathlib import Path
from statistics import median

from labelling_parts.bench import FIGURES, Bench, cells, print_row, start_table

SHOP = Path(__file__).resolve().parents[2] / "examples/shop.csv"
TOOLS = 100
REQUESTS = 300


def cost_over_http(bench: Bench, router: Path) -> float:
    """The median time of a request with known tools, as a multiple of that of the same text alone."""
    tools = [
        {"name": row["label"], "description": row["description"]}
        for row in bench.rows("toole/routes")[:TOOLS]
    ]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(bench.program), "serve", str(router), "--port", str(port), "--threads", "1", "--quiet"]
    with subprocess.Popen(command, cwd=bench.scratch, stdout=subprocess.DEVNULL) as server:
        try:
            ready = ["curl", "-fs", "--retry", "30", "--retry-connrefused", f"127.0.0.1:{port}/readyz"]
            subprocess.run(ready, check=True, stdout=subprocess.DEVNULL)
            connection = http.client.HTTPConnection("127.0.0.1", port)

            def seconds(request: object) -> float:
                body, start = json.dumps(request).encode(), time.perf_counter()
                connection.request("POST", "/v1/route", body, {"Content-Type": "application/json"})
                reply = json.loads(connection.getresponse().read())
                if "verdict" not in reply:
                    raise OSError(f"the server answered {reply}")
                return time.perf_counter() - start

            texts = [row["text"] for row in bench.rows("toole/val")[:REQUESTS]]
            return median(
                seconds({"text": text, "routes": tools}) / seconds({"text": text}) for text in texts
            )
        finally:
            server.terminate()


def own_routes(bench: Bench) -> None:
    start_table("Model", *FIGURES, f"Time with {TOOLS} known tools")
    for model in ("accurate", "small"):
        router = bench.train(model, SHOP, "--model", model)
        scores = bench.scores(router, bench.data / "bfcl/test.jsonl")
        print_row(f"`{model}`", *cells(scores), f"{cost_over_http(bench, router):.2f} times")
