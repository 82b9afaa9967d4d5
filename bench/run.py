"""Runs the orders pipeline in Atlas and in its peers, checks that they agree, and prints the ratios."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import queries
from generate import Pattern, Provider, quoted

HERE = Path(__file__).resolve().parent
PATTERNS: tuple[Pattern, ...] = ("recent", "scattered")


@dataclass
class Measure:
    seconds: float
    peak_bytes: int
    written_bytes: int


@dataclass
class System:
    name: str
    folder: Path
    batch: list[str]
    cdc: list[str] | None
    env: dict[str, str] = field(default_factory=dict)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def measure(self, command: list[str]) -> Measure:
        before, started = self.size(), time.monotonic()
        # GNU time reports the child's own peak; wait4 here would start from this process's.
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *command], env=os.environ | self.env, capture_output=True, text=True
        )
        seconds = time.monotonic() - started
        if done.returncode != 0:
            sys.exit(f"{self.name} failed:\n{done.stdout}{done.stderr}")
        return Measure(seconds, 1024 * int(done.stderr.split()[-1]), self.size() - before)


def systems(work: Path, binary: Path, source: Path) -> list[System]:
    def atlas(name: str, copy_on_write: str) -> System:
        run = [str(binary), "run", "--source", str(source), "--lake", str(work / name)]
        env = {"ORDERS_COPY_ON_WRITE": copy_on_write, "ATLAS_SCRATCH": str(work)}
        return System(name, work / name, [*run, "--batch"], run, env)

    def script(file: str, name: str) -> list[str]:
        return [sys.executable, str(HERE / file), str(source), str(work / name)]

    peer = script("by_hand.py", "delta-rs")
    return [
        atlas("atlas-vectors", "0"),
        atlas("atlas-copy-on-write", "1"),
        System("delta-rs", work / "delta-rs", [*peer, "batch"], [*peer, "cdc"]),
        System("floor", work / "floor", script("floor.py", "floor"), None),
    ]


def digest(binary: Path, system: System, table: str) -> str:
    """The number of a table's rows, and a sum over their text that ignores their order."""
    path = system.folder / f"{table}.parquet"
    if system.cdc:
        path = system.folder.parent / "export.parquet"
        subprocess.run([binary, "table", "read", table, "--lake", system.folder, "--out", path], check=True)
    rows = f"SELECT COLUMNS(lambda c: c <> '_reasons') FROM {quoted(path)}"
    return str(duckdb.execute(f"SELECT count(*), sum(hash(t)) FROM ({rows}) t").fetchall())


def check_agreement(binary: Path, all_systems: list[System]) -> None:
    for table in queries.KEYS:
        digests = {system.name: digest(binary, system, table) for system in all_systems}
        if len(set(digests.values())) != 1:
            sys.exit(f"the systems disagree on {table}: {digests}")


def report(measures: dict[str, dict[str, list[Measure]]]) -> None:
    print("| Run | System | Median | delta-rs takes | Of the floor | Peak memory | Written |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for run, by_system in measures.items():
        medians = {name: statistics.median(m.seconds for m in ms) for name, ms in by_system.items()}
        for name, ms in by_system.items():
            peer = f"{medians['delta-rs'] / medians[name]:.1f}x" if "delta-rs" in medians else ""
            floor = f"{medians[name] / medians['floor']:.2f}x" if "floor" in medians else ""
            peak, written = max(m.peak_bytes for m in ms), statistics.median(m.written_bytes for m in ms)
            print(
                f"| {run} | {name} | {medians[name]:.2f} s | {peer} | {floor} "
                f"| {peak / 1e9:.2f} GB | {written / 1e6:.1f} MB |"
            )


def bench(work: Path, orders: int, repeats: int, seed: int) -> None:
    binary, provider = work / "orders", Provider(work / "source", orders, seed)
    subprocess.run(["go", "build", "-o", binary, "./orders"], cwd=HERE, check=True)
    provider.deliver_everything()
    all_systems = systems(work, binary, provider.folder)
    measures: dict[str, dict[str, list[Measure]]] = defaultdict(lambda: defaultdict(list))

    def record(run: str, system: System, command: list[str]) -> None:
        measure = system.measure(command)
        measures[run][system.name].append(measure)
        print(f"{run}, {system.name}: {measure.seconds:.2f} s", file=sys.stderr)

    for _ in range(repeats):
        for system in all_systems:
            shutil.rmtree(system.folder, ignore_errors=True)
            record("batch", system, system.batch)
    for pattern in PATTERNS:
        for _ in range(repeats):
            provider.deliver_changes(pattern, orders // 1000)
            for system in all_systems:
                if system.cdc:
                    record(f"CDC, {pattern}", system, system.cdc)
    for _ in range(repeats):
        record("nothing to do", all_systems[0], all_systems[0].cdc or [])
    # The floor computes from scratch what the others have reached by changes.
    all_systems[-1].measure(all_systems[-1].batch)
    check_agreement(binary, all_systems)
    report(measures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.orders < 10_000 or args.repeats < 1:
        parser.error("--orders must be at least 10000, and --repeats at least 1")
    with tempfile.TemporaryDirectory(prefix="atlas-bench-") as work:
        bench(Path(work), args.orders, args.repeats, args.seed)


if __name__ == "__main__":
    main()
