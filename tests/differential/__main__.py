"""Compares Crossfold with scikit-learn on a range of seeds, and fails if any case differs."""

import argparse
import gc
import os
import sys
import time
from collections import Counter

from crossfold_workers.shortcuts import REGISTRY
from differential.cases import draw_case
from differential.comparison import compare
from differential.description import describe


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=1000, help="how many seeds to run")
    arguments = parser.parse_args()
    os.environ["CROSSFOLD_STRICT_SHORTCUTS"] = "1"
    gc.freeze()  # Or each collection walks every imported module.
    served = Counter(dict.fromkeys((shortcut.name for shortcut in REGISTRY), 0))
    differing, scored, rounded, start = [], 0, 0, time.process_time()
    for done, seed in enumerate(range(arguments.start, arguments.start + arguments.cases), 1):
        case = draw_case(seed)
        verdict = compare(case)
        served.update(verdict.shortcuts)
        scored, rounded = scored + verdict.scored, rounded + verdict.rounded
        if verdict.differences:
            differing.append(seed)
            print(f"Seed {seed} differs:", *verdict.differences[:3], sep="\n  ")
            print(describe(case), flush=True)
        if done % 250 == 0 or done == arguments.cases:
            each = (time.process_time() - start) / done
            print(f"{done} cases, {len(differing)} differ, {each:.3f} CPU s each", flush=True)
    print("\nCases served by each shortcut:")
    for name, count in served.items():
        print(f"{count:7} {name}")
    print(f"\n{scored} cases had scores. In the rest, every pair failed.")
    print(f"{rounded} cases needed the allowance for iterative solvers.")
    print(f"Seeds that differ: {' '.join(map(str, differing)) or 'none'}")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
