"""Redoes the tables and figures of the LatentGate paper, as Markdown and SVG.

DATA holds clinc150/. The agents are those of bench/agents100, or of a folder laid out like it.
"""

import argparse
import json
import re
import statistics
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from common import Row, read_rows, turnout, write_rows
from tables import baselines
from tables.figures import panels, save, trade_off
from tables.study import Argument, Study, cell, print_table, run_parts

SIZES = [10, 25, 50, 75, 100]
COMPONENTS = [4, 8, 16, 32, 64, 128, 256]
TOP = ["accuracy", "top_3", "top_5", "top_10", "confidence_right", "confidence_wrong", "calibration_error"]
TOP_HEADER = ["Top-1", "Top-3", "Top-5", "Top-10", "Sure if right", "If wrong", "Calibration error"]


def agents(study: Study, kind: str) -> Path:
    rows = [
        row | {"domain": file.parent.name}
        for file in sorted(study.options.agents.glob(f"*/{kind}.jsonl"))
        for row in read_rows(file)
    ]
    return write_rows(study.out / f"agents_{kind}.jsonl", rows)


def agent_tests(study: Study) -> list[Path]:
    return [agents(study, "test"), agents(study, "reworded")]


def on_agents(study: Study, name: str, *flags: Argument) -> list[Row]:
    return study.compare(name, agents(study, "train"), agent_tests(study), *flags)


def also(*contenders: str) -> list[Argument]:
    return [flag for contender in contenders for flag in ("--also", contender)]


def accuracies(row: Row, *, deviation: bool = False) -> list[str]:
    return [cell(test["accuracy"], deviation=deviation) for test in row["tests"]]


def chosen(study: Study) -> Row:
    """LatentGate with its layer and k from the folds."""
    return on_agents(study, "chosen", "--method", "latentgate", "--model", study.model, "--seeds", 1)[0]


def as_chosen(study: Study) -> str:
    settings = chosen(study)["settings"]
    return f"layer={settings['layer']},k={settings['k']}"


def main_contenders(study: Study) -> dict[str, str]:
    latentgate = f"method=latentgate,model={study.model}"
    return {
        "cosine to examples, MiniLM": "method=cosine-examples",
        "cosine to centroids, MiniLM": "method=cosine-centroids",
        "LatentGate, k = 16": f"{latentgate},layer={chosen(study)['layers']},k=16",
        "LatentGate": f"{latentgate},{as_chosen(study)}",
        "default, decoder": f"method=turnout,model={study.model}",
        "default, small": "method=turnout,model=small",
        "default, accurate": "method=turnout,model=accurate",
    }


def results(study: Study) -> None:
    """Tables 2, 5 and 8, the first row of Table 11, and Figure 1. It is timed, so run nothing else."""
    named = main_contenders(study)
    flags: list[Argument] = ["--seeds", 1, "--timed", 200, "--threads", 1, *also(*named.values())]
    rows = dict(zip(named, on_agents(study, "results", *flags), strict=True))
    table = [
        [name, *accuracies(row), cell(row["tests"][1]["top_3"], deviation=False), row["parameters"]]
        for name, row in rows.items()
    ]
    print_table("Table 2", ["", "In domain", "Reworded", "Its top-3", "Parameters"], table)
    stages = ["tokenize", "model", "transform", "head", "whole"]
    table = [
        [name, *(f"{1e3 * row['seconds'][stage]:.3f}" for stage in stages), f"{row['cost_per_million']:.3f}"]
        for name, row in rows.items()
    ]
    print_table("Tables 5 and 8, in ms", ["", *stages, "Cost of a million"], table)
    points = {
        name: (1e3 * row["seconds"]["whole"], 100 * row["tests"][1]["accuracy"]["mean"])
        for name, row in rows.items()
    }
    trade_off(study.out / "latentgate-trade-off.svg", "median ms, one thread", "reworded accuracy, %", points)


