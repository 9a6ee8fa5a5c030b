import pytest
from rooms import faults_in


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("train/src/candidates/a.cpp", "train/src/step/b.h", ""),
        ("train/src/candidates/a.cpp", "models/internal/files/b.h", ""),
        ("train/src/step/a.cpp", "train/src/candidates/b.h", "later room"),
        ("train/src/step/a.cpp", "train/internal/run/b.h", "later room"),
        ("train/src/report/a.cpp", "train/src/fit.h", "later room"),
        ("train/src/step/a.cpp", "models/src/cpu/b.h", "another library's src"),
        ("volumes/src/scans/a.cpp", "mri/batching/plan.h", "later layer"),
        ("train/include/mri/train/a.h", "base/internal/b.h", "not installed"),
        ("train/src/attic/a.cpp", "base/internal/b.h", "no place"),
    ],
)
def test_an_include_out_of_order_is_found(tmp_path, file, header, fault):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{header}"\n')
    assert [fault in text for text in faults_in(tmp_path)] == ([True] if fault else [])
