"""The orders pipeline by hand, with delta-rs and DuckDB.

Usage: by_hand.py SOURCE LAKE batch|cdc

A CDC run assumes that the customers are unchanged, and keeps no exactly-once guarantee: both favour this peer.
"""

import json
import sys
from pathlib import Path

import duckdb
import queries
from deltalake import DeltaTable, write_deltalake
from generate import quoted

# No more rows than in Atlas's files, so that statistics rule out as much.
FILE_SIZE = 32 << 20


class Lake:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.db = duckdb.connect()
        self.db.sql("SET TimeZone = 'UTC'")

    def path(self, name: str) -> Path:
        return self.root.joinpath("tables", *name.split("."))

    def scan(self, name: str) -> str:
        """These tables have no deletion vectors, so DuckDB can read their files directly."""
        return parquet(DeltaTable(self.path(name)).file_uris())

    def overwrite(self, name: str, query: str) -> None:
        write_deltalake(
            self.path(name),
            self.db.sql(query),
            mode="overwrite",
            target_file_size=FILE_SIZE,
            configuration={"delta.enableChangeDataFeed": "true", "delta.targetFileSize": str(FILE_SIZE)},
        )

    def merge(self, name: str, keys: str, rows: str) -> str:
        """Replaces the rows with those keys, and returns a table of the change feed that results."""
        key = queries.KEYS[name]
        self.db.sql(f"""
            CREATE OR REPLACE TABLE source AS
            SELECT k.{key}, r.* EXCLUDE ({key}), r.{key} IS NULL AS gone
            FROM (SELECT DISTINCT {key} FROM {keys}) k LEFT JOIN ({rows}) r ON k.{key} = r.{key}""")
        low, high = self.db.sql(f"SELECT min({key}), max({key}) FROM source").fetchall()[0]
        within = "" if low is None else f" AND t.{key} >= {low!r} AND t.{key} <= {high!r}"
        table = DeltaTable(self.path(name))
        before = table.version()
        (
            table.merge(
                self.db.sql("FROM source").to_arrow_table(),
                predicate=f"t.{key} = s.{key}{within}",
                source_alias="s",
                target_alias="t",
                streamed_exec=False,
            )
            .when_matched_delete("s.gone")
            .when_matched_update_all(except_cols=["gone"])
            .when_not_matched_insert_all("NOT s.gone", except_cols=["gone"])
            .execute()
        )
        feed = name.replace(".", "_") + "_feed"
        if table.version() == before:
            self.db.sql(f"CREATE TABLE {feed} AS SELECT * EXCLUDE (gone), '' AS _change_type FROM source LIMIT 0")
        else:
            self.db.register("cdf", table.load_cdf(starting_version=before + 1).read_all())
            self.db.sql(f"CREATE TABLE {feed} AS SELECT * EXCLUDE (_commit_version, _commit_timestamp) FROM cdf")
        return feed


def parquet(paths: list[str]) -> str:
    return f"read_parquet([{', '.join(map(quoted, paths))}])"


def added(feed: str) -> str:
    return f"(SELECT * EXCLUDE (_change_type) FROM {feed} WHERE _change_type IN ('insert', 'update_postimage'))"


def batch(lake: Lake, source: Path, files: list[str]) -> None:
    lake.overwrite("bronze.orders", queries.bronze(parquet(files)))
    lake.overwrite("bronze.customers", f"FROM {quoted(source / 'customers/*.parquet')}")
    lake.overwrite(
        "silver.orders", queries.silver(lake.scan("bronze.orders") + " o", lake.scan("bronze.customers") + " c")
    )
    lake.overwrite("gold.orders", queries.gold(lake.scan("silver.orders")))
    lake.overwrite("gold.orders_quarantine", queries.quarantine(lake.scan("silver.orders")))
    lake.overwrite("gold.customer_totals", queries.totals(lake.scan("gold.orders")))


def cdc(lake: Lake, files: list[str]) -> None:
    bronze = lake.merge("bronze.orders", parquet(files), queries.bronze(parquet(files)))
    silver = lake.merge(
        "silver.orders", bronze, queries.silver(added(bronze) + " o", lake.scan("bronze.customers") + " c")
    )
    gold = lake.merge("gold.orders", silver, queries.gold(added(silver)))
    lake.merge("gold.orders_quarantine", silver, queries.quarantine(added(silver)))
    affected = f"(FROM {lake.scan('gold.orders')} WHERE customer_id IN (SELECT customer_id FROM {gold}))"
    lake.merge("gold.customer_totals", gold, queries.totals(affected))


def main(source: Path, root: Path, mode: str) -> None:
    lake, state = Lake(root), root / "applied.json"
    files = sorted(map(str, source.glob("orders/*.parquet")))
    if mode == "batch":
        batch(lake, source, files)
    else:
        cdc(lake, sorted(set(files) - set(json.loads(state.read_text()))))
    state.write_text(json.dumps(files))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