def backbones(study: Study) -> None:
    """Table 9, and the backbones of Table 2."""
    rows = [chosen(study)]
    for model in study.options.backbones:
        flags: list[Argument] = ["--method", "latentgate", "--model", model, "--set", "layer=7"]
        rows += on_agents(study, "backbone", *flags, "--seeds", 1)
    table = [
        [
            row["method"],
            row["model"],
            row["layers"],
            row["settings"].get("k", ""),
            cell(row["held_out_accuracy"], deviation=False),
            *accuracies(row),
        ]
        for row in rows
    ]
    print_table("Table 9", ["", "Model", "Layer", "k", "On its folds", "In domain", "Reworded"], table)


def peers(study: Study) -> None:
    """TF-IDF with an SVM, and SetFit if asked."""
    train, tests, clinc = agents(study, "train"), agent_tests(study), study.data / "clinc150"
    rows = {"TF-IDF, SVM": baselines.tfidf_svm(train, tests)}
    rows["TF-IDF, SVM"] += baselines.tfidf_svm(clinc / "train.jsonl", [clinc / "test.jsonl"])
    if pairs := study.options.setfit:
        rows["SetFit"] = study.kept(
            "setfit", [train, *tests, pairs], partial(baselines.setfit, train, tests, pairs)
        )
    table = [[name, *(f"{100 * score:.1f}" for score in scores)] for name, scores in rows.items()]
    print_table("Peers", ["", "In domain", "Reworded", "CLINC150"], table)


def scale(study: Study) -> None:
    """Table 3, over three draws of the agents. The layer is the one chosen for all of them."""
    layer, lines = chosen(study)["layers"], {}
    for name, flags in {
        "LatentGate": ["--method", "latentgate", "--model", study.model, "--set", f"layer={layer}"],
        "cosine to centroids": ["--method", "cosine-centroids"],
        "default, small": ["--method", "turnout", "--model", "small"],
    }.items():
        lines[name] = on_agents(study, "scale", *flags, "--routes", ",".join(map(str, SIZES)))
    table = [[name, *(" / ".join(accuracies(row)) for row in rows)] for name, rows in lines.items()]
    print_table("Table 3: in domain / reworded", ["", *SIZES], table)
    spread = max(test["accuracy"]["deviation"] for rows in lines.values() for test in rows[0]["tests"])
    print(f"\nThe largest deviation at {SIZES[0]} agents is {100 * spread:.1f}.")


def llm(study: Study) -> None:
    """The LLM rows of Tables 2, 3 and 5, on one reworded query an agent. Skipped without --llm."""
    if not study.options.llm:
        return
    described = write_rows(study.out / "agents_described.jsonl", read_rows(agents(study, "routes")))
    flags: list[Argument] = [
        "--method",
        "llm",
        "--set",
        study.options.llm.replace("model=", "llm-model="),
        "--seeds",
        1,
        "--test-examples",
        1,
    ]
    rows = study.compare(
        "llm", described, [agents(study, "reworded")], *flags, "--routes", study.options.llm_agents
    )
    table = [
        [
            row["routes"],
            *accuracies(row),
            f"{row['input_tokens']:.0f}",
            f"{row['output_tokens']:.0f}",
            f"{1000.0 * row['seconds']['whole']:.0f}",
        ]
        for row in rows
    ]
    print_table("An LLM", ["Agents", "Reworded", "Tokens read", "Written", "Median ms"], table)


def ablations(study: Study) -> None:
    """Table 4, at the paper's k and at the chosen one, and the sweeps of layer and k."""
    layer, best = chosen(study)["layers"], int(chosen(study)["settings"]["k"])
    changes = ["pooling=mean", "pooling=first", "pooling=last", "pooling=max", "transform=none"]
    changes += ["transform=scaler", "transform=pca", "probe=mlp", "sink=true"]
    common: list[Argument] = ["--model", study.model, "--seeds", 1]
    base = f"method=latentgate,layer={layer}"
    sizes = sorted({16, best})
    rows = iter(
        on_agents(study, "ablations", *common, *also(*(f"{base},k={k},{c}" for c in changes for k in sizes)))
    )
    table = [[change, *(" / ".join(accuracies(next(rows))) for _ in sizes)] for change in changes]
    print_table("Table 4: in domain / reworded", ["", *(f"k = {k}" for k in sizes)], table)

    sweep = [
        "--method",
        "latentgate",
        "--set",
        f"layer={layer}",
        "--sweep",
        "k=" + ",".join(map(str, COMPONENTS)),
    ]
    by_k = on_agents(study, "components", *common, *sweep)
    print_table("By k", COMPONENTS, [[" / ".join(accuracies(row)) for row in by_k]])


