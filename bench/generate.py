"""Seeded deliveries for the orders pipeline. The same seed and size give the same rows."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import duckdb
import queries

Pattern = Literal["scattered", "recent"]
PATTERNS: tuple[Pattern, ...] = ("recent", "scattered")

ROWS_PER_FILE = 2_500_000


def quoted(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@dataclass
class Provider:
    """Writes the first delivery, and then one change file at a time."""

    folder: Path
    orders: int
    seed: int
    # Random UUIDs, as text, stand for the rising ids.
    uuids: bool = False
    files: int = 0
    next_id: int = 0
    next_seq: int = 0

    def deliver_everything(self) -> None:
        for name in ("orders", "customers"):
            (self.folder / name).mkdir(parents=True)
        duckdb.sql(f"""
            COPY (
                SELECT range AS customer_id, 'Customer ' || range AS name,
                    CASE WHEN {self._draw("range", "known", 500)} > 0
                        THEN 'C' || {self._draw("range", "country", 40)} END AS country,
                    ['consumer', 'business', 'public'][1 + {self._draw("range", "segment", 3)}] AS segment
                FROM range({self.orders // 10})
            ) TO {quoted(self.folder / "customers" / "customers.parquet")}""")
        for start in range(0, self.orders, ROWS_PER_FILE):
            end = min(start + ROWS_PER_FILE, self.orders)
            self._write(f"SELECT range AS id, 'I' AS op, range AS seq FROM range({start}, {end})")
        self.next_id = self.next_seq = self.orders

    def deliver_changes(self, pattern: Pattern, count: int) -> None:
        """Of the changes, 70% are updates, 10% deletes and 20% inserts."""
        inserts = count // 5
        touched = count - inserts
        span = self.next_id if pattern == "scattered" else max(self.next_id // 100, touched)
        # One id from each of equal strides, so that none is drawn twice.
        stride = span // touched
        offset = self._draw(f"range + {self.next_seq}", "id", stride)
        self._write(f"""
            SELECT {self.next_id - span} + range * {stride} + {offset} AS id,
                CASE WHEN range % 8 = 0 THEN 'D' ELSE 'U' END AS op, {self.next_seq} + range AS seq
            FROM range({touched})
            UNION ALL
            SELECT {self.next_id} + range, 'I', {self.next_seq + touched} + range FROM range({inserts})""")
        self.next_id += inserts
        self.next_seq += count

    def deliver_whole(self, folder: Path) -> None:
        """Writes the orders as they stand to another folder, in place of what it held."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        orders = queries.bronze(f"read_parquet({quoted(self.folder / 'orders/*.parquet')})")
        duckdb.sql(f"COPY ({orders}) TO {quoted(folder / 'orders')} (FORMAT parquet, FILE_SIZE_BYTES '128MB')")

    def _draw(self, row: str, purpose: str, below: int) -> str:
        return f"(hash(hash({row}, '{purpose}', {self.seed})) % {below})::BIGINT"

    def _write(self, changes: str) -> None:
        path = self.folder / "orders" / f"{self.files:06d}.parquet"
        self.files += 1
        key = f"md5('order ' || id || '/{self.seed}')::UUID::VARCHAR" if self.uuids else "id"
        duckdb.sql(f"""
            COPY (
                SELECT {key} AS order_id, {self._draw("id", "customer", self.orders // 10)} AS customer_id,
                    ['new', 'paid', 'paid', 'paid', 'shipped', 'shipped', 'delivered', 'delivered', 'delivered',
                        'cancelled'][1 + {self._draw("seq", "status", 10)}] AS status,
                    (CASE WHEN {self._draw("seq", "broken", 1000)} = 0 THEN 0
                        ELSE 1 + {self._draw("seq", "quantity", 20)} END)::INTEGER AS quantity,
                    ((100 + {self._draw("seq", "price", 510_000)}) * 0.01)::DECIMAL(10, 2) AS unit_price,
                    to_timestamp(1700000000 + id * 3) AS ordered_at,
                    md5(seq || '/{self.seed}') AS note, op, seq
                FROM ({changes})
            ) TO {quoted(path)}""")
