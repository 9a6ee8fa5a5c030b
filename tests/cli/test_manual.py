"""The manual's commands, as a reader would type them."""

import re
import shutil
from pathlib import Path

import pytest
from exam_files import save_series
from manual import ROOT, blocks, command_reference
from nibabel import Nifti1Image, save
from numpy import eye, float32, random
from readme_study import check_readme_study, shell
from runs import figures, table


def test_the_readmes_study(mri, tmp_path):
    check_readme_study(mri, tmp_path, mri.program)


@pytest.mark.slow
def test_the_tutorial(mri, tmp_path):
    done = shell(mri, "".join(blocks("docs/tutorial.md", "sh")), tmp_path)
    assert "warning" not in done.stderr
    assert len(table(tmp_path / "exams.csv")) == 90 and len(table(tmp_path / "result.csv")) == 1
    small, bare = (figures(mri, "score", tmp_path / name)["labels"]["lesion"]["auc"] for name in ("small", "run"))
    assert small < bare and 0.8 < bare < 0.99


@pytest.mark.long
def test_the_readmes_table(mri, tmp_path):
    (table_text,) = blocks("README.md", "csv")
    (tmp_path / "exams.csv").write_text(table_text)
    for path in [Path(row["path"]) for row in table(tmp_path / "exams.csv")] + [Path("dicom/0100")]:
        (tmp_path / path.parent).mkdir(exist_ok=True)
        if path.suffix:
            save(Nifti1Image(random.rand(8, 8, 3).astype(float32), eye(4)), tmp_path / path)
        else:
            save_series(tmp_path / path)
    # ./run builds, and then hands its arguments to the program.
    mri("fit", "exams.csv", "--out", "run", program=ROOT / "run", cwd=tmp_path)
    mri("predict", "run", "dicom/0100", "--out", "scored.csv", cwd=tmp_path)
    assert (tmp_path / "run/report.html").exists() and len(table(tmp_path / "scored.csv")) == 1


@pytest.mark.long
def test_the_demo(mri):
    (demo, tests), *_ = (block.splitlines() for block in blocks("README.md", "sh") if block.startswith("./run"))
    assert tests.startswith("./run test ")  # which is what runs this
    report = Path(mri("-c", demo, program="bash", cwd=ROOT).stdout.splitlines()[-1].partition(" is ")[2])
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
