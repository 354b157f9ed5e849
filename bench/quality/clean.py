"""The tables on the data sets as they are published."""

from dataclasses import replace

from quality import metrics
from quality.data import INTENT_SETS, by_label
from quality.lab import Training
from quality.report import Figure
from quality.study import Study, title

# In the order of INTENT_SETS.
ACCURACY_TARGETS = {
    ("small", "full"): (96.3, 93.9, 92.5),
    ("small", "10"): (91.7, 86.3, 85.2),
    ("accurate", "full"): (97.1, 94.5, 92.5),
    ("accurate", "10"): (93.8, 87.7, 86.0),
}
BEST_FINE_TUNED = {"full": (97.8, 94.8, 94.3), "10": (94.8, 89.8, 87.4)}
MAX_CALIBRATION_ERROR = {"full": 0.025, "10": 0.05}
MIN_ROUTED_IN_BUDGET = {"clinc150": 90, "banking77": 80}
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODER_TARGETS = {"level2_code": 99, "level2_math": 77, "level2_lang": 99.9}


def accuracy_table(study: Study) -> None:
    study.report.table("Accuracy", "accuracy", "calibration error", "best fine-tuned")
    for model in study.models:
        for name, shots in study.selected():
            outcomes = study.lab.route(
                Training(study.data.train(name, shots), model), study.data.queries(name)
            )
            column = INTENT_SETS.index(name)
            study.report.row(
                f"{model}, {title(name, shots)}",
                Figure(metrics.accuracy(outcomes), least=ACCURACY_TARGETS[model, shots][column]),
                Figure(metrics.calibration_error(outcomes), most=MAX_CALIBRATION_ERROR[shots], digits=3),
                BEST_FINE_TUNED[shots][column],
            )


def scope_table(study: Study) -> None:
    study.report.table("Scope", "AUROC", "routed right", "in scope, rejected", "out of scope, routed")
    name, data, lab = "clinc150", study.data, study.lab

    def row(
        label: str,
        training: Training,
        *,
        auroc: float | None = None,
        right: float | None = None,
        rejected: float | None = None,
        routed: float | None = None,
    ) -> None:
        negatives = data.negatives(trained_on_some=any(each["label"] == "oos" for each in training.rows))
        inside, outside = lab.route(training, data.queries(name)), lab.route(training, negatives)
        study.report.row(
            label,
            Figure(metrics.auroc(inside, outside), least=auroc),
            Figure(metrics.routed_right(inside), least=right),
            Figure(metrics.rejected(inside), most=rejected),
            Figure(metrics.routed(outside), most=routed),
        )

    for _, shots in study.selected([name]):
        training = study.training(name, shots)
        if shots == "full":
            row(title(name, shots), training, auroc=97.8, right=88, rejected=5, routed=20)
        else:
            five = [example for examples in by_label(training.rows).values() for example in examples[:5]]
            row(title(name, "5"), replace(training, rows=five), rejected=10)
            row(title(name, shots), training)
        # Negatives must better what the same queries score without them.
        unseen = data.negatives(trained_on_some=True)
        without = metrics.auroc(lab.route(training, data.queries(name)), lab.route(training, unseen))
        with_negatives = replace(training, rows=training.rows + data.read(name, "oos_train"))
        row(f"{title(name, shots)}, with negatives", with_negatives, auroc=without)


def early_exit_table(study: Study) -> None:
    columns = "leave at layer 0", "accuracy, off", "accuracy, on", "AUROC, off", "AUROC, on"
    study.report.table("Early exit", *columns)
    for name, shots in study.selected():
        training, judged = study.training(name, shots), (name, shots) == ("clinc150", "full")
        on, off = (study.lab.route(training, study.data.queries(name), early_exit=e) for e in (True, False))
        auroc_off = auroc_on = None
        if name == "clinc150":
            negatives = study.data.negatives()
            auroc_off = metrics.auroc(off, study.lab.route(training, negatives, early_exit=False))
            auroc_on = Figure(
                metrics.auroc(on, study.lab.route(training, negatives)),
                least=auroc_off - 0.3 if judged else None,
            )
        study.report.row(
            title(name, shots),
            Figure(metrics.left_at_layer_0(on), least=60 if judged else None),
            metrics.accuracy(off),
            Figure(metrics.accuracy(on), least=metrics.accuracy(off) - 0.2 if judged else None),
            auroc_off,
            auroc_on,
        )


def budget_table(study: Study) -> None:
    study.report.table(
        "Error budget", "error among routed", "routed", note="--max-error 0.02, queries in scope"
    )
    for name, shots in study.selected(MIN_ROUTED_IN_BUDGET):
        training = replace(study.training(name, shots), options=("--max-error", "0.02"))
        queries = study.data.queries(name)
        if name == "clinc150":
            validation = study.data.read(name, "val")
            if study.data.validation:
                # Rows that set the thresholds cannot also judge them.
                validation, queries = validation[::2], validation[1::2]
            training = replace(training, validation=validation)
        outcomes = study.lab.route(training, queries)
        judged = shots == "full"
        study.report.row(
            title(name, shots) + (", --validate" if training.validation else ""),
            Figure(metrics.error_among_routed(outcomes), most=2.5 if judged else None),
            Figure(metrics.routed(outcomes), least=MIN_ROUTED_IN_BUDGET[name] if judged else None),
        )


def decoder_table(study: Study) -> None:
    other_model_table(study, DECODER, DECODER_TARGETS)


def multilingual_table(study: Study) -> None:
    other_model_table(study, "multilingual", {"xsid": 82})


def other_model_table(study: Study, model: str, targets: dict[str, float]) -> None:
    study.report.table(f"With {model}", "accuracy", "calibration error", "leave at layer 0")
    for name, target in targets.items():
        if name in study.sets:
            outcomes = study.lab.route(Training(study.data.train(name), model), study.data.queries(name))
            study.report.row(
                name,
                Figure(metrics.accuracy(outcomes), least=target),
                Figure(metrics.calibration_error(outcomes), digits=3),
                metrics.left_at_layer_0(outcomes),
            )
