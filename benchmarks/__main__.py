"""Prints the table of docs/performance.md. Run nothing else on the machine meanwhile."""

import argparse
import asyncio
import random
import tempfile
from pathlib import Path

from benchmarks import accuracy, classroom, completions, engine, latency, memory, pages
from benchmarks.common import Bench

PARTS = {
    "completions": completions.run,
    "classroom": classroom.run,
    "latency": latency.run,
    "pages": pages.run,
    "facts": memory.facts,
    "recall": memory.speed,
    "engine": engine.run,
    "accuracy": accuracy.run,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"By default, all of: {', '.join(PARTS)}.")
parser.add_argument("--llama-server", type=Path, help="A native build of llama.cpp's server.")
parser.add_argument("--text", type=Path, default=Path("docs/architecture.md"), help="Any prose.")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="Picks the inputs.")
options = parser.parse_args()

print(f"Seed {options.seed}\n\n| Work | Measured |\n|---|---|")
for name in options.parts or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        prose = options.text.read_text(encoding="utf-8")
        bench = Bench(Path(folder), random.Random(options.seed), prose, options.llama_server)
        asyncio.run(PARTS[name](bench))
