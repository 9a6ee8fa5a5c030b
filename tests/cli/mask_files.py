"""Masks as annotation tools save them, on the oblique grid of scan_files. Arrays are [slice, row, column]."""

import numpy as np
from pydicom import dcmwrite, uid
from scan_files import (
    ACROSS,
    COLUMN_STEP,
    DOWN,
    NORMAL,
    ORIGIN,
    ROW_STEP,
    SLICE_STEP,
    dataset,
    decimals,
    enhanced,
    image,
)

LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"
STEPS = np.array([ACROSS * COLUMN_STEP, DOWN * ROW_STEP, NORMAL * SLICE_STEP])


def in_patient(column, row, index):
    return ORIGIN + np.array([column, row, index]) @ STEPS


def segmentation(segments, kind="BINARY", corner=(0, 0), **attributes):
    """`segments` maps (number, name) to booleans. Empty frames are left out, and the others come last first."""
    if kind == "LABELMAP":
        layers = [(None, sum(number * voxels.astype(np.uint16) for (number, _), voxels in segments.items()))]
    else:
        layers = [(number, voxels.astype(np.uint8)) for (number, _), voxels in segments.items()]
    frames, groups = [], []
    for number, voxels in layers:
        for index in np.flatnonzero(voxels.any((1, 2)))[::-1]:
            frames.append(voxels[index, corner[1] :, corner[0] :])
            group = dict(PlanePositionSequence=dict(ImagePositionPatient=decimals(in_patient(*corner, index))))
            if number is not None:
                group["SegmentIdentificationSequence"] = dict(ReferencedSegmentNumber=number)
            groups.append((index, group))
    frames = np.array(frames)
    if kind == "FRACTIONAL":
        frames, attributes = np.where(frames, 51, 49).astype(np.uint8), attributes | dict(MaximumFractionalValue=100)
    items = [dataset(SegmentNumber=number, SegmentLabel=name) for number, name in segments]
    made = enhanced(
        frames,
        groups,
        Modality="SEG",
        SegmentationType=kind,
        SegmentSequence=items,
        SpecificCharacterSet="ISO_IR 192",
        **attributes,
    )
    made.SOPClassUID = LABEL_MAP_STORAGE if kind == "LABELMAP" else uid.SegmentationStorage
    if kind == "BINARY":
        made.update(
            dict(BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=np.packbits(frames, bitorder="little").tobytes())
        )
    return made


def structure_set(structures, **attributes):
    """`structures` maps (number, name) to outlines, each a list of (column, row, slice)."""

    def contour(outline):
        points = decimals(np.concatenate([in_patient(*point) for point in outline]))
        return dataset(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(outline), ContourData=points)

    made = image(np.zeros((1, 1), np.uint8), SOPClassUID=uid.RTStructureSetStorage, Modality="RTSTRUCT", **attributes)
    for element in [*made.group_dataset(0x28), made["PixelData"]]:
        del made[element.tag]
    made.StructureSetROISequence = [dataset(ROINumber=number, ROIName=name) for number, name in structures]
    made.ROIContourSequence = [
        dataset(ReferencedROINumber=number, ContourSequence=list(map(contour, outlines)))
        for (number, _), outlines in reversed(structures.items())
    ]
    return made


def box(columns, rows, index):
    return [
        (columns[0], rows[0], index),
        (columns[1], rows[0], index),
        (columns[1], rows[1], index),
        (columns[0], rows[1], index),
    ]


def write(file, made):
    file.parent.mkdir(exist_ok=True)
    dcmwrite(file, made, enforce_file_format=True)
    return file


def write_slicer(file, layers, segments, corner=(0, 0, 0)):
    """`segments` holds a dictionary of fields for each, such as Name, Layer and LabelValue."""
    voxels = np.stack(layers, 3)[corner[2] :, corner[1] :, corner[0] :].astype(np.uint8)
    sizes, kinds = list(map(str, voxels.shape[::-1])), ["list", "domain", "domain", "domain"]
    directions = ["none", *("({},{},{})".format(*step) for step in STEPS)]
    first = 0 if len(layers) > 1 else 1
    lines = ["NRRD0004", "type: unsigned char", f"dimension: {4 - first}", "space: left-posterior-superior"]
    for name, values in {"sizes": sizes, "space directions": directions, "kinds": kinds}.items():
        lines.append(f"{name}: {' '.join(values[first:])}")
    lines += ["encoding: raw", "space origin: ({},{},{})".format(*in_patient(*corner))]
    lines += [f"Segment{index}_{key}:={value}" for index, each in enumerate(segments) for key, value in each.items()]
    file.write_bytes("\n".join([*lines, "", ""]).encode() + voxels.tobytes())
    return file
