"""Redoes the tables and figures of the NormStat and VecStat paper, as Markdown and SVG.

DATA holds level1/ (train.jsonl and test_*.jsonl) and level2_*/ (train.jsonl and test.jsonl).
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from common import Row, first_of_each_label, read_rows, turnout, write_rows
from tables.figures import Line, line_panels
from tables.study import Argument, Study, cell, find, print_table, run_parts

STATISTICS = ["normstat", "vecstat-kl", "vecstat-cos"]
METHODS = ["avg-mlp", "tail-mlp", *STATISTICS]
# Rows a label: in the pool, drawn from it by each seed, and tested. Two cores manage these.
SIZES = {
    "level1": (150, 100, 150),
    "level2_code": (90, 60, 50),
    "level2_math": (200, 150, 100),
    "level2_lang": (40, 30, 40),
}
SWEPT_TESTS = ["test_humaneval", "test_math500", "test_code_mix"]
LENGTHS = [32, 64, 128, 256, 512]


def folders(study: Study) -> list[str]:
    return ["level1", *sorted(folder.name for folder in study.data.glob("level2_*"))]


def compare(study: Study, name: str, folder: str, *flags: Argument, share: float = 1) -> list[Row]:
    sizes = SIZES.get(folder, SIZES["level1"])
    pool, drawn, tested = (round(size * share * study.options.scale) for size in sizes)
    train = first_of_each_label(study.data / folder / "train.jsonl", pool, study.out)
    tests = sorted((study.data / folder).glob("test*.jsonl"))
    drawing: list[Argument] = [] if "--examples" in flags else ["--examples", drawn]
    return study.compare(f"{name}-{folder}", train, tests, *drawing, "--test-examples", tested, *flags)


def depth(study: Study) -> int:
    """The number of layers, as an MLP head finds it."""
    rows = [{"text": "a", "label": "a"}, {"text": "b", "label": "b"}]
    file = write_rows(study.out / "two.jsonl", rows)
    flags: list[Argument] = ["--method", "avg-mlp", "--model", study.model, "--seeds", 1]
    return int(study.compare("depth", file, [file], *flags)[0]["layers"])


def layer_counts(study: Study) -> list[int]:
    return sorted({max(round(depth(study) * part / 15), 1) for part in (0, 1, 2, 4, 6, 8, 10, 12, 15)})


def papers_methods(study: Study, folder: str) -> list[Row]:
    """The layer sweep and the normalised form come from the same passes."""
    every = depth(study)
    layers = layer_counts(study) if folder == "level1" else [every]
    flags: list[Argument] = ["--model", study.model, "--max-tokens", 512, "--method", ",".join(STATISTICS)]
    flags += ["--layers", ",".join(map(str, layers)), "--set", "normalised=true"]
    for method in METHODS:
        raw = ",normalised=false" if method in STATISTICS else ""
        flags += ["--also", f"method={method},layers={every}{raw}"]
    return compare(study, "methods", folder, *flags)


def default_method(study: Study, folder: str) -> list[Row]:
    return compare(study, "default", folder, "--method", "turnout", "--model", f"{study.model},small")


def standings(study: Study, folder: str) -> dict[str, Row]:
    every = depth(study)
    rows = [row for row in papers_methods(study, folder) if row["layers"] == every]
    named = {method: find(rows, method=method) for method in METHODS[:2]}
    named |= {method: find(rows, method=method, normalised="true") for method in STATISTICS}
    named |= {f"{method}, raw": find(rows, method=method, normalised="false") for method in STATISTICS}
    return named | dict(zip(["turnout", "turnout, MiniLM"], default_method(study, folder), strict=True))


def levels(study: Study) -> None:
    """Tables 2, 3 and 6 to 9."""
    for folder in folders(study):
        papers_methods(study, folder)
    by_folder = {folder: standings(study, folder) for folder in folders(study)}
    level1 = by_folder.pop("level1")
    header = [test["test"].removeprefix("test_") for test in level1["turnout"]["tests"]]
    rows = [[name, *(cell(test["accuracy"]) for test in row["tests"])] for name, row in level1.items()]
    print_table("Level 1", ["", *header], rows)
    for folder, named in by_folder.items():
        tests = {name: row["tests"][0] for name, row in named.items()}
        routes = list(tests["turnout"]["recall"])
        rows = [
            [name, cell(test["balanced_accuracy"])]
            + [cell(test["recall"][route], deviation=False) for route in routes]
            for name, test in tests.items()
        ]
        print_table(folder, ["", "mean", *routes], rows)
    named = by_folder.get("level2_math", level1)
    rows = [
        [
            name,
            str(row["parameters"]),
            f"{row['head_bytes'] / 1e6:.2f}",
            cell(row["tests"][0]["calibration_error"]),
        ]
        for name, row in named.items()
    ]
    print_table("Table 1", ["", "Learned numbers", "MB", "Calibration error"], rows)


def sweep(study: Study, name: str, x: str, lines: dict[str, dict[int, Row]], log: str = "") -> None:
    tests = [test["test"] for test in next(iter(lines[STATISTICS[0]].values()))["tests"]]
    titled: dict[str, dict[str, Line]] = {}
    for test in [test for test in SWEPT_TESTS if test in tests] or tests[:3]:
        at = tests.index(test)
        titled[test.removeprefix("test_")] = {
            method: [(value, 100 * row["tests"][at]["accuracy"]["mean"]) for value, row in rows.items()]
            for method, rows in lines.items()
        }
    line_panels(study.out / f"{name}.svg", x, "accuracy, %", titled, log)
    for title, panel in titled.items():
        rows = [[method, *(f"{at:g}: {y:.1f}" for at, y in points)] for method, points in panel.items()]
        print_table(f"{title} by {x}", [""] * len(rows[0]), rows)


def layers(study: Study) -> None:
    """Figures 3 and 8."""
    rows, counts = papers_methods(study, "level1"), layer_counts(study)
    lines = {m: {n: find(rows, method=m, layers=n, normalised="true") for n in counts} for m in STATISTICS}
    counts = counts[: counts.index(round(depth(study) * 6 / 15)) + 1]
    flags = ["--method", "turnout", "--model", study.model, "--layers", ",".join(map(str, counts))]
    lines["turnout"] = dict(zip(counts, compare(study, "default-layers", "level1", *flags), strict=True))
    sweep(study, "normstat-layers", "layers", lines)


def lengths(study: Study) -> None:
    """Figures 4 and 10, on the first 12 layers and half the rows."""
    flags = ["--model", study.model, "--max-tokens", ",".join(map(str, LENGTHS))]
    statistics = ["--method", ",".join(STATISTICS), "--set", "normalised=true"]
    rows = compare(study, "lengths", "level1", *flags, *statistics, share=0.5)
    rows += compare(study, "default-lengths", "level1", *flags, "--method", "turnout", share=0.5)
    lines = {m: {n: find(rows, method=m, max_tokens=n) for n in LENGTHS} for m in [*STATISTICS, "turnout"]}
    sweep(study, "normstat-lengths", "most tokens", lines, "x")


def block_means(study: Study, method: str, blocks: Path) -> dict[str, list[list[float]]]:
    """Each block of prompts is a route, so a router file holds each block's statistics."""
    router = study.out / "blocks.turnout"
    flags: list[Argument] = ["--method", method, "--model", study.model, "--layers", 4, "--max-tokens", 64]
    turnout("train", blocks, "-o", router, *flags, "--set", "normalised=true,projections=q")
    with safe_open(router, "numpy") as file:
        moments, tokens = file.get_tensor("stage.0.moments"), file.get_tensor("stage.0.tokens")
        modules = len(json.loads(file.metadata()["stages"])[0]["taps"])
    router.unlink()
    means = moments.reshape(len(tokens), modules, 2, -1)[:, -1, 0]
    return {"means": means.tolist(), "tokens": tokens[:, None].tolist()}


