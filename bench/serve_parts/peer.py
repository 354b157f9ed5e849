"""FastAPI, MiniLM in int8 on ONNX Runtime, and logistic regression.

peer fit FOLDER DATA | peer serve FOLDER WORKERS THREADS async|pool
"""

import multiprocessing
import shutil
import signal
import socket
import sys
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from common import read_rows
from speed_parts.peer import Embedder

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def fit(folder: Path, data: Path) -> None:
    """A few rows of each route will do: how many there were changes nothing in the cost of a query."""
    from huggingface_hub import hf_hub_download
    from sklearn.linear_model import LogisticRegression

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx"), folder / "model.onnx")
    rows = read_rows(data)
    vectors = Embedder("onnxruntime", folder / "model.onnx", 1, "batch").many(
        [row["text"] for row in rows], 32
    )
    head = LogisticRegression().fit(vectors, [row["label"] for row in rows])
    np.savez(
        folder / "head.npz", weights=head.coef_.astype(np.float32), bias=head.intercept_, routes=head.classes_
    )


def work(folder: Path, threads: int, handler: str, port: int, ready: Barrier) -> None:
    import uvicorn
    from fastapi import Body, FastAPI
    from fastapi.responses import JSONResponse

    embedder = Embedder("onnxruntime", folder / "model.onnx", threads, "row")
    head = dict(np.load(folder / "head.npz"))

    # Plain NumPy and a ready response, since predict_proba and a response model would both be slower.
    def route(text: str = Body(embed=True)) -> Any:
        scores = head["weights"] @ embedder.one(text) + head["bias"]
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        best = [
            {"route": str(head["routes"][i]), "probability": float(chances[i])}
            for i in np.argsort(-chances)[:5]
        ]
        return JSONResponse({"route": best[0]["route"], "candidates": best})

    async def route_on_the_loop(text: str = Body(embed=True)) -> Any:
        return route(text)

    app = FastAPI()
    app.post("/v1/route")(route_on_the_loop if handler == "async" else route)
    route("warm up")
    # With a socket each, the kernel spreads the connections; with a shared one, a worker may get them all.
    listener = socket.create_server(("127.0.0.1", port), reuse_port=True)
    server = uvicorn.Server(
        uvicorn.Config(app, loop="uvloop", http="httptools", log_level="warning", access_log=False)
    )
    ready.wait()
    server.run([listener])


def serve(folder: Path, workers: int, threads: int, handler: str) -> None:
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        reserved.bind(("127.0.0.1", 0))
        port, ready = reserved.getsockname()[1], multiprocessing.Barrier(workers + 1)
        for _ in range(workers):
            multiprocessing.Process(
                target=work, args=(folder, threads, handler, port, ready), daemon=True
            ).start()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which ends the workers too
        ready.wait(120)
        print(f"http://127.0.0.1:{port}", flush=True)
        signal.pause()


if __name__ == "__main__":
    if sys.argv[1] == "fit":
        fit(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        serve(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
