"""Lowers ResNet-50 with JAX, runs it with Tenon and with XLA, and compares results and times."""

import sys

from compare import TOLERANCE, compare

NAMES = {"xla": "XLA", "tenon": "Tenon"}


def main() -> None:
    print("Compiling and timing ResNet-50 (seeded weights, one 224x224 image)...", flush=True)
    row = compare("workloads", "resnet50", list(NAMES), rounds=3)
    for engine, name in NAMES.items():
        print(f"  {name:<6}{row['ms'][engine]:8.1f} ms a run")
    print(f"  XLA's time is {row['ms']['xla'] / row['ms']['tenon']:.2f} times Tenon's.")
    verdict = "DIFFER" if row["wrong"] else "agree"
    error = row["error"]["tenon"]
    print(f"The results {verdict}: relative error {error:.1e}, tolerance {TOLERANCE:.0e}.")
    sys.exit(bool(row["wrong"]))


if __name__ == "__main__":
    main()
