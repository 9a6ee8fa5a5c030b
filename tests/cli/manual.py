"""Reading the manual, whose commands and snippets the tests run. As a script, it writes the command reference."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [code for kind, code in found if kind == language]


def help_of(command):
    """The flag that lists all its options."""
    return "--help-all" if command == "fit" else "--help"


def command_reference(program):
    def printed(*words):
        text = subprocess.run(
            ["mri-train", *words], executable=program, capture_output=True, text=True, check=True
        ).stdout
        return re.sub(r"\n{3,}", "\n\n", re.sub(r" +$", "", text, flags=re.MULTILINE)).strip()

    commands = re.findall(r"^  (\w+)", printed("--help").partition("SUBCOMMANDS:")[2], re.MULTILINE)
    sections = [f"## {command}\n\n```\n{printed(command, help_of(command))}\n```\n" for command in commands]
    return "\n".join(
        [
            "# Command reference\n",
            "`./run reference` writes this page from the options. Brackets hold defaults.\n",
            *sections,
        ]
    )


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(command_reference(ROOT / "build/bin/mri-train"))
