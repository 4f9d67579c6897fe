"""`make bench`. Run it with nothing else on the machine; docs/speed.md explains the results."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import benchmark_here, benchmark_omikuji, benchmark_plus, benchmark_scale
from model_rates import benchmark_jman, benchmark_models
from shaped_corpus import SHAPES

from here_gluon.system.threads import get_thread_count

BENCHMARKS = {
    "models": benchmark_models,
    "jman": benchmark_jman,
    "here": benchmark_here,
    "scale": benchmark_scale,
    "plus": benchmark_plus,
    "omikuji": benchmark_omikuji,
}


def main() -> None:
    """Run the selected benchmarks, and print a line for each measurement."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--torch-python", required=True, help="a Python that has the packages of requirements.txt")
    add("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    add("--shape", choices=SHAPES, default="II", help="default: II; the code was tuned on I")
    add("--seed", type=int, default=7, help="of the generator")
    add("--other-python", help="models: the Python of another here_gluon installation, to compare with")
    add("--bodies", default="builtin:cwe-weaknesses", help="jman: a corpus with bodies")
    add("--full", action="store_true", help="scale: 3 million questions instead of 200,000")
    add("--chinese", type=Path, help="scale: real text to segment, one question per line")
    add("--data", default="builtin:cwe", help="plus, omikuji: a real corpus")
    add("--dag", type=Path, help="plus: a large topics table to add (default: random topics)")
    add("--work", type=Path, default=Path("runs/bench"), help="the directory of the generated corpora")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"{get_thread_count()} threads")
    for name in options.only:
        with TemporaryDirectory(dir=options.work) as scratch:
            for label, value in BENCHMARKS[name](options, Path(scratch)):
                print(f"{label:48}{value}", flush=True)
        print()


if __name__ == "__main__":
    main()
