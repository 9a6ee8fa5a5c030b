"""Holds the order of the layers, and of the rooms in each: a file includes only from its own room or an earlier one.

rooms.py [ROOT]
"""

import re
import sys
from pathlib import Path

LAYERS = {
    "base": [],
    "volumes": [
        "options",
        "tables",
        "scans",
        "masks",
        "prepare",
        "layouts",
        "cache",
        "dataset",
        "leaks",
        "inspect",
        "radiomics",
        "gather",
        "phantoms",
    ],
    "device": ["cuda"],
    "batching": ["render"],
    "models": ["layers", "cpu", "fusion", "hub", "aggregators", "encoders", "networks", "files"],
    "train": [
        "options",
        "statistics",
        "pages",
        "targets",
        "step",
        "run",
        "candidates",
        "planning",
        "inference",
        "report",
    ],
    "apps": ["samples"],
    "python": [],
}
MOST_LOOSE_FILES = {"train": 8}


def place_of(path: str) -> tuple[str, str, str]:
    """The layer, the side (include, internal or src) and the room, which is empty for a loose file."""
    layer, side, *rest = path.split("/")
    if layer == "mri":
        return side, "include", ""
    return layer, side, rest[0] if len(rest) > 1 and side != "include" else ""


def fault_of(file: str, header: str) -> str:
    layer, side, room = place_of(file)
    other_layer, other_side, other_room = place_of(header)
    if other_layer not in LAYERS:
        return "which is in no layer"
    if side == "include" and other_side != "include":
        return "which is not installed"
    if other_layer != layer:
        if list(LAYERS).index(other_layer) > list(LAYERS).index(layer):
            return "of a later layer"
        return "of another library's src/" if other_side == "src" else ""
    if side == "internal" and other_side == "src":
        return "which other libraries would include through it"
    # Loose files come after all rooms, but loose headers that other libraries share come before them.
    order = [*LAYERS[layer], ""]
    shared = other_side != "src" and not other_room
    return "of a later room" if not shared and order.index(other_room) > order.index(room) else ""


def faults_in(root: Path) -> list[str]:
    faults = []
    for layer, rooms in LAYERS.items():
        for path in sorted(path for path in (root / layer).rglob("*") if path.suffix in (".cpp", ".h", ".cu")):
            file = path.relative_to(root).as_posix()
            if place_of(file)[2] not in (*rooms, ""):
                return [f"{file} is in a room that has no place in the order"]
            for header in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE):
                if fault := fault_of(file, header):
                    faults.append(f"{file} includes {header}, {fault}")
    for layer, most in MOST_LOOSE_FILES.items():
        if sum(path.is_file() for path in (root / layer / "src").glob("*")) > most:
            faults.append(f"{layer}/src has more than {most} loose files")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2])) or 0)
