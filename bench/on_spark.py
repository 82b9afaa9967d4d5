"""The orders pipeline by hand, with Spark and Delta Lake in local mode, and deletion vectors.

Usage: on_spark.py SOURCE LAKE batch|cdc

Like by_hand.py, a CDC run assumes that the customers are unchanged, and keeps no exactly-once guarantee.
"""

import json
import os
import sys
from pathlib import Path

import queries
from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession

JARS = Path(os.environ.get("ATLAS_INTEROP", Path.home() / ".cache/atlas-interop")) / "jars"
SETTINGS = {
    "spark.driver.extraClassPath": str(JARS / "*"),
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.autoBroadcastJoinThreshold": "64m",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.properties.defaults.enableChangeDataFeed": "true",
    "spark.databricks.delta.properties.defaults.enableDeletionVectors": "true",
}
# No more rows than in Atlas's files, so that statistics rule out as much.
FILE_ROWS = 600_000


class Lake:
    def __init__(self, root: Path) -> None:
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
        builder = SparkSession.Builder().master("local[*]")
        for key, value in SETTINGS.items():
            builder = builder.config(key, value)
        self.root, self.spark = root, builder.getOrCreate()

    def close(self) -> None:
        """Waits for the JVM, so that its memory counts as this process's."""
        self.spark.stop()
        assert SparkContext._gateway is not None
        SparkContext._gateway.proc.communicate()

    def path(self, name: str) -> str:
        return str(self.root.joinpath("tables", *name.split(".")))

    def scan(self, name: str) -> str:
        return "delta.`" + self.path(name).replace("`", "``") + "`"

    def view(self, name: str, rows: DataFrame) -> str:
        rows.createOrReplaceTempView(name)
        return name

    def overwrite(self, name: str, query: str) -> None:
        writer = self.spark.sql(query).write.format("delta").option("maxRecordsPerFile", FILE_ROWS)
        writer.mode("overwrite").save(self.path(name))

    def version(self, name: str) -> int:
        return int(self.spark.sql(f"DESCRIBE HISTORY {self.scan(name)} LIMIT 1").collect()[0].version)

    def merge(self, name: str, keys: str, rows: str) -> str:
        """Replaces the rows with those keys, and returns a view of the change feed that results."""
        key, columns = queries.KEYS[name], self.spark.sql(rows).columns
        source = self.spark.sql(f"""
            SELECT k.{key}, r.* EXCEPT ({key}), r.{key} IS NULL AS gone
            FROM (SELECT DISTINCT {key} FROM {keys}) k LEFT JOIN ({rows}) r ON k.{key} = r.{key}""").localCheckpoint()
        low, high = source.selectExpr(f"min({key})", f"max({key})").collect()[0]
        within = "" if low is None else f" AND t.{key} BETWEEN {low!r} AND {high!r}"
        before = self.version(name)
        self.spark.sql(f"""
            MERGE INTO {self.scan(name)} t USING {self.view("source", source)} s
            ON t.{key} = s.{key}{within}
            WHEN MATCHED AND s.gone THEN DELETE
            WHEN MATCHED THEN UPDATE SET {", ".join(f"{c} = s.{c}" for c in columns)}
            WHEN NOT MATCHED AND NOT s.gone
                THEN INSERT ({", ".join(columns)}) VALUES ({", ".join(f"s.{c}" for c in columns)})""")
        if self.version(name) == before:
            feed = source.selectExpr(*columns, "'' AS _change_type").limit(0)
        else:
            reader = self.spark.read.format("delta").option("readChangeFeed", "true")
            feed = reader.option("startingVersion", before + 1).load(self.path(name)).select(*columns, "_change_type")
        return self.view(name.replace(".", "_") + "_feed", feed.localCheckpoint())


def bronze(changes: str) -> str:
    """queries.bronze in Spark's SQL."""
    return f"""
        SELECT * EXCEPT (op, seq) FROM {changes} ANTI JOIN (
            SELECT seq FROM (
                SELECT seq, max(seq) OVER (PARTITION BY order_id) AS last FROM {changes}
                WHERE order_id IN (SELECT order_id FROM {changes} GROUP BY order_id HAVING count(*) > 1)
            ) WHERE seq < last
        ) USING (seq) WHERE op <> 'D'"""


def added(feed: str) -> str:
    return f"(SELECT * EXCEPT (_change_type) FROM {feed} WHERE _change_type IN ('insert', 'update_postimage'))"


def batch(lake: Lake, source: Path, changes: str) -> None:
    lake.overwrite("bronze.orders", bronze(changes))
    customers = lake.view("customers", lake.spark.read.parquet(str(source / "customers")))
    lake.overwrite("bronze.customers", f"SELECT * FROM {customers}")
    lake.overwrite("silver.orders", queries.silver(lake.scan("bronze.orders"), lake.scan("bronze.customers")))
    lake.overwrite("gold.orders", queries.gold(lake.scan("silver.orders")))
    lake.overwrite("gold.orders_quarantine", queries.quarantine(lake.scan("silver.orders")))
    lake.overwrite("gold.customer_totals", queries.totals(lake.scan("gold.orders")))


def cdc(lake: Lake, changes: str) -> None:
    orders = lake.merge("bronze.orders", changes, bronze(changes))
    silver = lake.merge("silver.orders", orders, queries.silver(added(orders), lake.scan("bronze.customers")))
    gold = lake.merge("gold.orders", silver, queries.gold(added(silver)))
    lake.merge("gold.orders_quarantine", silver, queries.quarantine(added(silver)))
    affected = f"(SELECT * FROM {lake.scan('gold.orders')} WHERE customer_id IN (SELECT customer_id FROM {gold}))"
    lake.merge("gold.customer_totals", gold, queries.totals(affected))


def main(source: Path, root: Path, mode: str) -> None:
    lake, state = Lake(root), root / "applied.json"
    files = sorted(map(str, source.glob("orders/*.parquet")))
    if mode == "batch":
        batch(lake, source, lake.view("changes", lake.spark.read.parquet(*files)))
    else:
        fresh = sorted(set(files) - set(json.loads(state.read_text())))
        cdc(lake, lake.view("changes", lake.spark.read.parquet(*fresh)))
    state.write_text(json.dumps(files))
    lake.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
