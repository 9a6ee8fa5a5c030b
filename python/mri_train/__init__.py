"""Readers, data sets, packs and statistics for MRI stacks whose slice count differs from exam to exam.

Keyword options are those of the `mri-train` command of the same name, with underscores for hyphens.
`mri_train.torch` has the parts that need PyTorch.
"""

from mri_train._calls import DataWarning
from mri_train._commands import gather, inspect, measure, report, score, synth
from mri_train._core import Error, version
from mri_train._dataset import Dataset, Exam, plan
from mri_train._program import Run, evaluate, fit, predict
from mri_train._scans import Volume, read

__version__ = version
__all__ = [
    "DataWarning",
    "Dataset",
    "Error",
    "Exam",
    "Run",
    "Volume",
    "evaluate",
    "fit",
    "gather",
    "inspect",
    "measure",
    "plan",
    "predict",
    "read",
    "report",
    "score",
    "synth",
]
