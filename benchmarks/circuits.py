"""Circuit sizes beside ABC's and the IWLS records: python benchmarks/circuits.py DATA --abc PATH [--part PART ...]

DATA holds iwls2022/. The ABC must have `rewire`, as Yosys's does. We and ABC each run pinned to a core of our own.
The parts start, cores, overrun and limits time the command itself, and need no ABC.
"""

import argparse
import csv
import os
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import circuit_commands

PARTS = ["panel", "narrow", "wide", *circuit_commands.PARTS]
PANEL = [f"ex{n:02}" for n in (0, 2, 3, 5, 8, 13, 19, 28, 29, 37, 43, 46, 53, 55, 57, 60, 68, 84, 94, 97)]
QUICK = "collapse; strash; dc2; balance; rewrite; refactor; balance; rewrite; rewrite -z; balance; refactor -z; "
QUICK += "rewrite -z; balance"
DEEPSYN, REWIRE = "&get; &deepsyn -T {}; &put", "rewire -T {} -V 0"


class Ours(NamedTuple):
    size: int
    seconds: float
    megabytes: float  # the most that the process has held so far
    confirmed: bool | None  # by ABC, for a size that reaches the record


class Theirs(NamedTuple):
    size: int
    seconds: float


def start_worker(core):
    """Pin the process, and load every kernel and library, so that no timed run pays for them."""
    os.sched_setaffinity(0, {core})
    import scipy.optimize  # noqa: F401

    from backgraft import synthesize

    synthesize("maj5", effort=0.1)


def run_ours(path, seconds, seed, record, abc):
    from backgraft import synthesize, write_circuit

    result = synthesize(path, time_limit=seconds, seed=seed)
    if not result.proved:
        raise SystemExit(f"{path}: {result.verdict}")
    confirmed = None
    if result.size <= record:
        with tempfile.TemporaryDirectory() as folder:
            write_circuit(result.circuit, Path(folder) / "ours.aig")
            script = f"read_truth -xf {path}; cec -n {folder}/ours.aig"
            confirmed = b"Networks are equivalent" in subprocess.run([abc, "-q", script], capture_output=True).stdout
    return Ours(result.size, result.seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, confirmed)


