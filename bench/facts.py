"""Seeded deliveries for the shapes benchmark. The same seed and size give the same rows."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
from generate import ROWS_PER_FILE, quoted

CUSTOMERS = 100_000
CHANGES = 100


@dataclass
class Facts:
    """Writes the first delivery, and then one change file at a time."""

    folder: Path
    rows: int
    seed: int
    files: int = 0
    rounds: int = 0

    def deliver_everything(self) -> None:
        (self.folder / "facts").mkdir(parents=True)
        duckdb.sql(f"""
            COPY (
                SELECT range AS id, 'S' || {self._draw("range", "segment", 5)} AS segment,
                    DATE '2023-01-01' + {self._draw("range", "since", 730)}::INTEGER AS since
                FROM range({CUSTOMERS})
            ) TO {quoted(self.folder / "customers.parquet")}""")
        for start in range(0, self.rows, ROWS_PER_FILE):
            self._write(f"SELECT range AS id, 'I' AS op FROM range({start}, {min(start + ROWS_PER_FILE, self.rows)})")

    def deliver_changes(self) -> None:
        """Of the changes, 70% are updates and 10% deletes, scattered over the table, and 20% are inserts."""
        inserts = CHANGES // 5
        first_new = self.rows + self.rounds * inserts
        self.rounds += 1
        # One id from each of equal strides, so that none is drawn twice.
        stride = self.rows // (CHANGES - inserts)
        self._write(f"""
            SELECT range * {stride} + {self._draw(f"range, {self.rounds}", "id", stride)} AS id,
                CASE WHEN range % 8 = 0 THEN 'D' ELSE 'U' END AS op
            FROM range({CHANGES - inserts})
            UNION ALL
            SELECT {first_new} + range, 'I' FROM range({inserts})""")

    def define_tables(self) -> None:
        """Gives DuckDB the views facts and customers, as the deliveries leave them."""
        files = f"read_parquet({quoted(self.folder / 'facts/*.parquet')})"
        duckdb.execute(f"""
            CREATE OR REPLACE VIEW customers AS FROM {quoted(self.folder / "customers.parquet")};
            CREATE OR REPLACE VIEW facts AS
                SELECT f.* EXCLUDE (op, seq) FROM {files} f
                ANTI JOIN (FROM {files} WHERE seq > 0) later ON later.id = f.id AND later.seq > f.seq
                WHERE f.op <> 'D'""")

    def _draw(self, row: str, purpose: str, below: int) -> str:
        return f"(hash(hash({row}, '{purpose}', {self.seed})) % {below})::BIGINT"

    def _write(self, changes: str) -> None:
        path = self.folder / "facts" / f"{self.files:06d}.parquet"
        self.files += 1
        duckdb.sql(f"""
            COPY (
                SELECT id, DATE '2024-01-01' + (id * 730 // {self.rows})::INTEGER AS day,
                    {self._draw("id", "customer", CUSTOMERS)} AS customer,
                    'C' || {self._draw("id", "country", 20)} AS country,
                    ({self._draw(f"id, {self.rounds}", "amount", 100_000)} * 0.01)::DECIMAL(12, 2) AS amount,
                    op, {self.rounds} AS seq
                FROM ({changes})
            ) TO {quoted(path)}""")
