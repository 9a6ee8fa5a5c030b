"""A hospital's export, with the protocols of three makers."""

import itertools

import numpy as np
from pydicom import dcmwrite
from scan_files import series


def protocol(name, sequence, tr, te, **more):
    return dict(SeriesDescription=name, ScanningSequence=sequence, RepetitionTime=tr, EchoTime=te, FlipAngle=90) | more


ADC = ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]
PROTOCOLS = {
    "SIEMENS": {
        "t1": protocol("t1_mprage_tra", ["GR", "IR"], 2300, 2.3, InversionTime=900, FlipAngle=8),
        "t1c": protocol("t1_mprage_tra_KM", ["GR", "IR"], 2300, 2.3, InversionTime=900, FlipAngle=8),
        "t2": protocol("t2_tse_tra", "SE", 5000, 98),
        "flair": protocol("t2_tirm_tra_dark-fluid", ["SE", "IR"], 9000, 85, InversionTime=2500),
        "adc": protocol("ep2d_diff_ADC", "EP", 4000, 70, ImageType=ADC),
    },
    "GE MEDICAL SYSTEMS": {
        "t1": protocol("Ax T1 FLAIR", ["SE", "IR"], 2000, 24, InversionTime=800),
        "t1c": protocol("Ax FSPGR", "GR", 8.2, 3.2, FlipAngle=12, ContrastBolusAgent="Gadovist"),
        "t2": protocol("序列 4", "RM", 4400, 102, SpecificCharacterSet="ISO_IR 192"),
        "flair": protocol("", ["SE", "IR"], 8800, 125, InversionTime=2200),
    },
    "Philips": {
        "t1": protocol("T1W_SE", "SE", 550, 12),
        "t1c": protocol("T1W_SE", "SE", 550, 12, ContrastBolusAgent="DOTAREM"),
        "t2": protocol("T1 à refaire", "SE", 4000, 100, SpecificCharacterSet="ISO_IR 100"),
        "flair": protocol("3D_Brain_VIEW", "IR", 4800, 330, InversionTime=1650),
        "adc": protocol("dADC", "SE", 3000, 80, ImageType=["ORIGINAL", "PRIMARY", "ADC_UNSPECIFIED", "ADC"]),
    },
}
CLUTTER = [
    protocol("AAHead_Scout", "GR", 3.2, 1.4, FlipAngle=8),
    protocol("t1_mprage_MPR", ["GR", "IR"], 2300, 2.3, InversionTime=900, ImageType=["DERIVED", "PRIMARY", "MPR"]),
    protocol("Series 12", "SE", 2000, 55),
]
SERIAL = itertools.count()


def write_series(folder, study, number, attributes, depth=4, size=16, lost=()):
    """Its voxels tell the study and the number."""
    voxels = np.random.default_rng([study["StudyID"], number]).integers(0, 4000, (depth, size, size)).astype(np.uint16)
    own = study | attributes | {"SeriesNumber": number, "SeriesInstanceUID": f"{study['StudyInstanceUID']}.{number}"}
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(series(voxels, **own | {"StudyID": None})):
        if index not in lost:
            dcmwrite(folder / f"IM{next(SERIAL)}", image, enforce_file_format=True)
    return voxels


def study_of(number, patient, date="20200311"):
    return {
        "StudyID": number,
        "StudyInstanceUID": f"1.2.826.77.{number}",
        "PatientID": f"00{4711000 + patient}",
        "AccessionNumber": f"ACC9{number:05}",
        "StudyDate": date,
        "PatientAge": f"0{40 + patient % 50}Y",
        "PatientSex": "FM"[patient % 2],
        "InstitutionName": ["North", "South", "East"][number % 3],
        "Manufacturer": list(PROTOCOLS)[number % 3],
        "MagneticFieldStrength": 2.89362,
    }


def write_study(folder_of, study, without=()):
    """Returns the voxels of each contrast. `folder_of` takes a series' number."""
    protocols = [*PROTOCOLS[study["Manufacturer"]].items(), *(("", own) for own in CLUTTER)]
    return {
        name: voxels
        for number, (name, own) in enumerate(protocols, 1)
        if name not in without and (voxels := write_series(folder_of(number), study, number, own)).any() and name
    }
