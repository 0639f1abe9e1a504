"""The long form of the test suite's chaos run. It fails if a reading is lost or counted twice.

python -m benchmarks.chaos [--faults 52] [--seed 0] [--topology single|sentinel|cluster]
"""

import argparse
import tempfile
from pathlib import Path

from bone_service.device import use_device
from tests.service import chaos

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=52)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--topology", choices=chaos.FAULTS, default="single")
    options = parser.parse_args()
    use_device("cpu")
    with tempfile.TemporaryDirectory() as folder:
        tally = chaos.run(Path(folder), options.faults, options.seed, options.topology)
        for what, count in tally.items():
            print(f"{what:16}{count:8,}")
    print("Every acknowledged reading is stored once, and the forecasts equal a serial run's.")
