"""Routes that share their words and mean opposite things, such as switching a light on and off."""

from collections import Counter

from common import Row, read_rows
from field_parts.scores import cells
from field_parts.study import REALISTIC, Study
from quality.lab import Outcome, Training
from tables.study import print_table

HWU64_PAIRS = (
    ("alarm_set", "alarm_remove"),
    ("audio_volume_up", "audio_volume_down"),
    ("calendar_set", "calendar_remove"),
    ("general_affirm", "general_negate"),
    ("iot_hue_lighton", "iot_hue_lightoff"),
    ("iot_hue_lightup", "iot_hue_lightdim"),
    ("iot_wemo_on", "iot_wemo_off"),
    ("lists_createoradd", "lists_remove"),
)
HEADINGS = ("Routed right", "Ambiguous", "Out of scope", "Routed to the opposite", "Routed elsewhere")


def heading_of(request: Row, outcome: Outcome) -> str:
    if outcome.verdict != "routed":
        return "Ambiguous" if outcome.verdict == "ambiguous" else "Out of scope"
    if outcome.first == request["label"]:
        return "Routed right"
    return "Routed to the opposite" if outcome.first == request["opposite"] else "Routed elsewhere"


def table_row(study: Study, title: str, training: Training, requests: list[Row]) -> list[object]:
    counts = Counter(map(heading_of, requests, study.lab.route(training, requests)))
    shares = (100 * counts[heading] / len(requests) for heading in HEADINGS)
    return [title, study.model_cell(training), len(requests), *cells(shares)]


def opposites(study: Study) -> None:
    opposite = dict(HWU64_PAIRS) | {second: first for first, second in HWU64_PAIRS}
    paired = [
        row | {"opposite": opposite[row["label"]]}
        for row in study.data.queries("hwu64")
        if row["label"] in opposite
    ]
    training = study.training(read_rows(REALISTIC / "opposites/train.jsonl"))
    written = study.scored(REALISTIC / "opposites/traffic")
    cases = [
        (f"HWU64's {len(HWU64_PAIRS)} pairs, full", study.public("hwu64"), paired),
        (f"HWU64's {len(HWU64_PAIRS)} pairs, 10-shot", study.public("hwu64", "10"), paired),
        ("model-written, asked directly", training, [row for row in written if not row["indirect"]]),
        ("model-written, by a negation or a hint", training, [row for row in written if row["indirect"]]),
    ]
    print_table(
        "Opposite routes",
        ["Set", "Model", "Requests", *HEADINGS],
        (table_row(study, *case) for case in cases),
    )
