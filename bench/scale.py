"""Atlas at ten times the size: what a small change costs there, and whether large work finishes in 2 GB."""

import shutil
import statistics
import sys

from agreement import check_agreement
from generate import Provider
from systems import Bench, Measure, median, peak, print_table

TOTALS = "gold.customer_totals"
MEMORY = ("--memory", "2GB")


def scale(bench: Bench) -> None:
    rows = [["Run", "Orders", "Time", f"Without {TOTALS}", "Peak memory"]]

    def add(run: str, orders: int, measures: list[Measure]) -> None:
        rest = statistics.median(m.seconds - m.blocks.get(TOTALS, 0) for m in measures)
        rows.append([run, f"{orders:,}", f"{median(measures):.2f} s", f"{rest:.2f} s", peak(measures)])

    changes = bench.orders // 1000
    for orders in (bench.orders, 10 * bench.orders):
        provider = Provider(bench.work / f"source-{orders}", orders, bench.seed, bench.uuids)
        provider.deliver_everything()
        atlas = bench.atlas(f"atlas-{orders}", provider.folder, *MEMORY)
        add("batch", orders, [atlas.measure("batch", atlas.batch)])
        measures = []
        for _ in range(1 + bench.repeats):
            provider.deliver_changes("recent", changes)
            measures.append(atlas.measure("CDC, recent", atlas.cdc))
        add(f"{changes:,} recent changes", orders, measures[1:])
        if orders > bench.orders:
            add("diff of a whole delivery", orders, [diff(bench, provider, atlas.name)])
        shutil.rmtree(provider.folder)
    print_table(*rows)


def diff(bench: Bench, provider: Provider, name: str) -> Measure:
    """Gives a lake all the orders at once, with 0.1% changed, where they had come as changes so far."""
    changed = bench.atlas(name, provider.folder, *MEMORY)
    whole = bench.atlas(f"{name}-whole", bench.work / "whole", *MEMORY, package="whole")
    provider.deliver_whole(bench.work / "whole")
    whole.measure("whole delivery, batch", whole.batch)
    provider.deliver_changes("scattered", provider.orders // 1000)
    changed.measure("CDC, scattered", changed.cdc)
    provider.deliver_whole(bench.work / "whole")
    measure = whole.measure("whole delivery, diff", whole.cdc)
    if not 0 < measure.written_bytes < whole.size() / 10:
        sys.exit(f"the diff wrote {measure.written_bytes} bytes, which is not just the difference")
    check_agreement(bench, [changed, whole], ["bronze.orders"])
    return measure
