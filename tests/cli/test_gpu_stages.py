"""The stages of `./run gpu-check` leave nothing out, and the manual lists them."""

import re

from manual import ROOT


def shell(mri, script):
    return mri("-euc", f'source "{ROOT}/tests/gpu/stages.sh"; {script}', program="bash").stdout.splitlines()


def test_the_stages_cover_every_part_and_are_those_of_the_manual(mri, tmp_path):
    stages = shell(mri, 'printf "%s\\n" "${gpu_stages[@]}"')
    refusal = mri(tmp_path, "cpu", "nothing", program=mri.program.with_name("gpu_check"), status=1).stderr
    parts = re.search(r"Use (.*)\.", refusal)[1].split(", ")
    assert sorted(part for stage in stages if stage.startswith("check") for part in stage.split()[1:]) == sorted(parts)
    listed = re.findall(r"(?m)^\./run gpu-check --offline --out logs ([\w ]*\w)", (ROOT / "docs/gpu.md").read_text())
    assert listed == ["build", *stages]


def test_each_stage_can_be_asked_for_alone(mri, tmp_path):
    script = f"""root={tmp_path}; fail() {{ exit 1; }}; logged() {{ declare -F "stage_$1" >/dev/null; echo "$*"; }}
    for stage in "${{gpu_stages[@]}}"; do echo "$stage"; gpu_check $stage; done"""
    lines = shell(mri, script)
    assert lines and lines[0::3] == lines[2::3] and set(lines[1::3]) == {"build"}
