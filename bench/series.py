"""Many CDC runs in a row, with the compactions and checkpoints that they bring."""

import statistics

from agreement import check_agreement
from compare import floor_of
from generate import Pattern
from systems import Bench, peak, print_table


def series(bench: Bench, pattern: Pattern, runs: int) -> None:
    provider = bench.provider()
    atlas, floor = bench.atlas("atlas-vectors", provider.folder), floor_of(bench, provider.folder)
    atlas.measure("batch", atlas.batch)
    measures = []
    for run in range(runs):
        provider.deliver_changes(pattern, bench.orders // 1000)
        measures.append(atlas.measure(f"CDC {run + 1}, {pattern}", atlas.cdc))
    floor.measure("the expected rows", floor.batch)
    check_agreement(bench, [atlas, floor])
    # The first builds state and indexes. The next seven have the fifth in their middle, and no upkeep yet.
    early = "2 to 8"
    spans = {early: measures[1:8], f"{runs - runs // 5 + 1} to {runs}": measures[-(runs // 5) :], "all": measures}
    means = {name: statistics.mean(m.seconds for m in span) for name, span in spans.items()}
    print_table(
        [f"Runs, {pattern}", "Mean", f"÷ runs {early}", "Slowest", "Peak memory"],
        *(
            [
                name,
                f"{means[name]:.2f} s",
                f"{means[name] / means[early]:.2f}",
                f"{max(m.seconds for m in span):.2f} s",
                peak(span),
            ]
            for name, span in spans.items()
        ),
    )
