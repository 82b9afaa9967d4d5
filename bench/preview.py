"""What it costs to try an edit of the last model: as a diff, and on a branch."""

import json
import subprocess
import sys

from systems import Bench, Measure, median, peak, print_table

TOTALS = "gold.customer_totals"


def preview(bench: Bench) -> None:
    provider = bench.provider()
    atlas = bench.atlas("atlas", provider.folder)
    rows = [["Command", "Time", "Peak memory", "Written"]]

    def add(name: str, measures: list[Measure]) -> None:
        rows.append([name, f"{median(measures):.2f} s", peak(measures), f"{measures[0].written_bytes / 1e6:.2f} MB"])

    def on_branches(name: str, edited: str) -> None:
        measures = []
        for i in range(bench.repeats):
            branch = bench.atlas(f"branch-{edited}-{i}", provider.folder, "--base", str(atlas.folder))
            branch.env["ORDERS_EDITED"] = edited
            measures.append(branch.measure(name, branch.cdc))
        add(name, measures)

    add("batch run", [atlas.measure("batch", atlas.batch)])
    on_branches("making a branch, with a run that has nothing to do", "0")
    on_branches("making a branch, with a run of the edit", "1")
    diff = [atlas.cdc[0], "diff", "--lake", str(atlas.folder)]
    add("diff without an edit", [atlas.measure("diff", diff) for _ in range(bench.repeats)])
    atlas.env["ORDERS_EDITED"] = "1"
    add("diff of the edit", [atlas.measure("diff", diff) for _ in range(bench.repeats)])
    result = json.loads(subprocess.run([*diff, "--json"], env=atlas.env, capture_output=True, check=True).stdout)
    if [table["table"] for table in result["tables"]] != [TOTALS]:
        sys.exit(f"the diff computed more than {TOTALS}: {result['tables']}")
    print_table(*rows)
    print(f"The edit updates {result['tables'][0]['updated']:,} of {result['tables'][0]['rows_after']:,} rows.")
