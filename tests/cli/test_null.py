"""With shuffled labels there is nothing to learn, so every headline figure must be chance."""

import numpy as np
import pytest
from runs import figures, rows_of, write_table

SHUFFLES, MANY_SHUFFLES = 30, 1000
# The most intervals that may exclude chance. Right ones pass either limit at least 98 times in 100, and ones that
# miss twice as often as they should pass the first 82 times in 100, and the second hardly ever.
MOST_EXCLUDED = {SHUFFLES: 4, MANY_SHUFFLES: 70}
# A head on fixed features learns noise readily, and in a second.
LEARNER = ["--encoder", "small", "--freeze-encoder", "--augment", 0, "--spatial-pooling", "mean", "--lr", 0.03]
FAST = [*LEARNER, "--precision", "fp32", "--device", "cpu", "--threads", 1, "--report", 0]
VALUES = {"binary": ["0", "1"], "classes": ["a", "b", "c"]}
CHANCE = {"auc": 0.5, "balanced_accuracy": 1 / 3, "kappa": 0}


def shuffled(kind, count, seed):
    return np.random.default_rng([len(VALUES[kind]), seed]).permutation(np.resize(VALUES[kind], count))


def by_class(kind, studies):
    """Each study is the figures under `labels`, and the name of its target."""
    suffixes = [""] if kind == "binary" else [f"_{value}" for value in VALUES[kind]]
    return [[labels[target + suffix] for labels, target in studies] for suffix in suffixes]


def judge_means(name, kind, studies):
    outputs = [one for own in by_class(kind, studies) for one in own]
    auc, youden = np.mean([[one["auc"], one["sensitivity"] + one["specificity"]] for one in outputs], 0)
    print(f"{name}, {kind}, {len(studies)} shuffles: AUC {auc:.3f}, sensitivity + specificity {youden:.3f}")
    assert abs(auc - 0.5) <= 0.03 and abs(youden - 1) <= 0.05
    if kind == "classes":
        for figure, chance in CHANCE.items():
            mean = np.mean([labels[target][figure] for labels, target in studies])
            print(f"  {figure} over classes {mean:.3f}")
            assert abs(mean - chance) <= 0.03


def excluding(results, figure, chance):
    return sum(not one[f"{figure}_low"] <= chance <= one[f"{figure}_high"] for one in results)


