"""How ./run chooses its environment, with a scripted nvidia-smi."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def choose(folder, cards, status=0, override=""):
    script = folder / "nvidia-smi"
    script.write_text(f"#!/bin/sh\nprintf '{cards}\\n'\nexit {status}\n")
    script.chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "root": str(ROOT), "MRI_ENV": override}
    command = ["bash", "-euo", "pipefail", "-c", 'source "$root/environments/setup.sh"; choose_flavour']
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("cards", "flavour"),
    [
        ("580.65.06, 9.0", "cuda13"),
        ("581.15, 12.0", "cuda13"),
        ("580.65.06, 7.5", "cuda13"),
        ("580.65.06, 12.0\\n580.65.06, 7.0", "cuda12"),
        ("535.104.05, 8.6", "cuda12"),
        ("470.256.02, 8.0", "cpu"),
        ("535.104.05, 3.7", "cpu"),
    ],
)
def test_the_environment_suits_driver_and_card(tmp_path, cards, flavour):
    done = choose(tmp_path, cards)
    assert done.stdout.strip() == flavour
    assert f"the driver is {cards[:3]}" in done.stderr


def test_a_broken_driver_is_named_and_one_variable_overrides(tmp_path):
    done = choose(tmp_path, "Driver/library version mismatch", status=18)
    assert done.stdout.strip() == "cpu" and "version mismatch" in done.stderr
    assert choose(tmp_path, "580.65.06, 9.0", override="cpu").stdout.strip() == "cpu"
    assert "Use cpu, cuda12 or cuda13" in choose(tmp_path, "", override="gpu").stderr
