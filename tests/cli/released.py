"""What a release stored and printed. As a script, it packs that for the tests:

    released.py PROGRAM SOURCES tests/stored_runs/COMMIT.tar.xz

An archive is never made again: it stands for what users have. Each holds what its release was the first to store.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from manual import help_of
from runs import table, write_table
from study import write_study

COMMON = ["--size", "16", "--precision", "fp32", "--device", "cpu", "--epochs", "2", "--batch-size", "3"]
SMALL = ["--encoder", "small"]
NARROW = "--widths 4,8 --lr 0.03"
OUTCOMES = "--task tear --ordinal stage --regress share --survival days,cyst --times 6 --covariates sex,kg"
# By release. Each run holds several kinds at once, and few have a report, since weights and pictures are large.
COMMANDS = {
    "76181f8": {
        "attention-adjacent-classes-series-ema": "--encoder small --pooling attention --adjacent --task tear,grade "
        "--ema 0.9",
        "folds-frozen": "--encoder small --folds 2 --freeze-encoder --augment 0 --series a",
        "unet": "--segment --series a --keep last --lr 0.02",
    },
    "a6c7556": {
        "blend-classes": "--encoder small --head blend --ridge-encoder small --members 2 --task tear,grade --report 0",
        "ridge-layout-outcomes-folds": f"--encoder small --preset quick {OUTCOMES} --folds 2 --series adc --size 32 "
        "--report 0",
        "resunet-members-mirror-piece": f"--segment {NARROW} --members 2 --mirror --largest-piece 2 --fit crop "
        "--size 24 --report 0",
        "with-masks-outcomes": f"--with-masks {NARROW} {OUTCOMES}",
        "frozen-attention-outcomes": f"--encoder small --freeze-encoder --augment 0 --pooling exam-attention "
        f"{OUTCOMES} --report 0",
    },
}
STORED = {release: {name: words.split() for name, words in runs.items()} for release, runs in COMMANDS.items()}


def write_varied_study(folder):
    """With outcomes and covariates, and with what preparing must level: pixel sizes, hot voxels and a map."""
    manifest = write_study(folder)
    for file in (folder / "scans").iterdir():
        exam = int(re.match(r"\d+", file.name)[0])
        voxels = np.asarray(nibabel.load(file, mmap=False).dataobj).astype(np.int16)
        if file.stem.endswith("b"):
            # Exams of plain noise are so alike that a ridge head would magnify rounding.
            blocks = np.random.default_rng(exam).uniform(0, 30 * (1 + exam % 4), (3, 2, 2)) ** 1.5
            voxels += blocks.repeat(7, 0).repeat(8, 1).repeat(3, 2)[:20, :, : voxels.shape[2]].astype(np.int16) * 4
            voxels[:3], voxels[9, 9, 1] = 0, 20000
        nibabel.Nifti1Image(voxels, np.diag([1 + exam % 3 / 4] * 2 + [3, 1])).to_filename(file)
    rows = [
        {name.replace("path_b", "path_adc"): cell for name, cell in row.items()}
        | {"share": (20 + exam * 7 % 50) / 100, "stage": exam % 4, "days": 1 + exam * 5 % 16}
        | {"sex": "fm"[exam % 2], "kg": "" if exam == 4 else 50 + exam * 11 % 40}
        for exam, row in enumerate(table(manifest))
    ]
    write_table(manifest, rows)


def gives_masks(options):
    return "--segment" in options or "--with-masks" in options


def outputs_of(options, name):
    """The options with which `predict` writes NAME.csv and NAME.masks."""
    masks = ["--out" if "--segment" in options else "--masks", f"{name}.masks"] if gives_masks(options) else []
    return masks + ([] if "--segment" in options else ["--out", f"{name}.csv"])


def store(run, folder, name, options, exports=False):
    """Leaves a run, what it predicts, and the metrics of one more epoch. `run` calls the program in `folder`."""
    run("fit", "data/manifest.csv", *COMMON, *options, "--out", name)
    shares = ["--probabilities"] if exports and gives_masks(options) else []
    run("predict", name, "data/manifest.csv", "--precision", "fp32", *outputs_of(options, name), *shares)
    if exports:
        run("export", name, "--out", f"{name}.safetensors")
    if "blend" not in options and "quick" not in options:
        longer = shutil.copytree(folder / name, folder / "longer")
        run(
            "fit",
            "data/manifest.csv",
            "--config",
            f"{name}/config.toml",
            "--resume",
            "--epochs",
            "3",
            "--out",
            "longer",
        )
        shutil.move(longer / "metrics.jsonl", folder / f"{name}.longer.jsonl")
        shutil.rmtree(longer)
    for spare in (folder / name).rglob("checkpoint.previous.safetensors"):
        spare.unlink()


def fields_of(value, path=""):
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in {f"{path}/{key}"} | fields_of(item, f"{path}/{key}")}
    return {field for item in value for field in fields_of(item, path + "[]")} if isinstance(value, list) else set()


def interface_of(run, release):
    """Every command's flags and choices, and the fields of all JSON, for a folder with the stored runs."""
    found = {}
    for command in re.findall(r"^  (\w+)", run("--help").partition("SUBCOMMANDS:")[2], re.MULTILINE):
        heads = re.findall(
            r"^ {2,10}(-.*?)(?:  [A-Z]|$)", run(command, help_of(command)).replace(",  ", ", "), re.MULTILINE
        )
        found[command] = {flag for head in heads for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", head)}
        for flag, choices in re.findall(r"(--[\w-]+) ([\w-]+(?:\|[\w-]+)+)", " ".join(heads)):
            found[command] |= {f"{flag} {choice}" for choice in choices.split("|")}
    labels, folds, masks, *_ = STORED[release]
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
                env={"XDG_CACHE_HOME": cache, "OMP_NUM_THREADS": "1"},
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            return done.stdout

        release = archive.name.partition(".")[0]
        write_varied_study(folder / "data")
        for name, options in STORED[release].items():
            store(run, folder, name, options, exports=True)
        (folder / "interface.json").write_text(json.dumps(interface_of(run, release), indent=1))
        for file in [*folder.rglob("run.json"), *folder.rglob("report.html")]:
            file.write_text(file.read_text().replace(str(folder), "/study"))
        shutil.copytree(sources / "apps/samples", folder / "samples")
        with tarfile.open(archive, "w:xz", preset=9) as packed:
            for path in sorted(folder.iterdir()):
                packed.add(path, path.name, filter=lambda entry: entry.replace(uname="", gname="", mtime=0, deep=False))


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
