"""fit, evaluate and predict as a user meets them."""

import json
import os
import pty
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import tomllib
from runs import QUICK, column, metrics, table
from sklearn.metrics import roc_auc_score


@pytest.fixture(scope="module")
def manifest(mri, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit") / "my phantoms"
    mri("synth", folder, "--train", 24, "--valid", 12, "--test", 6, "--size", 32)
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def trained(mri, manifest):
    run = manifest.parent.parent / "the run's folder"
    return run, mri(
        "fit",
        manifest,
        *QUICK,
        "--epochs",
        4,
        "--batch_size",
        4,
        "--keep",
        "best",
        "--flip",
        "horizontal",
        "--out",
        run,
    )


def write_noise(folder, rows, header="id,path,patient,split,sick"):
    """A manifest over stacks of noise named 0.npy, 1.npy and so on."""
    for number in range(len(rows)):
        np.save(folder / f"{number}.npy", np.random.default_rng(number).integers(0, 255, (3, 32, 32), np.uint8))
    (folder / "manifest.csv").write_text("\n".join([header, *rows]) + "\n")
    return folder / "manifest.csv"


def test_fit_says_what_it_found_and_what_it_wrote(trained):
    run, done = trained
    for words in [
        "Device: cpu",
        "Precision: fp32",
        "24 train, 12 valid",
        "Label lesion",
        "depth",
        "0.0% padding",
        "front and back",
        "Epoch 4/4",
        "slices/s",
    ]:
        assert words in done.stderr
    assert "\r" not in done.stderr
    for name in ["config.toml", "metrics.jsonl", "predictions.csv", "best.safetensors", "last.safetensors"]:
        assert (run / name).exists()
    assert [line for line in done.stdout.splitlines() if "Wrote" in line] == [f"Wrote {run / 'report.html'}"]


def test_predictions_come_from_the_best_epoch(trained):
    run, done = trained
    epochs = metrics(run)
    assert [line["epoch"] for line in epochs] == [1, 2, 3, 4]
    assert all(line["epoch_seconds"] >= line["train_seconds"] + line["valid_seconds"] for line in epochs)
    assert {"lr", "train_loss", "train_auc", "data_wait_seconds", "padding_fraction"} <= epochs[0].keys()
    best = max(epochs, key=lambda line: (line["valid_auc"]["lesion"], -line["valid_loss"]))
    assert f"Best epoch: {best['epoch']} of 4" in done.stdout

    file = run / "predictions.csv"
    assert list(table(file)[0]) == ["id", "patient", "fold", "lesion_true", "lesion_logit", "lesion_prob", "caveats"]
    logits = column(file, "lesion_logit")
    assert roc_auc_score(column(file, "lesion_true"), logits) == pytest.approx(best["valid_auc"]["lesion"], abs=1e-12)
    assert list(np.argsort(column(file, "lesion_prob"))) == list(np.argsort(logits))


@pytest.mark.parametrize("batching", [["--batch-size", 1], ["--batching", "bucketed"], ["--batching", "padded"]])
def test_predict_repeats_the_validation_logits(mri, trained, manifest, tmp_path, batching):
    run, _ = trained
    mri("predict", run, manifest, "--split", "valid", "--precision", "fp32", *batching, "--out", tmp_path / "new.csv")
    assert [row["id"] for row in table(tmp_path / "new.csv")] == [row["id"] for row in table(run / "predictions.csv")]
    assert column(tmp_path / "new.csv", "lesion_logit") == pytest.approx(
        column(run / "predictions.csv", "lesion_logit"), abs=1e-4
    )


def test_the_printed_command_and_lone_weights_predict(mri, trained, manifest, tmp_path):
    run, done = trained
    mri(*shlex.split(done.stdout.rpartition("To predict: ")[2])[1:], "--precision", "fp32", cwd=tmp_path)
    everyone = {row["id"]: float(row["lesion_logit"]) for row in table(tmp_path / "predictions.csv")}
    assert len(everyone) == 42

    weights = shutil.copy(run / "best.safetensors", tmp_path)
    for exam in table(manifest)[:3]:  # one in each format
        mri("predict", weights, manifest.parent / exam["path"], "--precision", "fp32", "--out", tmp_path / "one.csv")
        (row,) = table(tmp_path / "one.csv")
        assert float(row["lesion_logit"]) == pytest.approx(everyone[exam["id"]], abs=1e-4)
        assert row["lesion_true"] == ""


def test_evaluate_scores_a_split(mri, trained, manifest):
    run, _ = trained
    done = mri("evaluate", run, manifest, "--split", "valid", "--precision", "fp32", "--json")
    score = json.loads(done.stdout)["labels"]["lesion"]
    assert score["auc"] == pytest.approx(max(line["valid_auc"]["lesion"] for line in metrics(run)))
    assert {"auc_low", "auc_high"} <= score.keys()
    assert "trained on" not in done.stderr
    assert "trained on" in mri("evaluate", run, manifest).stderr


def test_the_config_repeats_a_run_with_any_workers_and_storage(mri, trained, manifest, tmp_path):
    run, _ = trained
    assert tomllib.loads((run / "config.toml").read_text())["storage"] == "auto"
    mri(
        "fit",
        manifest,
        "--config",
        run / "config.toml",
        "--workers",
        5,
        "--storage",
        "streamed",
        "--out",
        tmp_path / "again",
    )
    for name in ["predictions.csv", "best.safetensors", "last.safetensors"]:
        assert (tmp_path / "again" / name).read_bytes() == (run / name).read_bytes()

    mri(
        "fit", manifest, "--config", run / "config.toml", "--batch-size", 8, "--epochs", 1, "--out", tmp_path / "larger"
    )
    budgets = [
        tomllib.loads((folder / "config.toml").read_text())["slice-budget"] for folder in (run, tmp_path / "larger")
    ]
    assert budgets[1] == pytest.approx(2 * budgets[0], abs=1)


def test_nothing_is_overwritten(mri, trained, manifest):
    run, _ = trained
    before = {file: file.read_bytes() for file in [*run.rglob("*.*"), manifest]}
    assert "never overwrites" in mri("fit", manifest, *QUICK, "--out", run, status=1).stderr
    for target in (manifest, run / "predictions.csv", run / "best.safetensors"):
        assert "Choose another --out" in mri("predict", run, manifest, "--out", target, status=1).stderr
    assert before == {file: file.read_bytes() for file in before}


def test_a_table_of_truths_is_not_taken_for_predictions(mri, trained, manifest, tmp_path):
    own, text = tmp_path / "own.csv", "id,patient,fold,tear_true,reader\na,a,1,0,first\n"
    own.write_text(text)
    assert "not a table of predictions" in mri("predict", trained[0], manifest, "--out", own, status=1).stderr
    assert own.read_text() == text


def test_every_bad_row_is_listed_before_training(mri, tmp_path):
    rows = [f"e{i},{i}.npy,p{i},{'train' if i < 8 else 'valid'},{i % 2}" for i in range(12)]
    rows[3] = "e3,3.npy,p3,train,maybe"
    rows[9] = "e9,9.npy,p4,valid,1"
    data = write_noise(tmp_path, rows)
    (tmp_path / "1.npy").unlink()
    (tmp_path / "2.npy").write_bytes((tmp_path / "2.npy").read_bytes()[:-100])
    said = mri("fit", data, *QUICK, "--out", tmp_path / "run", status=1).stderr
    for words in ["1.npy", "2.npy", "maybe", "p4"]:
        assert words in said
    assert not (tmp_path / "run").exists()

    mri("fit", data, *QUICK, "--skip-bad", "--epochs", 1, "--out", tmp_path / "run")
    assert {"e1", "e2", "e3"} <= {row["id"] for row in table(tmp_path / "run/skipped.csv")}


def test_a_held_out_fifth_and_renamed_columns_are_found_again(mri, tmp_path):
    data = write_noise(tmp_path, [f"=e{i},{i}.npy,p{i // 2},{i // 2 % 2}" for i in range(30)], "case,path,patient,sick")
    done = mri("fit", data, *QUICK, "--id-column", "case", "--epochs", 1, "--out", tmp_path / "run")
    assert "fifth" in done.stderr
    mri("predict", tmp_path / "run", data, "--split", "valid", "--out", tmp_path / "again.csv")
    ids = [row["id"] for row in table(tmp_path / "again.csv")]
    assert ids == [row["id"] for row in table(tmp_path / "run/predictions.csv")]
    assert len(ids) == 6 and all(name.startswith("'=e") for name in ids)


def test_an_absent_class_is_undefined_and_patience_stops(mri, tmp_path):
    data = write_noise(
        tmp_path, [f"e{i},{i}.npy,p{i},{'train' if i < 6 else 'valid'},{i % 2 * (i < 6)}" for i in range(8)]
    )
    done = mri("fit", data, *QUICK, "--lr", 0, "--norm", "frozen", "--patience", 2, "--out", tmp_path / "run")
    assert [line["valid_auc"]["sick"] for line in metrics(tmp_path / "run")] == [None] * 3
    assert "sick undefined" in done.stdout
    assert "AUC undefined" in mri("evaluate", tmp_path / "run", data, "--split", "valid").stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--task", "lesoin"], "lesoin"),
        (["--epochs", "many"], "--epochs takes a whole number"),
        (["--device", "gpu"], "--device takes"),
        (["--device", "cuda:99"], "Cannot use --device cuda:99"),
        (["--encoder", "alexnet"], "--size 63 or more"),
        (["--encoder", "dinov2", "--weights", "none"], "multiple of 14"),
        (["--segment", "--freeze-encoder"], "cannot be used with --segment"),
        (["--encoder", "resunet"], "needs --segment"),
        (["--preset", "mrnet"], "No pretrained weights"),
        (["--weights", "absent.safetensors"], "absent.safetensors"),
        (["--lr", 10, "--weight-decay", 100, "--lr-scheduler", "constant"], "stopped being finite"),
        (["--memory", 0.005], "--slice-budget"),
    ],
)
def test_bad_options_get_a_message(mri, manifest, tmp_path, options, words):
    assert words in mri("fit", manifest, *QUICK, *options, "--out", tmp_path / "run", status=1).stderr