def judge(name, kind, studies):
    judge_means(name, kind, studies)
    excluded = [excluding(own, "auc", 0.5) for own in by_class(kind, studies)]
    if kind == "classes":
        whole = [labels[target] for labels, target in studies]
        excluded += [excluding(whole, figure, chance) for figure, chance in CHANCE.items()]
    print(f"  excluding chance {excluded}")
    assert max(excluded) <= MOST_EXCLUDED[len(studies)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("design", ["folds", "validation", "test split"])
def test_real_scans_with_shuffled_labels(mri, shared, tmp_path, design, kind):
    scans = rows_of(shared / "data/hippocampus/manifest.csv")
    patients = sorted({row["patient"] for row in scans})
    splits = dict(
        zip(patients, np.resize(["train", "test", "valid", "test", "train", "test"], len(patients)), strict=True)
    )
    if design == "validation":
        splits = {patient: split.replace("test", "valid") for patient, split in splits.items()}
    exams = [
        {name: row[name] for name in ("id", "path", "patient")} | {"split": splits[row["patient"]]} for row in scans
    ]

    def studies_of(seeds):
        """One run, in which each shuffle is a label with a head of its own."""
        labels = {f"y{seed}": shuffled(kind, len(exams), seed) for seed in seeds}
        rows = [row | {name: y[exam] for name, y in labels.items()} for exam, row in enumerate(exams)]
        data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / str(seeds[0])
        options = ["--task", ",".join(labels), "--epochs", 15, "--folds", 5 if design == "folds" else 0]
        mri("fit", data, *FAST, "--size", 32, *options, "--out", run)
        tested = design == "test split"
        command = ["evaluate", run, data, "--split", "test"] if tested else ["score", run / "predictions.csv"]
        scored = figures(mri, *command)["labels"]
        return [(scored, name) for name in labels]

    studies = [study for seed in range(SHUFFLES) for study in studies_of([seed])]
    # Folds are stratified by the label, so there each shuffle needs its own run, and so many would take hours.
    if design != "folds":
        judge_means(design, kind, studies)
        studies += studies_of(range(SHUFFLES, MANY_SHUFFLES))
    judge(design, kind, studies)


@pytest.mark.long
@pytest.mark.parametrize(
    "head",
    [
        ["--epochs", 10],
        ["--preset", "quick", "--spatial-pooling", "layout"],
        pytest.param(["--preset", "auto", "--ridge-encoder", "small", "--epochs", 10], marks=pytest.mark.slow),
    ],
    ids=["trained", "ridge", "auto"],
)
def test_one_run_on_many_shuffled_labels(mri, tmp_path, head):
    """Each label has a head of its own, so one run holds all the shuffles."""
    count = 240
    # Within each fold, which leaves the folds stratified for all labels at once.
    labels = {
        f"{kind}{seed}": np.stack([shuffled(kind, count // 10, 10 * seed + part) for part in range(10)], 1).ravel()
        for kind in VALUES
        for seed in range(SHUFFLES)
    }
    rows = []
    for exam in range(count):
        np.save(tmp_path / f"{exam}.npy", np.random.default_rng(exam).integers(0, 255, (2, 16, 16), np.uint8))
        place = {"split": "test", "fold": ""} if exam % 2 else {"split": "train", "fold": exam // 2 % 5}
        rows.append({"id": exam, "path": f"{exam}.npy"} | place | {name: y[exam] for name, y in labels.items()})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    mri("fit", data, *FAST, "--size", 16, "--task", ",".join(labels), *head, "--folds", 5, "--out", run)
    for command in (["score", run / "predictions.csv"], ["evaluate", run, data, "--split", "test"]):
        scored = figures(mri, *command)["labels"]
        for kind in VALUES:
            judge(command[0], kind, [(scored, f"{kind}{seed}") for seed in range(SHUFFLES)])


@pytest.mark.long
@pytest.mark.parametrize("head", [["--epochs", 10], ["--preset", "quick"]], ids=["trained", "ridge"])
def test_a_run_without_folds_on_many_shuffled_labels(mri, tmp_path, head):
    """The validation exams make the calibration and thresholds that they are scored by. No block has an even mix."""
    sizes, rows = {"train": 60, "valid": 102}, []
    for part, (split, count) in enumerate(sizes.items()):
        labels = {
            f"{kind}{seed}": shuffled(kind, count, 2 * seed + part) for kind in VALUES for seed in range(SHUFFLES)
        }
        for place in range(count):
            exam = len(rows)
            np.save(tmp_path / f"{exam}.npy", np.random.default_rng(exam).integers(0, 255, (2, 16, 16), np.uint8))
            rows.append(
                {"id": exam, "path": f"{exam}.npy", "split": split} | {name: y[place] for name, y in labels.items()}
            )
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    mri("fit", data, *FAST, "--size", 16, "--task", ",".join(labels), *head, "--out", run)
    result = figures(mri, "score", run / "predictions.csv")
    for kind in VALUES:
        judge("without folds", kind, [(result["labels"], f"{kind}{seed}") for seed in range(SHUFFLES)])
    binary = [result["labels"][f"binary{seed}"] for seed in range(SHUFFLES)]
    brier, values = np.mean([[one["brier"], one["ppv"] + one["npv"]] for one in binary], 0)
    print(f"  Brier score {brier:.4f}, PPV + NPV {values:.3f}")
    assert 0.25 <= brier <= 0.27 and abs(values - 1) <= 0.05 and result["caveats"] == []


def shuffled_outcomes(count, seed):
    generator = np.random.default_rng([9, seed])
    time, follow_up = generator.exponential(20, count), generator.uniform(10, 50, count)
    columns = {"n": generator.gamma(4, 1, count), "g": generator.permutation(np.arange(count) % 4)}
    return columns | {"t": np.minimum(time, follow_up), "e": (time < follow_up).astype(int)}


def judge_outcomes(name, studies):
    """Each study is the figures under `labels`, and what follows its targets' names."""
    assert len(studies) == SHUFFLES
    for target, figure, chance, slack in (
        ("n", "pearson", 0, 0.05),
        ("g", "kappa", 0, 0.05),
        ("t", "concordance", 0.5, 0.03),
    ):
        own = [labels[target + suffix] for labels, suffix in studies]
        mean, excluded = np.mean([one[figure] for one in own]), excluding(own, figure, chance)
        print(f"{name}: {figure} {mean:.3f}, excluding chance {excluded}")
        assert abs(mean - chance) <= slack and excluded <= MOST_EXCLUDED[SHUFFLES]


def outcome_options(suffixes):
    def named(*letters):
        return ",".join(letter + suffix for suffix in suffixes for letter in letters)

    return ["--regress", named("n"), "--ordinal", named("g"), "--survival", named("t", "e")]


@pytest.mark.slow
def test_real_scans_with_shuffled_outcomes(mri, shared, tmp_path):
    scans, studies = rows_of(shared / "data/hippocampus/manifest.csv"), {"folds": [], "test split": []}
    for seed in range(SHUFFLES):
        columns, run = shuffled_outcomes(len(scans), seed), tmp_path / str(seed)
        rows = [row | {name: own[exam] for name, own in columns.items()} for exam, row in enumerate(scans)]
        data = write_table(tmp_path / "exams.csv", rows)
        mri("fit", data, *FAST, "--size", 32, *outcome_options([""]), "--epochs", 15, "--folds", 5, "--out", run)
        studies["folds"].append((figures(mri, "score", run / "predictions.csv")["labels"], ""))
        studies["test split"].append((figures(mri, "evaluate", run, data, "--split", "test")["labels"], ""))
    for design, own in studies.items():
        judge_outcomes(design, own)


@pytest.mark.long
def test_one_run_on_many_shuffled_outcomes(mri, tmp_path):
    count, suffixes, rows = 600, list(map(str, range(SHUFFLES))), []
    columns = {name + seed: own for seed in suffixes for name, own in shuffled_outcomes(count, int(seed)).items()}
    for exam in range(count):
        np.save(tmp_path / f"{exam}.npy", np.random.default_rng(exam).integers(0, 255, (2, 16, 16), np.uint8))
        place = {"id": exam, "path": f"{exam}.npy", "split": "train" if exam % 3 else "test"}
        rows.append(place | {name: own[exam] for name, own in columns.items()})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    mri(
        "fit",
        data,
        *FAST,
        "--size",
        16,
        *outcome_options(suffixes),
        "--epochs",
        3,
        "--folds",
        3,
        "--batch-size",
        32,
        "--out",
        run,
    )
    for command in (["score", run / "predictions.csv"], ["evaluate", run, data, "--split", "test"]):
        scored = figures(mri, *command)["labels"]
        judge_outcomes(command[0], [(scored, suffix) for suffix in suffixes])
