"""The table of operators in docs/tflite.md. `python -m tests.tflite.operator_table` rewrites it."""

import re
from pathlib import Path

from tests.tflite.writer import OPERATORS

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "tflite.md"
MARK = "<!-- Written by tests/tflite/operator_table.py. -->\n"


def rows():
    """The operators of each file of lowerings."""
    pattern = r'\{TFL_(\w+),[^{}]*?(?:\.custom = "([\w.]+)")?\}'
    files = sorted((ROOT / "src" / "import" / "tflite" / "lower").glob("*.c"))
    found = {path.stem: [custom or name for name, custom in re.findall(pattern, path.read_text())] for path in files}
    return {family: sorted(names) for family, names in found.items() if names}


def missing():
    known = {name for names in rows().values() for name in names}
    return sorted(set(OPERATORS) - known - {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"})


def page():
    lines = [
        f"| {family.capitalize().replace('hlo', 'HLO')} | {', '.join(names)} |" for family, names in rows().items()
    ]
    table = ["| Family | Operators |", "|---|---|", *lines, f"| **Not supported** | {', '.join(missing())} |"]
    before, _, after = PAGE.read_text().split(MARK)
    return MARK.join([before, "\n" + "\n".join(table) + "\n\n", after])


if __name__ == "__main__":
    PAGE.write_text(page())
