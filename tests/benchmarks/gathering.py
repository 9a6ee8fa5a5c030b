"""`gather` on 100 and on 1,000 studies, beside pydicom reading the same headers."""

import sys
import tempfile
import time
from pathlib import Path

import pydicom
from harness import PROGRAM, measured

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from exports import study_of, write_study

# What any sorter must look at.
ATTRIBUTES = """PatientID StudyInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription ImageType ScanningSequence
RepetitionTime EchoTime InversionTime FlipAngle ContrastBolusAgent ImagePositionPatient ImageOrientationPatient"""


def seconds_of(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def read_with_pydicom(root):
    names = ATTRIBUTES.split()
    for file in root.rglob("IM*"):
        header = pydicom.dcmread(file, stop_before_pixels=True)
        for name in names:
            header.get(name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root, out = Path(scratch, "export"), Path(scratch, "exams.csv")
        for number in range(1000):
            write_study(lambda series, own=number: root / f"{own // 100}/{own}/{series}", study_of(number, number))
        few, ours = (
            seconds_of(lambda own=own: measured([PROGRAM, "gather", own, "--out", out])) for own in (root / "0", root)
        )
        theirs = seconds_of(lambda: read_with_pydicom(root))
        print(f"{sum(1 for _ in root.rglob('IM*'))} files: ours {ours:.1f} s, pydicom {theirs:.1f} s")
    print(f"That is {theirs / ours:.1f} times as fast (target: 3)")
    print(f"It is {ours / few:.1f} times the time of 100 studies (target: 12)")
