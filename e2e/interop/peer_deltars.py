"""delta-rs, through the `deltalake` package."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from peer import Request


def without_views(t: pa.DataType) -> pa.DataType:
    """Replaces the view types that delta-rs returns, which pyarrow cannot write inside other types."""
    if pa.types.is_struct(t):
        return pa.struct([(f.name, without_views(f.type)) for f in t])
    if pa.types.is_map(t):
        return pa.map_(without_views(t.key_type), without_views(t.item_type))
    if pa.types.is_list(t):
        return pa.list_(without_views(t.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(t, t)


def save(rows: pa.Table, r: Request) -> None:
    plain = pa.schema([(f.name, without_views(f.type)) for f in rows.schema])
    pq.write_table(rows.cast(plain), Path(r.out, "rows.parquet"))


class DeltaRs:
    """Implements peer.Engine."""

    def query(self, r: Request) -> None:
        rows = QueryBuilder().register("t", DeltaTable(r.table, version=r.version)).execute(r.sql)
        save(pa.table(rows.read_all()), r)

    def changes(self, r: Request) -> None:
        rows = DeltaTable(r.table).load_cdf(starting_version=r.version or 0)
        save(pa.table(rows.read_all()), r)

    def descriptions(self, r: Request) -> None:
        t = DeltaTable(r.table)
        save(pa.table({"of_table": [t.metadata().description], "of_id": [t.schema().fields[0].metadata["comment"]]}), r)

    def decode(self, r: Request) -> None:
        """Reads Parquet files with pyarrow alone."""
        rows = pa.concat_tables((pq.ParquetFile(path).read() for path in r.files), promote_options="permissive")
        save(rows, r)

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

    def vacuum(self, r: Request) -> None:
        DeltaTable(r.table).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)

    def checkpoint(self, r: Request) -> None:
        DeltaTable(r.table).create_checkpoint()

    def constrain(self, r: Request) -> None:
        DeltaTable(r.table).alter.add_constraint({"rule": r.sql})
