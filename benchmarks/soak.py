"""Draws programs and inputs for as long as it is told, and judges every run by the contract.

A case is one input on one compiled program, under a schedule of its own. Each program is also
audited. A fault is printed with its seed, and `--first SEED --programs 1 --show` repeats it.
"""

import argparse
import gc
import itertools
import sys
import time
from collections import Counter
from pathlib import Path

from sortir import api

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_programs import check_random_program, random_program, types_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--programs", type=int, help="stop after this many")
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--target", action="append", choices=api.TARGETS, help="default: all")
    parser.add_argument("--elements", type=int, default=2000, help="the most in an input")
    parser.add_argument("--inputs", type=int, default=4, help="for each program")
    parser.add_argument("--show", action="store_true", help="print each program")
    options = parser.parse_args()
    gc.set_threshold(100_000)
    targets, tally = options.target or api.TARGETS, Counter[str]()
    deadline = time.monotonic() + 60 * options.minutes
    for seed in itertools.islice(itertools.count(options.first), options.programs):
        if time.monotonic() > deadline:
            break
        target = targets[seed % len(targets)]
        text = random_program(seed, types_of(target), options.elements)
        if options.show:
            print(text)
        tally["programs"] += 1
        try:
            verdicts = check_random_program(text, target, seed, options.inputs)
        except Exception as error:
            tally["faults"] += 1
            print(f"seed {seed} on {target}: {type(error).__name__}: {error}", flush=True)
        else:
            tally["cases"] += len(verdicts)
            tally["partly unjudged"] += sum(bool(verdict.unjudged) for verdict in verdicts)
    names = ("programs", "cases", "partly unjudged", "faults")
    print(", ".join(f"{tally[name]:,} {name}" for name in names))
    return int(tally["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