def errors(study: Study) -> None:
    """Section 6.6 and Table 10. A mistake's kind follows from the labels; nobody read the queries."""
    reworded = agents(study, "reworded")
    rows = read_rows(reworded)
    domains = {row["label"]: row["domain"] for row in rows}
    table = []
    for name, flags in {
        "LatentGate": ["--method", "latentgate", "--model", study.model, "--set", as_chosen(study)],
        "default, small": ["--model", "small"],
    }.items():
        decisions = study.using("errors", [agents(study, "train"), *flags], "route", "--input", reworded)
        kinds: dict[str, list[str]] = {"borrowed": [], "neighbour": [], "other": []}
        verdicts: Counter[bool] = Counter()
        for row, decision in zip(rows, decisions, strict=True):
            if (first := decision["candidates"][0]["route"]) == row["label"]:
                continue
            near = "neighbour" if domains[first] == row["domain"] else "other"
            kinds["borrowed" if first == row["borrows"] else near].append(
                f"{row['text']} ({row['label']} -> {first})"
            )
            verdicts[decision["verdict"] == "routed"] += 1
        counts = [*map(len, kinds.values()), verdicts[False]]
        table.append([name, verdicts.total(), *(f"{count / verdicts.total():.0%}" for count in counts)])
        print(f"\n{name}:", *(f"{kind}: {texts[0]}" for kind, texts in kinds.items() if texts), sep="\n  ")
    header = [
        "",
        "Mistakes",
        "To the agent whose words it borrows",
        "Else in its domain",
        "Elsewhere",
        "Not routed",
    ]
    print_table("Kinds of error", header, table)


def clinc_chosen(study: Study) -> Row:
    clinc = study.data / "clinc150"
    flags: list[Argument] = [
        "--method",
        "latentgate",
        "--model",
        study.model,
        "--seeds",
        1,
        "--calibration",
        "none",
    ]
    return study.compare("clinc", clinc / "train.jsonl", [clinc / "test.jsonl"], *flags)[0]


def clinc150(study: Study) -> None:
    """Section 6.2 and Table 11, with uncalibrated confidences, and whitening's effect on MiniLM."""
    clinc = study.data / "clinc150"
    minilm = "method=latentgate,model=small,layer=6,calibration=none"
    named = {f"MiniLM, whitened, k = {k}": f"{minilm},k={k}" for k in (16, 64, 256)}
    named |= {
        "MiniLM, no transform": f"{minilm},transform=none",
        "default, small": "method=turnout,model=small",
    }
    rest = study.compare(
        "clinc-minilm", clinc / "train.jsonl", [clinc / "test.jsonl"], "--seeds", 1, *also(*named.values())
    )
    first = clinc_chosen(study)
    rows = {f"LatentGate, layer {first['layers']}, k = {first['settings']['k']}": first}
    rows |= dict(zip(named, rest, strict=True))
    table = [
        [name, *(cell(row["tests"][0][score], deviation=False) for score in TOP), row["parameters"]]
        for name, row in rows.items()
    ]
    print_table("CLINC150", ["", *TOP_HEADER, "Parameters"], table)


