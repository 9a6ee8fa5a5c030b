"""The bare command beside nnU-Net itself, on a CPU, with nnU-Net's schedule shortened to a fixed time.

    nnunet.py MANIFEST [--minutes 30] [--configuration 3d_fullres]

Both learn from `train` and are scored on `valid`. nnU-Net plans, augments and predicts as it always does, but for
mirrored passes. Its learning rate falls with the clock, which counts only its training. We get a third of that for the
whole command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import nibabel
import numpy as np
from harness import PROGRAM, measured
from studies import table

PEER = """
import json, os, sys, time, torch
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.run.run_training import get_trainer_from_args

if __name__ == "__main__":
    configuration, seconds, images, out = sys.argv[1], float(sys.argv[2]), sys.argv[3], sys.argv[4]
    planning.extract_fingerprints([1], num_processes=2, verbose=False)
    planning.preprocess([1], planning.plan_experiments([1]), [configuration], [2])
    # The convolutions need every core, so workers for augmentation would gain nothing.
    os.environ["nnUNet_n_proc_DA"] = "0"
    trainer = get_trainer_from_args("1", configuration, "all", device=torch.device("cpu"))
    trainer.on_train_start()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    trainer.network.train()
    start, steps = time.monotonic(), 0
    while (done := (time.monotonic() - start) / seconds) < 1:
        trainer.optimizer.param_groups[0]["lr"] = trainer.initial_lr * (1 - done) ** 0.9
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.on_train_end()
    predictor = nnUNetPredictor(
        use_mirroring=False, perform_everything_on_device=False, device=torch.device("cpu"), allow_tqdm=False
    )
    predictor.initialize_from_trained_model_folder(trainer.output_folder_base, ["all"])
    os.makedirs(out)
    predictor.predict_from_files_sequential(images, out)
    print(steps)
"""


def write_raw_folder(manifest, raw):
    """The validation exams are its test set."""
    values = set()
    for row in table(manifest):
        part = {"train": "Tr", "valid": "Ts"}.get(row["split"])
        for column, kind, ending in (("path", "images", "_0000"), ("mask", "labels", "")) if part else ():
            (raw / f"{kind}{part}").mkdir(parents=True, exist_ok=True)
            image = nibabel.load(manifest.parent / row[column])
            image.to_filename(raw / f"{kind}{part}/{row['id']}{ending}.nii.gz")
            values |= set(np.unique(image.dataobj).astype(int).tolist()) if column == "mask" else set()
    labels = {f"c{value}" if value else "background": value for value in sorted(values)}
    described = {"channel_names": {"0": "MRI"}, "labels": labels, "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(described | {"numTraining": len(list((raw / "labelsTr").iterdir()))}))


def mean_dice(*paths):
    return mean(own["dice"] for own in json.loads(measured([PROGRAM, "score", *paths, "--json"])[0])["labels"].values())


def main(arguments, scratch):
    wanted, raw = Path(__file__).parents[2] / "environments/nnunet-peer.txt", scratch / "raw/Dataset001_Study"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", scratch / "peer", "-r", wanted],
        check=True,
    )
    write_raw_folder(arguments.manifest, raw)
    (scratch / "peer.py").write_text(PEER)
    environment = {f"nnUNet_{name}": str(scratch / name) for name in ("raw", "preprocessed", "results")}
    environment |= {"PYTHONPATH": str(scratch / "peer"), "nnUNet_compile": "f"}
    words = [scratch / "peer.py", arguments.configuration, 60 * arguments.minutes, raw / "imagesTs", scratch / "masks"]
    done = subprocess.run(
        [sys.executable, *map(str, words)], env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True
    )
    theirs = mean_dice(scratch / "masks", raw / "labelsTs")
    print(
        f"nnU-Net: Dice {theirs:.4f} after {arguments.minutes:g} minutes and {done.stdout.split()[-1]} steps",
        flush=True,
    )
    options, start = ["--segment", "--minutes", 0.3 * arguments.minutes, "--cache", scratch / "cache"], time.monotonic()
    measured([PROGRAM, "fit", arguments.manifest, *options, "--out", scratch / "run"])
    share = (time.monotonic() - start) / 60 / arguments.minutes
    print(f"Ours: Dice {mean_dice(scratch / 'run/predictions.csv'):.4f} in {share:.2f} of its time (target: 0.33)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--configuration", default="3d_fullres")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