def test_a_misspelt_key_in_a_config_is_refused(mri, manifest, tmp_path):
    (tmp_path / "my.toml").write_text("batch_size = 4\nepoch = 3\n")
    said = mri("fit", manifest, "--config", tmp_path / "my.toml", "--out", tmp_path / "run", status=1).stderr
    assert 'line 2: There is no option "epoch"' in said


def test_an_automatic_budget_keeps_the_effective_batch(mri, manifest, tmp_path):
    mri(
        "fit", manifest, *QUICK, "--memory", 0.005, "--slice-budget", "auto", "--epochs", 1, "--out", tmp_path / "small"
    )
    mri("fit", manifest, *QUICK, "--slice-budget", "auto", "--epochs", 1, "--out", tmp_path / "large")
    small, large = (tomllib.loads((tmp_path / name / "config.toml").read_text()) for name in ("small", "large"))
    assert small["accumulate"] > large["accumulate"] == 1
    assert small["accumulate"] * small["slice-budget"] == pytest.approx(large["slice-budget"], abs=small["accumulate"])


def test_profile_accounts_for_every_stage(mri, manifest, tmp_path):
    lines = mri("fit", manifest, *QUICK, "--profile", "--out", tmp_path / "run").stdout.splitlines()
    shares = {line.split()[0]: float(line.split()[2].rstrip("%")) for line in lines[1:-1]}
    assert list(shares) == ["read", "copy", "augment", "forward", "backward", "update", "metrics"]
    assert sum(shares.values()) == pytest.approx(100, abs=0.5)
    assert shares[lines[-1].removeprefix("Bottleneck: ").partition(".")[0]] == max(shares.values())
    assert not (tmp_path / "run").exists()


def test_only_a_profile_does_without_a_run_folder(mri, manifest):
    assert "Bottleneck: " in mri("fit", manifest, *QUICK, "--profile").stdout
    assert "--out is required" in mri("fit", manifest, *QUICK, status=1).stderr


def test_a_terminal_gets_a_progress_bar(mri, manifest, tmp_path):
    reader, terminal = pty.openpty()
    # Slow enough steps for the bar to be drawn on any machine.
    options = [
        "--encoder",
        "resnet18",
        "--weights",
        "none",
        "--size",
        64,
        "--threads",
        1,
        "--epochs",
        1,
        "--batch-size",
        2,
        "--device",
        "cpu",
    ]
    command = [
        mri.program,
        "fit",
        manifest,
        *map(str, options),
        "--cache",
        tmp_path / "cache",
        "--out",
        tmp_path / "run",
    ]
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        while b" left" not in shown.partition(b"Epoch 1/1 [")[2]:
            shown += os.read(reader, 4096)  # fails once the program has ended
        process.kill()
    os.close(reader)
    assert b"exams/s" in shown