def geometry(study: Study) -> None:
    """Table 1, section 3.3 and Figure 3, on in-domain test rows."""
    train, test, clinc = agents(study, "train"), agents(study, "test"), study.data / "clinc150"
    decoder: list[Argument] = ["--method", "latentgate", "--model", study.model, "--set"]
    cases: dict[str, tuple[list[Argument], Path]] = {
        f"agents, {as_chosen(study)}": ([train, *decoder, as_chosen(study)], test),
        "agents, layer 7, k = 16": ([train, *decoder, "layer=7,k=16"], test),
        "agents, layer 15, k = 16": ([train, *decoder, "layer=15,k=16"], test),
        "agents, default, small": ([train, "--model", "small"], test),
        "10-shot CLINC150, layer 7, k = 256": (
            [clinc / "train_10shot.jsonl", *decoder, "layer=7,k=256"],
            clinc / "test.jsonl",
        ),
    }
    found = {
        name: study.using("geometry", training, "inspect", rows, "--no-advice")[0]["geometry"]
        for name, (training, rows) in cases.items()
    }
    table = [
        [
            name,
            *(
                f"{one[space][part]:.3f}"
                for space in ("before", "after")
                for part in ("within", "between", "gap")
            ),
            f"{one['after']['gap'] / one['before']['gap']:.0f}",
            f"{sum(one['before']['spectrum'][:3]):.0%}",
        ]
        for name, one in found.items()
    ]
    header = [
        "",
        "Within",
        "Between",
        "Gap",
        "Whitened: within",
        "Between",
        "Gap",
        "Times",
        "Top three components",
    ]
    print_table("Table 1", header, table)
    draw_geometry(found["agents, layer 7, k = 16"], read_rows(test), study.out / "latentgate-geometry.svg")


def draw_geometry(found: Row, rows: list[Row], file: Path) -> None:
    by_domain = [found["routes"].index(label) for label in dict.fromkeys(row["label"] for row in rows)]
    figure, axes = panels(3)
    for axis, space in zip(axes, ("before", "after"), strict=False):
        cosines = np.array(found[space]["similarity"], dtype=float)[np.ix_(by_domain, by_domain)]
        figure.colorbar(axis.imshow(cosines, interpolation="none"), shrink=0.75)
        axis.set(title=f"Cosines {space} whitening", xticks=[], yticks=[], xlabel="agents, by domain")
        shares = found[space]["spectrum"][:16]
        axes[2].plot(range(1, len(shares) + 1), shares, marker="o", markersize=3, label=space)
    axes[2].set(title="Share of variance", xlabel="component", yscale="log")
    axes[2].legend(frameon=False)
    save(figure, file)


def warm_start(study: Study) -> None:
    """Section 4.4: one misrouted query at a time, into the same router. It is timed, so run nothing else."""
    router, learned, lesson = (
        study.out / "warm.turnout",
        study.out / "learned.turnout",
        study.out / "lesson.jsonl",
    )
    reworded, table = agents(study, "reworded"), []
    for settings in dict.fromkeys([f"layer={chosen(study)['layers']},k=16", as_chosen(study)]):
        turnout(
            "train",
            agents(study, "train"),
            "-o",
            router,
            "--method",
            "latentgate",
            "--model",
            study.model,
            "--set",
            settings,
        )
        decisions = turnout("route", router, "--input", reworded, "--json").splitlines()
        pairs = zip(read_rows(reworded), map(json.loads, decisions), strict=True)
        wrong = [row for row, decision in pairs if decision["candidates"][0]["route"] != row["label"]][::10]
        outputs = [
            turnout("learn", router, write_rows(lesson, [row]), "-o", learned, "--overwrite") for row in wrong
        ]
        times = [float(time) for output in outputs for time in re.findall(r"in ([\d.]+) ms", output)]
        mended = sum("100.0% of the examples" in output for output in outputs)
        table.append([settings, f"{statistics.median(times):.0f}", f"{mended} of {len(wrong)}"])
    print_table("Warm start", ["", "Median ms, forward pass included", "Then right"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=Path, default=Path(__file__).parent / "agents100")
    larger = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B")]
    parser.add_argument(
        "--backbones", nargs="*", default=larger, help="more decoders, read at the paper's layer 7"
    )
    parser.add_argument("--llm", metavar="url=URL,model=NAME", help="an OpenAI-compatible endpoint")
    parser.add_argument("--llm-agents", default="10,25", metavar="N,N", help="how many agents it is shown")
    parser.add_argument(
        "--setfit", type=int, metavar="PAIRS", help="tune SetFit on this many pairs an example"
    )
    parts = [geometry, results, peers, backbones, scale, llm, ablations, errors, clinc150, warm_start]
    run_parts(parser, {part.__name__.replace("_", "-"): part for part in parts})


if __name__ == "__main__":
    main()
