"""The main job on real scans in three planes, of 1 to 16 slices and with series missing, on the fused kernels."""

import signal

import pytest
from runs import config, figures, metrics, table
from sklearn.metrics import accuracy_score


@pytest.mark.slow
def test_a_run_is_stopped_resumed_evaluated_and_predicts(mri, shared, tmp_path):
    data, run = shared / "data/tumours/manifest.csv", tmp_path / "run"
    command = [
        "fit",
        data,
        "--task",
        "tumour",
        "--size",
        96,
        "--epochs",
        6,
        "--device",
        "cpu",
        "--resume",
        "--out",
        run,
    ]
    with mri.start(*command) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/6"))
        process.send_signal(signal.SIGTERM)
        assert "Stopped" in process.stderr.read()
    said = mri(*command).stderr
    assert "Resuming in epoch" in said and "plain path" not in said
    assert [line["epoch"] for line in metrics(run)] == [1, 2, 3, 4, 5, 6] and (run / "report.html").exists()
    assert config(run)["fuse-layers"] and config(run)["fuse-pooling"] and config(run)["norm"] == "frozen"

    accuracy = figures(mri, "evaluate", run, data, "--split", "test")["labels"]["tumour"]["accuracy"]
    mri("predict", run, data, "--split", "test", "--out", tmp_path / "test.csv")
    truth, rows = {row["id"]: row["tumour"] for row in table(data)}, table(tmp_path / "test.csv")
    print(f"accuracy {accuracy:.3f} on {len(rows)} test exams")
    assert accuracy == pytest.approx(
        accuracy_score([truth[row["id"]] for row in rows], [row["tumour_class"] for row in rows])
    )
    # The commonest class is 0.38 of the exams.
    assert accuracy > 0.65
