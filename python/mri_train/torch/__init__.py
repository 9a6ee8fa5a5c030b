"""Packs for your own PyTorch network, and trained runs as modules. It works with any PyTorch from 2.4 on."""

from mri_train.torch._batch import Batch, Dense, collate_fn
from mri_train.torch._loader import Loader, keep_freed_memory
from mri_train.torch._meter import AucMeter, DiceMeter
from mri_train.torch._model import Model, load
from mri_train.torch._onnx import export_onnx
from mri_train.torch._pooling import pool
from mri_train.torch._sampler import BatchSampler, batch_sampler

__all__ = [
    "AucMeter",
    "Batch",
    "BatchSampler",
    "Dense",
    "DiceMeter",
    "Loader",
    "Model",
    "batch_sampler",
    "collate_fn",
    "export_onnx",
    "keep_freed_memory",
    "load",
    "pool",
]
