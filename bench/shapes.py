"""One block at a time: what 100 scattered changes cost each shape of query, in a small table and in a large one."""

import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace

import duckdb
from facts import Facts
from generate import quoted
from systems import Bench, Measure, System, print_table


@dataclass(frozen=True)
class Shape:
    name: str
    key: str
    sql: str


SHAPES = (
    Shape("by_country", "country", "SELECT country, count(*) AS n, avg(amount) AS mean FROM facts GROUP BY country"),
    Shape(
        "by_customer",
        "customer",
        "SELECT customer, sum(amount) AS total, max(day) AS last_day FROM facts GROUP BY customer",
    ),
    Shape(
        "by_segment",
        "segment",
        "SELECT segment, sum(amount) AS total FROM facts JOIN customers c ON c.id = customer GROUP BY segment",
    ),
    Shape("daily_share", "day", "SELECT day, sum(amount) / sum(sum(amount)) OVER () AS share FROM facts GROUP BY day"),
    Shape(
        "country_day_rollup",
        "country day",
        "SELECT country, day, sum(amount) AS total FROM facts GROUP BY ROLLUP (country, day)",
    ),
    Shape(
        "distinct_customers",
        "country",
        "SELECT country, count(DISTINCT customer) AS customers FROM facts GROUP BY country",
    ),
    Shape("projection", "id", "SELECT id, day, customer, amount * 2 AS twice FROM facts"),
    Shape("text_key", "code", "SELECT md5(id::VARCHAR) AS code, day, customer, amount * 2 AS twice FROM facts"),
    Shape(
        "latest_fact",
        "customer",
        "SELECT * FROM facts QUALIFY row_number() OVER (PARTITION BY customer ORDER BY day DESC, id DESC) = 1",
    ),
    Shape(
        "asof_join",
        "id",
        "SELECT f.id, amount, segment FROM facts f ASOF JOIN customers c ON f.customer = c.id AND f.day >= c.since",
    ),
)


@dataclass
class Cost:
    cdc: list[Measure]
    batch: list[Measure]


def cpu(measures: list[Measure]) -> float:
    return statistics.median(m.cpu_seconds for m in measures)


def shapes(bench: Bench, sizes: list[int]) -> None:
    costs = {size: measure_shapes(bench, size) for size in sizes}
    rows = [
        ["Shape", "Facts", "Strategy", "Rows read", "CDC CPU", "Batch CPU", "CDC ÷ batch", f"÷ CDC at {sizes[0]:,}"]
    ]
    for shape in SHAPES:
        for size in sizes:
            cost = costs[size][shape]
            rows.append(
                [
                    shape.name,
                    f"{size:,}",
                    ", ".join(sorted({m.strategies[shape.name] for m in cost.cdc})),
                    f"{max(m.rows_read for m in cost.cdc):,}",
                    f"{cpu(cost.cdc):.2f} s",
                    f"{cpu(cost.batch):.2f} s",
                    f"{cpu(cost.cdc) / cpu(cost.batch):.2f}",
                    f"{cpu(cost.cdc) / cpu(costs[sizes[0]][shape].cdc):.2f}",
                ]
            )
    print_table(*rows)


def measure_shapes(bench: Bench, size: int) -> dict[Shape, Cost]:
    facts = Facts(bench.work / f"facts-{size}", size, bench.seed)
    facts.deliver_everything()
    load = bench.atlas(f"shapes-{size}", facts.folder, "load", package="oneblock")
    alone = {
        shape: replace(
            bench.atlas(load.name, facts.folder, shape.name, package="oneblock"),
            name=shape.name,
            env=load.env | {"SHAPE_NAME": shape.name, "SHAPE_SQL": shape.sql, "SHAPE_KEY": shape.key},
        )
        for shape in SHAPES
    }

    def run_all(run: str) -> dict[Shape, Measure]:
        load.measure(run, load.cdc)
        return {shape: system.measure(f"{size:,} facts, {run}", system.cdc) for shape, system in alone.items()}

    run_all("first run")
    rounds = []
    for number in range(1 + bench.repeats):
        facts.deliver_changes()
        rounds.append(run_all(f"CDC {number + 1}"))
    facts.define_tables()
    costs = {}
    for shape, system in alone.items():
        expected = digest(shape.sql)
        verify(bench, system, "CDC", expected)
        batch = [system.measure(f"{size:,} facts, batch", system.batch) for _ in range(bench.repeats)]
        verify(bench, system, "batch", expected)
        # The first CDC run may build state, and does not count.
        costs[shape] = Cost([measures[shape] for measures in rounds[1:]], batch)
    shutil.rmtree(facts.folder)
    shutil.rmtree(load.folder)
    return costs


def digest(query: str) -> str:
    """The number of a query's rows, and a sum over their hashes that ignores their order and a double's last digits."""
    columns = [
        f"{name}::FLOAT" if kind == "DOUBLE" else f"{name}::VARCHAR"
        for name, kind, *_ in duckdb.execute(f"DESCRIBE {query}").fetchall()
    ]
    return str(duckdb.execute(f"SELECT count(*), sum(hash({', '.join(columns)})) FROM ({query})").fetchall())


def verify(bench: Bench, system: System, run: str, expected: str) -> None:
    path = bench.work / "export.parquet"
    read = [bench.build("oneblock"), "table", "read", system.name, "--lake", system.folder, "--out", path]
    subprocess.run([str(part) for part in read], check=True, capture_output=True)
    if (found := digest(f"FROM {quoted(path)}")) != expected:
        sys.exit(f"{system.name} is wrong after its {run} run: it has {found}, and DuckDB gives {expected}")
