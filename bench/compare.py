"""Atlas beside its peers, in batch and CDC."""

import shutil
import statistics
from collections import defaultdict
from pathlib import Path

from agreement import check_agreement
from generate import PATTERNS
from systems import Bench, Measure, System, median, peak, print_table

PEERS = {"delta-rs": "by_hand.py", "spark-delta": "on_spark.py"}


def floor_of(bench: Bench, source: Path) -> System:
    floor = bench.script("floor", "floor.py", source)
    floor.cdc = []
    return floor


def compare(bench: Bench, peers: list[str], engine: str) -> None:
    provider = bench.provider()
    source = provider.folder
    vectors, copying = bench.atlas("atlas-vectors", source), bench.atlas("atlas-copy-on-write", source)
    vectors.env["ORDERS_COPY_ON_WRITE"], copying.env["ORDERS_COPY_ON_WRITE"] = "0", "1"
    floor = floor_of(bench, source)
    systems = [vectors, copying, *(bench.script(name, PEERS[name], source) for name in peers)]
    if engine:
        systems.append(bench.atlas("atlas-on-spark", source, "--engine", engine))
    measures: dict[str, dict[str, list[Measure]]] = defaultdict(lambda: defaultdict(list))

    def record(run: str, system: System, command: list[str]) -> None:
        measures[run][system.name].append(system.measure(run, command))

    for _ in range(bench.repeats):
        for system in [*systems, floor]:
            shutil.rmtree(system.folder, ignore_errors=True)
            record("batch", system, system.batch)
    for pattern in PATTERNS:
        # Atlas builds the state and the indexes that a pattern needs in its first run, which is reported apart.
        for run in [f"first CDC, {pattern}", *[f"CDC, {pattern}"] * bench.repeats]:
            provider.deliver_changes(pattern, bench.orders // 1000)
            for system in systems:
                record(run, system, system.cdc)
    for _ in range(bench.repeats):
        record("nothing to do", vectors, vectors.cdc)
    # The floor computes from scratch what the others have reached by changes.
    floor.measure("the expected rows", floor.batch)
    check_agreement(bench, [*systems, floor])
    report(measures)


def report(measures: dict[str, dict[str, list[Measure]]]) -> None:
    rows = [["Run", "System", "Median", "Range", "delta-rs ÷ it", "It ÷ floor", "Peak memory", "Written"]]
    for run, by_system in measures.items():
        medians = {name: median(ms) for name, ms in by_system.items()}
        for name, ms in by_system.items():
            rows.append(
                [
                    run,
                    name,
                    f"{medians[name]:.2f} s",
                    f"{min(m.seconds for m in ms):.2f} to {max(m.seconds for m in ms):.2f}",
                    f"{medians['delta-rs'] / medians[name]:.1f}" if "delta-rs" in medians else "",
                    f"{medians[name] / medians['floor']:.2f}" if "floor" in medians else "",
                    peak(ms),
                    f"{statistics.median(m.written_bytes for m in ms) / 1e6:.1f} MB",
                ]
            )
    print_table(*rows)