def run_abc(abc, path, scripts, seconds):
    """The smallest circuit after any step of any script. A script that takes three times too long is stopped."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        for number, steps in enumerate(scripts):
            saved = (f"{step}; write_aiger {number}-{place}.aig" for place, step in enumerate([QUICK, *steps]))
            with suppress(subprocess.TimeoutExpired):
                command = [abc, "-q", f"read_truth -xf {path}; {'; '.join(saved)}"]
                subprocess.run(command, cwd=folder, capture_output=True, timeout=3 * seconds + 5)
        headers = [file.read_bytes().split(maxsplit=6) for file in Path(folder).glob("*.aig")]
    if not any(headers):
        raise SystemExit(f"{path}: ABC wrote no circuit")
    return Theirs(min(int(header[5]) for header in headers if header), time.perf_counter() - started)


class Race:
    def __init__(self, arguments):
        self.arguments, self.folder = arguments, arguments.data.resolve() / "iwls2022"
        with (self.folder / "best_known.csv").open() as stream:
            rows = [row for row in csv.DictReader(stream) if not arguments.only or row["name"] in arguments.only]
        self.records = {row["name"]: int(row["aig_best"]) for row in rows}
        self.inputs = {row["name"]: int(row["inputs"]) for row in rows}
        cores = sorted(os.sched_getaffinity(0))
        self.ours = ProcessPoolExecutor(1, initializer=start_worker, initargs=(cores[0],))
        self.ours.submit(int).result()
        self.theirs = ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {cores[-1]}))

    def run(self, title, names, our_times, abc_seconds, apart):
        """Print a row for each function. Give our results at each time, and ABC's, by name."""
        abc, seed = self.arguments.abc, self.arguments.seed
        if apart:
            scripts = [[DEEPSYN.format(abc_seconds)], [REWIRE.format(abc_seconds)]]
        else:
            scripts = [[DEEPSYN.format(abc_seconds // 2), REWIRE.format(abc_seconds // 2)]]
        shown = " and, apart, ".join(f"`{'; '.join(steps)}`" for steps in scripts)
        print(f"\n## {title}\n\nABC runs `read_truth -xf F; {QUICK}`, which is not charged, and then {shown}.\n")
        print(f"| function | record | {' | '.join(f'ours, {one:g} s' for one in our_times)} | ABC | ABC took |")
        print("|---" * (4 + len(our_times)) + "|", flush=True)
        paths = {name: self.folder / f"{name}.truth" for name in names if name in self.records}
        pending = {
            name: [
                *(self.ours.submit(run_ours, path, one, seed, self.records[name], abc) for one in our_times),
                self.theirs.submit(run_abc, abc, path, scripts, abc_seconds),
            ]
            for name, path in paths.items()
        }
        columns = [{} for _ in range(1 + len(our_times))]
        for name, futures in pending.items():
            for column, future in zip(columns, futures, strict=True):
                column[name] = future.result()
            sizes = " | ".join(str(column[name].size) for column in columns)
            print(f"| {name} | {self.records[name]} | {sizes} | {columns[-1][name].seconds:.1f} s |", flush=True)
        return columns

    def ratio(self, results):
        return geometric_mean(result.size / self.records[name] for name, result in results.items())

    def against_abc(self, ours, theirs):
        ties = [name for name in ours if ours[name].size == theirs[name].size]
        losses = [name for name in ours if ours[name].size > theirs[name].size]
        wins = len(ours) - len(ties) - len(losses)
        return f"{wins} smaller, {len(ties)} equal, {len(losses)} larger {' '.join(losses)}".strip()

    def against_records(self, ours):
        def listed(names):
            return ", ".join(name + ("" if ours[name].confirmed else " (NOT confirmed)") for name in names) or "none"

        matched = listed(name for name in ours if ours[name].size == self.records[name])
        return f"beats: {listed(name for name in ours if ours[name].size < self.records[name])}; matches: {matched}"

    def panel(self):
        quick, slow, theirs = self.run("The panel", PANEL, (0.1, 5), 5, apart=True)
        saving, longest = 1 - self.ratio(quick) / self.ratio(theirs), max(one.seconds for one in quick.values())
        yield "panel, our 0.1 s against ABC's 5 s", "5% smaller", f"{saving:.1%} smaller (longest run {longest:.3f} s)"
        yield "panel, 5 s, over the records", "1.15", f"{self.ratio(slow):.3f} (ABC: {self.ratio(theirs):.3f})"

    def narrow(self):
        names = [name for name, count in self.inputs.items() if count <= 12]
        ours, theirs = self.run("Up to 12 inputs", names, (10,), 10, self.arguments.apart)
        what = f"the {len(ours)} of up to 12 inputs, 10 s"
        yield f"{what}, over the records", "1.30", f"{self.ratio(ours):.3f} (ABC: {self.ratio(theirs):.3f})"
        yield f"{what}, against ABC", "none larger", self.against_abc(ours, theirs)
        yield f"{what}, records", "", self.against_records(ours)

    def wide(self):
        names = [name for name, count in self.inputs.items() if count > 12]
        ours, theirs = self.run("More than 12 inputs", names, (30,), 30, self.arguments.apart)
        what, ratios = f"the other {len(ours)}, 30 s", f"{self.ratio(ours):.3f} (ABC: {self.ratio(theirs):.3f})"
        yield f"{what}, over the records", "exact, below ABC", f"all exact, {ratios}"
        yield f"{what}, against ABC", "smaller", self.against_abc(ours, theirs)
        yield f"{what}, peak memory", "2 GB", f"{max(one.megabytes for one in ours.values()):,.0f} MB"
        yield f"{what}, records", "", self.against_records(ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--abc", default="yosys-abc")
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--apart", action="store_true", help="give &deepsyn and rewire the whole time each, not half")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these functions alone")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    race = Race(arguments) if set(arguments.part) - set(circuit_commands.PARTS) else None
    for part in arguments.part:
        own = circuit_commands.PARTS.get(part)
        rows = list(own(arguments.data / "iwls2022") if own else getattr(race, part)())
        print("\n| what | target | measured |\n|---|---|---|")
        print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)


if __name__ == "__main__":
    main()
