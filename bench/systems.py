"""The systems that the benchmark runs, and how one run is measured."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from generate import Provider

HERE = Path(__file__).resolve().parent


@dataclass
class Measure:
    seconds: float
    peak_bytes: int
    written_bytes: int
    cpu_seconds: float
    # Atlas also says how long each block took, its strategy, and how many rows they all read.
    blocks: dict[str, float]
    strategies: dict[str, str]
    rows_read: int


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def median(measures: Iterable[Measure]) -> float:
    return statistics.median(m.seconds for m in measures)


def peak(measures: Iterable[Measure]) -> str:
    return f"{max(m.peak_bytes for m in measures) / 1e9:.2f} GB"


@dataclass
class System:
    name: str
    folder: Path
    batch: list[str]
    # cdc is empty for a system that can only start over.
    cdc: list[str]
    env: dict[str, str] = field(default_factory=dict)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def measure(self, run: str, command: list[str]) -> Measure:
        """Times a whole process, once the disk has caught up with the one before."""
        os.sync()
        before, cpu_before, started = self.size(), children_cpu(), time.monotonic()
        # GNU time reports the child's own peak; wait4 here would start from this process's.
        done = subprocess.run(
            ["/usr/bin/time", "-f", "\n%M", *command], env=os.environ | self.env, capture_output=True, text=True
        )
        seconds = time.monotonic() - started
        if done.returncode != 0:
            sys.exit(f"{self.name} failed:\n{done.stdout}{done.stderr}")
        blocks = json.loads(done.stdout)["runs"][0]["blocks"] if "--json" in command else []
        print(f"{run}, {self.name}: {seconds:.2f} s", file=sys.stderr)
        return Measure(
            seconds,
            1024 * int(done.stderr.split()[-1]),
            self.size() - before,
            children_cpu() - cpu_before,
            {block["block"]: block["seconds"] for block in blocks},
            {block["block"]: block.get("strategy", "") for block in blocks},
            sum(block["rows_read"] for block in blocks),
        )


@dataclass
class Bench:
    """The settings of one benchmark, and its folder."""

    work: Path
    orders: int
    repeats: int
    seed: int
    uuids: bool

    def provider(self) -> Provider:
        provider = Provider(self.work / "source", self.orders, self.seed, self.uuids)
        provider.deliver_everything()
        return provider

    def build(self, package: str) -> Path:
        binary = self.work / f"{package}.bin"
        if not binary.exists():
            subprocess.run(["go", "build", "-o", binary, f"./{package}"], cwd=HERE, check=True)
        return binary

    def atlas(self, name: str, source: Path, *flags: str, package: str = "orders", lake: str = "") -> System:
        folder = self.work / name
        run = [
            str(self.build(package)),
            "run",
            "--json",
            "--source",
            str(source),
            "--lake",
            lake or str(folder),
            *flags,
        ]
        return System(name, folder, [*run, "--batch"], run, {"ATLAS_SCRATCH": str(self.work)})

    def script(self, name: str, file: str, source: Path) -> System:
        run = [sys.executable, str(HERE / file), str(source), str(self.work / name)]
        return System(name, self.work / name, [*run, "batch"], [*run, "cdc"])


def print_table(*rows: Iterable[str]) -> None:
    """Prints Markdown. The first row is the header."""
    cells = [list(row) for row in rows]
    cells.insert(1, ["---"] * len(cells[0]))
    print("\n".join("| " + " | ".join(row) + " |" for row in cells), end="\n\n", flush=True)
