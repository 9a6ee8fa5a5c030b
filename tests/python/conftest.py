"""The package gets the same program and the same private cache as the `mri` fixture."""

import pytest
from study import write_study


@pytest.fixture(scope="module", autouse=True)
def private_cache(mri):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MRI_TRAIN", str(mri.program))
        patch.setenv("XDG_CACHE_HOME", str(mri.cache))
        patch.setenv("HF_HUB_CACHE", str(mri.cache / "hub"))
        yield


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))
