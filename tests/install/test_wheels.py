"""The wheels and `pip install git+URL`, for someone who has the system's Python, and neither conda nor a compiler."""

import os
import subprocess
from pathlib import Path

import pytest
from manual import blocks
from readme_study import check_readme_study, variables_of_the_checkout

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"

READ = """
import mri_train
manifest = mri_train.synth("phantoms", format="dicom", min_depth=14, max_depth=14, size=64)
assert mri_train.read("phantoms/scans/0000").array.shape == (14, 64, 64)
with open("by-itk.nrrd", "wb") as file:
    file.write(b"NRRD0004\\ntype: uchar\\ndimension: 3\\nsizes: 2 2 2\\nencoding: raw\\n\\n" + bytes(range(8)))
assert mri_train.read("by-itk.nrrd").array.sum() == 28
"""
OWN_LOOP = """
import torch, mri_train.torch as mt
data = mri_train.Dataset(manifest, size=32)
for batch in mt.Loader(data, "train"):
    means = mt.pool(batch.slices.mean((2, 3)), batch, "mean")
    assert torch.allclose(means[0], batch.slices[:14].mean(), atol=1e-4)
assert not [line for line in open("/proc/self/maps") if "/.env/" in line]
print(torch.__version__)
"""
FIT = """
import sys
assert mri_train.fit(manifest, "from-dicom", encoder="small", size=32, epochs=1).report.exists()
run = mri_train.fit(sys.argv[1], "run", preset="quick", task="large", spacing=1, size=64, folds=5)
print(run.scores["labels"]["large"]["auc"])
"""


@pytest.fixture(scope="module")
def wheels(mri):
    version = mri("-c", "import sys; print(*sys.version_info[:2], sep='.')", program=PYTHON).stdout.strip()
    mri("wheel", version, program=ROOT / "run", env={"MRI_ENV": "cpu"})
    return [
        *ROOT.glob(f"dist/mri_train-*-cp{version.replace('.', '')}-*"),
        *ROOT.glob("dist/mri_train_program-*+cpu-*"),
    ]


def environment_with(folder, *requirements, path=""):
    """Gives a function that runs a script there, and returns the last word that it printed."""
    subprocess.run([PYTHON, "-m", "venv", folder / "venv"], check=True)
    kept = {name: os.environ[name] for name in os.environ.keys() - variables_of_the_checkout()}

    def python(*words, path=""):
        variables = kept | {"PATH": str(folder / "venv/bin") + path}
        done = subprocess.run(["python", *words], cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[-1]

    python("-m", "pip", "install", "--prefer-binary" if path else "--only-binary=:all:", *requirements, path=path)
    return lambda script, *arguments: python("-c", script, *arguments)


def test_both_wheels_run_the_readmes_study(mri, wheels, shared, tmp_path):
    python = environment_with(tmp_path, *wheels)
    check_readme_study(mri, tmp_path / "study", tmp_path / "venv/bin/mri-train")
    assert float(python(READ + OWN_LOOP + FIT, shared / "data/hippocampus/manifest.csv")) > 0.65


def test_the_core_wheel_with_the_oldest_pytorch(wheels, tmp_path):
    assert environment_with(tmp_path, wheels[0], "torch==2.4.1")(READ + OWN_LOOP).startswith("2.4.1")


def test_pip_installs_from_git_what_runs_the_readmes_study(mri, tmp_path):
    assert any(block.startswith("pip install git+URL ") for block in blocks("README.md", "sh"))
    # For git, bash and a conda client. The sources that pip cloned are gone when it returns.
    outside = [folder for folder in os.environ["PATH"].split(":") if not folder.startswith(str(ROOT))]
    python = environment_with(tmp_path, f"git+{ROOT.as_uri()}", path=":" + ":".join(outside))
    check_readme_study(mri, tmp_path / "study", tmp_path / "venv/bin/mri-train")
    assert python(READ + OWN_LOOP + "print(mri_train.predict('study/run', 'phantoms/scans/0000')['id'][0])") == "0000"
