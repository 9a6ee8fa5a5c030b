"""Times the reading of DICOM series of 30 slices of 512 x 512, beside SimpleITK and dcm2niix.

The files are in the page cache, and the readers take turns within each round. Exits with 1 if a ratio misses its goal.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom.data import get_testdata_file
from pydicom.uid import generate_uid

DRIVER = Path(__file__).resolve().parents[2] / "build/bin/read_series"
DCM2NIIX = Path(sys.executable).parent / "dcm2niix"
SAMPLE_STEP = 10007  # as in read_series.cpp


def write_series(folder, number):
    """Gives noise the header of a real scanner's slice, and returns the sum of a sample of it."""
    folder.mkdir(parents=True)
    voxels = np.random.default_rng(number).integers(0, 4096, (30, 512, 512), dtype=np.uint16)
    image = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False))
    image.SeriesInstanceUID, image.SeriesNumber = generate_uid(), number + 1
    image.Rows = image.Columns = 512
    image.BitsStored, image.HighBit, image.PixelRepresentation = 12, 11, 0
    for index, pixels in enumerate(voxels):
        image.SOPInstanceUID, image.InstanceNumber = generate_uid(), index + 1
        image.ImagePositionPatient = [-80, -90, 3 * index]
        image.PixelData = pixels.tobytes()
        image.save_as(folder / f"{index}.dcm")
    return int(voxels.ravel()[::SAMPLE_STEP].sum())


def timed(command):
    start = time.perf_counter()
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def time_ours(folders, threads, expected):
    """Returns the seconds of the whole process, and of the reading within it."""
    seconds, output = timed([DRIVER, threads, *folders])
    assert int(output.split()[1]) == expected
    return seconds, float(output.split()[0])


def time_simpleitk(folders, expected):
    start, total = time.perf_counter(), 0
    for folder in folders:
        reader = SimpleITK.ImageSeriesReader()
        reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder)))
        image = reader.Execute()
        total += int(SimpleITK.GetArrayViewFromImage(image).ravel()[::SAMPLE_STEP].sum())
    assert total == expected
    return time.perf_counter() - start


def time_dcm2niix(folders):
    # In memory where possible, so that it does not wait for a disk.
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > 20e6 * len(folders)
    with tempfile.TemporaryDirectory(dir=memory if roomy else None) as out:
        seconds, _ = timed([DCM2NIIX, "-z", "n", "-b", "n", "-f", "%s", "-o", out, folders[0].parent])
        assert len(list(Path(out).glob("*.nii"))) == len(folders)
    return seconds


def time_round(folders, expected, cores):
    seconds = {}
    os.sched_setaffinity(0, cores[:1])
    seconds["SimpleITK"] = time_simpleitk(folders, expected)
    seconds["dcm2niix, whole process"] = time_dcm2niix(folders)
    seconds["ours, whole process"], _ = time_ours(folders, 1, expected)
    # Several passes, since one is over too soon to time well.
    passes = 4
    seconds["ours"] = time_ours(folders * passes, 1, expected * passes)[1] / passes
    os.sched_setaffinity(0, cores[:2])
    seconds["ours, two cores"] = time_ours(folders * passes, 2, expected * passes)[1] / passes
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(options.series)]
        expected = sum(write_series(folder, number) for number, folder in enumerate(folders))
        os.sync()
        rounds = [time_round(folders, expected, cores) for _ in range(options.rounds)]

    for reader in rounds[0]:
        print(f"{reader:26}{options.series / statistics.median(each[reader] for each in rounds):7.1f} series/s")
    goals = [
        ("ours", "SimpleITK", 4),
        ("ours, whole process", "dcm2niix, whole process", 1.5),
        ("ours, two cores", "ours", 1.6),
    ]
    missed = False
    for fast, slow, goal in goals:
        ratios = [each[slow] / each[fast] for each in rounds]
        ratio = statistics.median(ratios)
        missed |= ratio < goal
        print(f"{fast} / {slow}: {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f}), goal {goal}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
