"""Spark in local mode, with the Delta Lake jars."""

import os
from pathlib import Path

from peer import Request
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    # The change feed passes through Java objects. The older ones shift 1582-10-10, and overflow on infinity.
    "spark.sql.datetime.java8API.enabled": "true",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # The tables are tiny, so nearly all the time goes to planning, compiling and scheduling.
    "spark.sql.shuffle.partitions": "1",
    "spark.default.parallelism": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def name_of(r: Request) -> str:
    return "delta.`" + r.table.replace("`", "``") + "`"


class Spark:
    """Implements peer.Engine."""

    def __init__(self, jars: Path) -> None:
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
        builder = SparkSession.Builder().master("local[1]")
        for key, value in SETTINGS.items():
            builder = builder.config(key, value)
        self.spark = builder.config("spark.driver.extraClassPath", str(jars / "*")).getOrCreate()

    def forget(self) -> None:
        """Drops the cached logs, so that a read starts from the files, as a new session would."""
        assert self.spark._jvm is not None
        self.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()

    def save(self, rows: DataFrame, r: Request) -> None:
        # Tables keep Spark's default of INT96, which does not say that its timestamps are in UTC.
        self.spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        rows.write.mode("append").parquet(r.out)
        self.spark.conf.unset("spark.sql.parquet.outputTimestampType")

    def query(self, r: Request) -> None:
        self.forget()
        reader = self.spark.read.format("delta")
        if r.version is not None:
            reader = reader.option("versionAsOf", r.version)
        reader.load(r.table).createOrReplaceTempView("t")
        self.save(self.spark.sql(r.sql), r)

    def descriptions(self, r: Request) -> None:
        of_table = self.spark.sql(f"DESCRIBE DETAIL delta.`{r.table}`").collect()[0]["description"]
        of_id = self.spark.sql(f"DESCRIBE delta.`{r.table}`").collect()[0]["comment"]
        self.save(self.spark.range(1).select(lit(of_table).alias("of_table"), lit(of_id).alias("of_id")), r)

    def changes(self, r: Request) -> None:
        reader = self.spark.read.format("delta").options(readChangeFeed=True, startingVersion=r.version or 0)
        self.save(reader.load(r.table), r)

    def create(self, r: Request) -> None:
        # Spark refuses to create a table with column mapping, a change feed and rows in one commit.
        columns = self.spark.read.parquet(r.rows).schema.toDDL()
        properties = ", ".join(f"'{key}' = '{value}'" for key, value in r.properties.items())
        self.spark.sql(
            f"CREATE TABLE {name_of(r)} ({columns}) USING delta "
            f"PARTITIONED BY ({', '.join(r.partition_by)}) TBLPROPERTIES ({properties})"
        )
        self.append(r)

    def create_void(self, r: Request) -> None:
        self.spark.sql("SELECT 1L AS id, NULL AS nothing").write.format("delta").save(r.table)

    def append(self, r: Request) -> None:
        self.spark.read.parquet(r.rows).write.format("delta").mode("append").save(r.table)

    def merge(self, r: Request) -> None:
        self.spark.read.parquet(r.rows).createOrReplaceTempView("s")
        self.spark.sql(
            f"MERGE INTO {name_of(r)} AS t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * "
            "WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE"
        )

    def delete(self, r: Request) -> None:
        self.spark.sql(f"DELETE FROM {name_of(r)} WHERE {r.sql}")

    def overwrite(self, r: Request) -> None:
        writer = self.spark.read.parquet(r.rows).write.format("delta").mode("overwrite")
        (writer.option("replaceWhere", r.sql) if r.sql else writer).save(r.table)

    def compact(self, r: Request) -> None:
        self.spark.sql(f"OPTIMIZE {name_of(r)}")

    def vacuum(self, r: Request) -> None:
        self.spark.sql(f"VACUUM {name_of(r)} RETAIN 0 HOURS")

    def checkpoint(self, r: Request) -> None:
        assert self.spark._jvm is not None
        log = self.spark._jvm.org.apache.spark.sql.delta.DeltaLog.forTable(self.spark._jsparkSession, r.table)
        log.checkpoint()

    def constrain(self, r: Request) -> None:
        self.spark.sql(f"ALTER TABLE {name_of(r)} ADD CONSTRAINT rule CHECK ({r.sql})")
