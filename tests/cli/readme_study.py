"""The README's four commands on phantoms that play a hospital's files."""

import os

import openpyxl
from manual import blocks
from runs import rows_of, table, write_table
from sklearn.metrics import roc_auc_score

PHANTOMS = "--format dicom --valid 0 --size 32 --min-depth 4 --max-depth 8"


def variables_of_the_checkout():
    return [name for name in os.environ if name.startswith(("CONDA", "PYTHON", "MRI_", "LD_"))]


def shell(mri, script, folder, program=None):
    """With that mri-train on the PATH, and nothing of the checkout's environments."""
    clean = [f"--unset={name}" for name in variables_of_the_checkout()]
    path = f"PATH={(program or mri.program).parent}:/usr/bin:/bin"
    return mri(*clean, path, "bash", "-euo", "pipefail", "-c", script, program="env", cwd=folder)


def check_readme_study(mri, folder, program):
    folder.mkdir(exist_ok=True)
    for name, count, seed in (("here", 40, 0), ("there", 20, 1)):
        shell(mri, f"mri-train synth {name} {PHANTOMS} --train {count} --seed {seed}", folder, program)
    (folder / "here/scans").rename(folder / "export")
    book = openpyxl.Workbook()
    for row in [("MRN", "relapse"), *((own["MRN"], int(own["lesion"])) for own in table(folder / "here/clinic.csv"))]:
        book.active.append(row)
    book.save(folder / "clinic.xlsx")
    others = rows_of(folder / "there/manifest.csv")
    write_table(
        folder / "other-hospital.csv",
        [{"id": own["id"], "path": own["path"], "relapse": own["lesion"]} for own in others],
    )
    (folder / "new-patient").symlink_to(next(own["path"] for own in others if own["lesion"] == "1"))

    (study,) = (block for block in blocks("README.md", "sh") if block.startswith("mri-train gather"))
    # Or it would use its half hour.
    shell(mri, study.replace("mri-train fit ", "mri-train fit --minutes 0.3 "), folder, program)
    assert len(table(folder / "exams.csv")) == 40
    assert (folder / "run/report.html").exists() and (folder / "tested/report.html").exists()
    tested = table(folder / "tested/predictions.csv")
    assert roc_auc_score(*([float(row[f"relapse_{end}"]) for row in tested] for end in ("true", "prob"))) > 0.9
    (result,) = table(folder / "result.csv")
    assert float(result["relapse_prob"]) > 0.5 and list(folder.glob("back/*/report.dcm"))