def convergence(study: Study) -> None:
    """Figures 5 and 9. Two disjoint samples lie sqrt(2) times the error of either apart."""
    size, count = 4, 256
    texts = [row["text"] for row in read_rows(study.data / "level1/train.jsonl") if row["label"] == "code"]
    random = np.random.default_rng(0)
    drawn = random.permutation(len(texts))[: size * count]
    rows = [{"text": texts[row], "label": f"block {place // size}"} for place, row in enumerate(drawn)]
    blocks = write_rows(study.out / "blocks.jsonl", rows)
    lines: dict[str, Line] = {}
    table = []
    for method in STATISTICS[:2]:
        result = study.kept(
            f"blocks-{method}", [blocks, study.model], partial(block_means, study, method, blocks)
        )
        means, tokens = np.array(result["means"]), np.array(result["tokens"])
        points = []
        for merged in (2**power for power in range(8) if 2 ** (power + 1) <= len(means)):
            pairs = (random.permutation(len(means))[: 2 * merged].reshape(2, -1) for _ in range(300))
            gaps = (
                np.subtract(*((means[p] * tokens[p]).sum(0) / tokens[p].sum() for p in pair))
                for pair in pairs
            )
            points.append((merged * size, float(np.mean([np.linalg.norm(gap) for gap in gaps]) / np.sqrt(2))))
        lines[method] = points
        slope = np.polyfit(*np.log(points).T, deg=1)[0]
        table.append([method, f"{points[0][1]:.4f}", f"{points[-1][1]:.4f}", f"{slope:.2f}"])
    lines["N^-0.5"] = [(n, lines["vecstat-kl"][0][1] / 8 * (size / n) ** 0.5) for n, _ in lines["normstat"]]
    line_panels(study.out / "normstat-convergence.svg", "prompts, N", "error of the mean", {"": lines}, "xy")
    print_table("Convergence", ["", f"N = {size}", f"N = {lines['normstat'][-1][0]}", "Slope"], table)


