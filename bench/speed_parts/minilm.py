"""Writes MiniLM as each peer runs it best: minilm FOLDER CALIBRATION_DATA."""

import logging
import random
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

import nncf
import numpy as np
import openvino as ov
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from common import read_rows
from speed_parts.peer import inputs_of

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    folder, data = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    tokenizer.save(str(folder / "tokenizer.json"))
    for name in ("model.onnx", "model_quantized.onnx"):
        shutil.copyfile(hf_hub_download(REPOSITORY, f"onnx/{name}"), folder / name)

    # OpenVINO's int8 kernels want fixed scales, which the published int8 file lacks.
    model = ov.Core().read_model(folder / "model.onnx")
    ov.save_model(model, folder / "plain.xml", compress_to_fp16=False)
    rows = random.Random(0).sample(read_rows(data), 128)
    samples = nncf.Dataset([inputs_of(np.array([tokenizer.encode(row["text"]).ids])) for row in rows])
    nncf.set_log_level(logging.ERROR)
    quantised = nncf.quantize(model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(rows))
    ov.save_model(quantised, folder / "int8.xml", compress_to_fp16=False)


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        main()
