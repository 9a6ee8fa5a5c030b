"""What a release stored and printed. As a script, it packs that for the tests:

    released.py PROGRAM SOURCES tests/stored_runs/COMMIT.tar.xz

An archive is never made again: it stands for what users have.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from study import write_study

COMMON = ["--size", "16", "--precision", "fp32", "--device", "cpu", "--epochs", "2", "--batch-size", "3"]
SMALL = ["--encoder", "small"]
# Each holds several kinds at once, since weights are large.
STORED = {
    "attention-adjacent-classes-series-ema": [
        *SMALL,
        "--pooling",
        "attention",
        "--adjacent",
        "--task",
        "tear,grade",
        "--ema",
        "0.9",
    ],
    "folds-frozen": [*SMALL, "--folds", "2", "--freeze-encoder", "--augment", "0", "--series", "a"],
    "unet": ["--segment", "--series", "a", "--keep", "last", "--lr", "0.02"],
}


def store(run, folder, name, options):
    """Leaves a run, what it predicts, and the metrics of one more epoch. `run` calls the program in `folder`."""
    run("fit", "data/manifest.csv", *COMMON, *options, "--out", name)
    target = f"{name}.masks" if "--segment" in options else f"{name}.csv"
    run("predict", name, "data/manifest.csv", "--precision", "fp32", "--out", target)
    longer = shutil.copytree(folder / name, folder / "longer")
    run("fit", "data/manifest.csv", "--config", f"{name}/config.toml", "--resume", "--epochs", "3", "--out", "longer")
    shutil.move(longer / "metrics.jsonl", folder / f"{name}.longer.jsonl")
    shutil.rmtree(longer)
    for spare in (folder / name).rglob("checkpoint.previous.safetensors"):
        spare.unlink()


def fields_of(value, path=""):
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in {f"{path}/{key}"} | fields_of(item, f"{path}/{key}")}
    return {field for item in value for field in fields_of(item, path + "[]")} if isinstance(value, list) else set()


def interface_of(run):
    """Every command's flags and choices, and the fields of all JSON, for a folder with the stored runs."""
    found = {}
    for command in re.findall(r"^  (\w+)", run("--help").partition("SUBCOMMANDS:")[2], re.MULTILINE):
        heads = re.findall(r"^ {2,10}(-.*?)(?:  [A-Z]|$)", run(command, "--help").replace(",  ", ", "), re.MULTILINE)
        found[command] = {flag for head in heads for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", head)}
        for flag, choices in re.findall(r"(--[\w-]+) ([\w-]+(?:\|[\w-]+)+)", " ".join(heads)):
            found[command] |= {f"{flag} {choice}" for choice in choices.split("|")}
    labels, folds, masks = STORED
    for command in (
        ["inspect", "data/manifest.csv", "--size", "16"],
        ["inspect", "data/scans/0a.nii", "--size", "16"],
        ["score", f"{labels}.csv", "--against", f"{labels}/predictions.csv"],
        ["score", f"{folds}/predictions.csv", "--by", "fold"],
        ["evaluate", labels, "data/manifest.csv"],
        ["evaluate", masks, "data/manifest.csv"],
    ):
        found[" ".join(command)] = fields_of(json.loads(run(*command, "--json")))
    return {name: sorted(words) for name, words in found.items()}


def main(program, sources, archive):
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as cache:
        folder = Path(name)

        def run(*words):
            done = subprocess.run(
                [program, *words],
                cwd=folder,
                env={"XDG_CACHE_HOME": cache},
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            return done.stdout

        write_study(folder / "data")
        for name, options in STORED.items():
            store(run, folder, name, options)
        (folder / "interface.json").write_text(json.dumps(interface_of(run), indent=1))
        for file in [*folder.rglob("run.json"), *folder.rglob("report.html")]:
            file.write_text(file.read_text().replace(str(folder), "/study"))
        shutil.copytree(sources / "apps/samples", folder / "samples")
        with tarfile.open(archive, "w:xz", preset=9) as packed:
            for path in sorted(folder.iterdir()):
                packed.add(path, path.name, filter=lambda entry: entry.replace(uname="", gname="", mtime=0, deep=False))


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
