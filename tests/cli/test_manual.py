"""The manual's commands, as a reader would type them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from exam_files import save_series
from manual import ROOT, blocks, command_reference
from nibabel import Nifti1Image, save
from numpy import eye, float32, random
from runs import figures, table


def shell(mri, script, folder):
    return mri(
        "-euo",
        "pipefail",
        "-c",
        script,
        program="bash",
        cwd=folder,
        env={"PATH": f"{mri.program.parent}:{os.environ['PATH']}"},
    )


def test_the_tutorial(mri, tmp_path):
    done = shell(mri, "".join(blocks("docs/tutorial.md", "sh")), tmp_path)
    assert "warning" not in done.stderr
    assert len(table(tmp_path / "exams.csv")) == 90 and len(table(tmp_path / "new.csv")) == 1
    small, quick = (
        figures(mri, "score", tmp_path / f"runs/{name}/predictions.csv")["labels"]["lesion"]["auc"]
        for name in ("small", "quick")
    )
    assert small < quick and 0.8 < quick < 0.99


def test_the_readmes_table_and_commands(mri, tmp_path):
    (table_text,) = blocks("README.md", "csv")
    (tmp_path / "exams.csv").write_text(table_text)
    for path in [Path(row["path"]) for row in table(tmp_path / "exams.csv")] + [Path("dicom/0100")]:
        (tmp_path / path.parent).mkdir(exist_ok=True)
        if path.suffix:
            save(Nifti1Image(random.rand(8, 8, 3).astype(float32), eye(4)), tmp_path / path)
        else:
            save_series(tmp_path / path)
    # ./run builds, and then hands its arguments to the program.
    shell(mri, blocks("README.md", "sh")[1].replace("./run ", f"{ROOT}/run "), tmp_path)
    assert (tmp_path / "runs/first/report.html").exists() and len(table(tmp_path / "scored.csv")) == 1


def test_the_demo(mri):
    demo, tests = blocks("README.md", "sh")[0].splitlines()
    assert tests.startswith("./run test ")  # which is what runs this
    report = Path(shell(mri, demo, ROOT).stdout.splitlines()[-1].partition(" is ")[2])
    assert report.exists() and report.parents[2] == ROOT / "runs"
    auc = figures(mri, "score", report.with_name("predictions.csv"))["labels"]["lesion"]["auc"]
    shutil.rmtree(report.parents[1])
    assert auc > 0.9


def test_the_reference_is_up_to_date(mri):
    assert (ROOT / "docs/commands.md").read_text() == command_reference(mri.program), "run ./run reference"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            ]


def test_the_recipe_has_the_environments_versions(mri):
    pins = {
        line.replace("=", " ")
        for name in ("common", "cpu", "cuda13", "wheel")
        for line in (ROOT / f"environments/{name}.txt").read_text().splitlines()
    }
    recipe = (ROOT / "environments/recipe/recipe.yaml").read_text()
    needed = {line.replace(".*", "") for line in re.findall(r"^ +- (\S+ \d.*)", recipe, re.MULTILINE)}
    assert len(needed) > 15 and needed <= pins
    assert f"version: {mri('--version').stdout}" in recipe