def reading(study: Study) -> None:
    """The choices that the paper leaves open, on the first 12 layers."""
    variants = ["prompt=bare", "sink=true", "prompt=chat", "prompt=chat,sink=true", "projections=q+k+v"]
    variants.append("projections=gate+up+down")
    flags = ["--model", study.model, "--set", "normalised=true"]
    flags += [flag for v in variants for m in STATISTICS for flag in ("--also", f"method={m},{v}")]
    rows = iter(compare(study, "reading", "level2_math", *flags, share=0.5))
    table = [
        [variant, *(cell(next(rows)["tests"][0]["accuracy"]) for _ in STATISTICS)] for variant in variants
    ]
    print_table("level2_math by how a prompt is read", ["", *STATISTICS], table)


def mixed(study: Study) -> None:
    """Figures 2, 6 and 7, as means over 30 pairs of a short program and a word problem."""
    level1 = study.data / "level1"
    programs = [
        row["text"] for row in read_rows(level1 / "test_code_mix.jsonl") if 150 < len(row["text"]) < 300
    ]
    pairs = list(
        zip(programs, (row["text"] for row in read_rows(level1 / "test_gsm8k.jsonl")), strict=False)
    )[:30]
    texts = ["\n\n".join(pair[::order]) for order in (1, -1) for pair in pairs]
    prompts = write_rows(study.out / "mixed.jsonl", [{"text": text} for text in texts])
    train = first_of_each_label(level1 / "train.jsonl", 30, study.out)
    table = []
    for method, calibration in [
        *((m, c) for m in METHODS for c in ("none", "fitted")),
        ("turnout", "fitted"),
    ]:
        training: list[Argument] = [
            train,
            "--method",
            method,
            "--model",
            study.model,
            "--calibration",
            calibration,
        ]
        training += ["--set", "normalised=true"] if method in STATISTICS else []
        decisions = study.using(f"mixed-{method}", training, "route", "--input", prompts)
        chances = [{c["route"]: c["probability"] for c in decision["candidates"]} for decision in decisions]
        shares = np.array([[chance[route] for route in ("code", "math", "text")] for chance in chances])
        row = [method, calibration]
        for half in np.split(shares, 2):
            split = (half[:, :2].min(1) >= 0.1) & (half[:, 2] < half[:, :2].min(1))
            row += [" / ".join(f"{100 * share:.0f}" for share in half.mean(0)), f"{split.sum()}"]
        table.append(row)
    print_table(
        "Mixed intents: code / math / text", ["", "", "Code first", "Split", "Math first", "Split"], table
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the rows a label; 30 takes them all"
    )
    parts = [levels, layers, lengths, convergence, reading, mixed]
    run_parts(parser, {part.__name__: part for part in parts})


if __name__ == "__main__":
    main()
