"""Thins a build's compile commands for clang-tidy, which would read each kernel once for every instruction set.

Usage: tidy_commands.py BUILD. It writes BUILD/tidy/compile_commands.json.
"""

import json
import re
import sys
from pathlib import Path

# Between them these hold the vector headers, and most of what differs from set to set.
FOR_EVERY_SET = {"gemm_q8.c", "gemm_dynamic_q8.c", "vbmi.c", "amx_q8.c", "amx_dynamic.c"}


def is_kept(entry: dict[str, str]) -> bool:
    found = re.search(r"-DISA=(\w+)", entry["command"])
    if not found or found[1] in ("avx2", "neon"):
        return True
    return not found[1].startswith("emulated") and Path(entry["file"]).name in FOR_EVERY_SET


if __name__ == "__main__":
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / "compile_commands.json").write_text(json.dumps(list(filter(is_kept, entries))))
