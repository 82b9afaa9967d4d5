"""Many CDC runs in a row, with the compactions and checkpoints that they bring."""

import statistics
from dataclasses import replace

from agreement import check_agreement
from compare import floor_of
from generate import Pattern, Provider
from systems import Bench, Measure, System, peak, print_table

# Any ten runs in a row include one checkpoint of each table.
TIMED = 10


def series(bench: Bench, pattern: Pattern, runs: int) -> None:
    """Times an old lake and a young one in turns, so that the machine's changing speed favours neither."""

    def begin(name: str) -> tuple[Provider, System]:
        provider = replace(bench, work=bench.work / name).provider()
        atlas = bench.atlas(f"{name}-lake", provider.folder)
        atlas.measure("batch", atlas.batch)
        return provider, atlas

    def change(provider: Provider, atlas: System, run: int) -> Measure:
        provider.deliver_changes(pattern, bench.orders // 1000)
        return atlas.measure(f"CDC {run}, {pattern}", atlas.cdc)

    old, young = begin("old"), begin("young")
    # The first run builds state and indexes.
    change(*young, 1)
    history = [change(*old, run + 1) for run in range(runs)]
    turns = [(change(*young, run + 2), change(*old, runs + run + 1)) for run in range(TIMED)]
    floor = floor_of(bench, old[0].folder)
    floor.measure("the expected rows", floor.batch)
    check_agreement(bench, [old[1], floor])
    spans = {
        f"2 to {TIMED + 1}": [turn[0] for turn in turns],
        f"{runs + 1} to {runs + TIMED}": [turn[1] for turn in turns],
        f"1 to {runs}": history,
    }
    print_table(
        [f"Runs, {pattern}", "Mean", "Mean CPU", "Most CPU", "Mean written", "Peak memory"],
        *(
            [
                name,
                f"{statistics.mean(m.seconds for m in span):.2f} s",
                f"{statistics.mean(m.cpu_seconds for m in span):.2f} s",
                f"{max(m.cpu_seconds for m in span):.2f} s",
                f"{statistics.mean(m.written_bytes for m in span) / 1e6:.1f} MB",
                peak(span),
            ]
            for name, span in spans.items()
        ),
    )
