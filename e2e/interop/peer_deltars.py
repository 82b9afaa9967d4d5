"""delta-rs, through the `deltalake` package."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from peer import Request


class DeltaRs:
    """Implements peer.Engine."""

    def query(self, r: Request) -> None:
        rows = QueryBuilder().register("t", DeltaTable(r.table, version=r.version)).execute(r.sql)
        pq.write_table(pa.table(rows.read_all()), Path(r.out, "rows.parquet"))

    def changes(self, r: Request) -> None:
        rows = DeltaTable(r.table).load_cdf(starting_version=r.version or 0)
        pq.write_table(pa.table(rows.read_all()), Path(r.out, "rows.parquet"))

    def create(self, r: Request) -> None:
        write_deltalake(r.table, pq.read_table(r.rows), partition_by=r.partition_by, configuration=r.properties)

    def append(self, r: Request) -> None:
        write_deltalake(r.table, pq.read_table(r.rows), mode="append")

    def merge(self, r: Request) -> None:
        merge = DeltaTable(r.table).merge(pq.read_table(r.rows), "t.id = s.id", source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().when_not_matched_by_source_delete().execute()

    def delete(self, r: Request) -> None:
        DeltaTable(r.table).delete(r.sql)

    def overwrite(self, r: Request) -> None:
        write_deltalake(r.table, pq.read_table(r.rows), mode="overwrite", predicate=r.sql or None)

    def compact(self, r: Request) -> None:
        DeltaTable(r.table).optimize.compact()

    def checkpoint(self, r: Request) -> None:
        DeltaTable(r.table).create_checkpoint()

    def constrain(self, r: Request) -> None:
        DeltaTable(r.table).alter.add_constraint({"rule": r.sql})
