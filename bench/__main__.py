"""Races nnport against other CPU engines, prints Markdown tables and draws a chart."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import chart, files, report
from bench.compare import Expected, expect
from bench.engines import ENGINES, ISA_CAPS, RIVALS, cap_later_processes
from bench.race import restart, run_race


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["core"], help="core (the default), wide, shared, all, a name pattern or a file")
    add("--engines", nargs="+", choices=[*ENGINES, "all"], default=["nnport", *RIVALS], help="default: the first three")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--seconds", type=float, default=2, help="of timing, for each file and thread count (default: 2)")
    add("--starts", type=int, default=1, help="fresh processes in which to measure start-up and memory (default: 1)")
    add("--isa", choices=ISA_CAPS, help="cap every engine's instruction set")
    add("--folder", type=Path, default=files.default_folder(), help="keeps converted models (default: %(default)s)")
    add("--chart", type=Path, default=files.ROOT / "build" / "bench.svg", help="default: %(default)s")
    add("--prepare", action="store_true", help="convert the models and run the reference kernels, but time nothing")
    options = parser.parse_args()
    if min(*options.threads, options.starts) < 1 or not 0 <= options.seconds < math.inf:
        parser.error("expected at least 1 thread and 1 start, and a finite number of seconds that is not negative")
    chosen = ENGINES if "all" in options.engines else options.engines
    options.engines = [name for name in ENGINES if name in chosen]
    return options


def _copies(model: Path, expected: Expected, engines: Sequence[str], folder: Path) -> dict[str, Path]:
    """The file that each engine reads. One is left out if the model doesn't convert; a .log in `folder` says why."""
    copies = {}
    for name in engines:
        engine = ENGINES[name]
        if engine.suffix == ".tflite":
            copies[name] = model
        elif engine.can_express(expected.inputs, expected.is_quantised):
            copy = folder / "exported" / f"{expected.identity}{engine.suffix}"
            log = copy.with_suffix(".log")
            if not copy.exists() and not log.exists():
                print(f"converting {model.stem} for {engine.title}", file=sys.stderr)
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    files.run_module("bench.export", model, copy)
                except RuntimeError as error:
                    log.write_text(str(error))
            if copy.exists():
                copies[name] = copy
            else:
                print(f"{model.stem} did not convert for {engine.title}; see {log}, or delete it", file=sys.stderr)
    return copies


def main() -> int:
    options = _parse()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or NumPy's threads would spin in each new process
    if options.isa:
        cap_later_processes(options.isa)
    folder = options.folder.resolve()
    prepared = []
    for model in files.select(options.models, folder):
        try:
            expected = expect(model, folder)
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"LiteRT gives no answer to compare for {str(model)!r}: {error}") from error
        prepared.append((model.stem, _copies(model, expected, options.engines, folder), expected))
    if options.prepare:
        return 0
    races = []
    for name, copies, expected in prepared:
        print(f"timing {name}", file=sys.stderr)
        heats = [run_race(name, copies, expected, count, options.seconds) for count in dict.fromkeys(options.threads)]
        for _ in range(options.starts - 1):
            restart(heats[0], copies, expected)
        races += heats
    print(report.markdown(races, options.engines))
    chart.draw(races, options.engines, options.chart)
    print(f"the chart is {options.chart}", file=sys.stderr)
    return int("nnport" in options.engines and not all(race.nnport_is_right for race in races))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, RuntimeError, ValueError) as failure:
        sys.exit(f"bench: {failure}")
