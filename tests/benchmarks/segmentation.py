"""How soon a segmentation reaches the validation Dice that a plain 3D U-Net in PyTorch has after 12 epochs.

    segmentation.py MANIFEST PEER.py

PEER.py takes the manifest, --epochs and --threads, and prints JSON with train_seconds and valid_dice.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from harness import PROGRAM, measured

if __name__ == "__main__":
    data, script = sys.argv[1:]
    peer = json.loads(measured([sys.executable, script, data, "--epochs", 12, "--threads", 2])[0])
    print(f"The peer: Dice {peer['valid_dice']:.4f} after {peer['train_seconds']:.0f} s of training alone", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        run, start = Path(scratch, "run"), time.monotonic()
        options = ["--segment", "--preset", "auto", "--minutes", 0.4 * peer["train_seconds"] / 60, "--threads", 2]
        measured([PROGRAM, "fit", data, *options, "--cache", Path(scratch, "cache"), "--out", run])
        seconds = time.monotonic() - start
        scores = json.loads(measured([PROGRAM, "score", run / "predictions.csv", "--json"])[0])["labels"]
    print(f"Ours: Dice {mean(own['dice'] for own in scores.values()):.4f} after {seconds:.0f} s for the whole command")
    print(f"That is {seconds / peer['train_seconds']:.2f} of the peer's time")
