"""Lets the Go tests drive another Delta engine: `peer.py delta-rs` or `peer.py spark JARS`.

Each line of input is a request in JSON, and gets one line of JSON in reply. Rows travel as Parquet files.
"""

import json
import os
import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Request:
    """What to do to a table. The fields that an operation does not use keep their defaults."""

    op: str
    table: str
    rows: str = ""
    """The Parquet file to write from."""
    files: list[str] = field(default_factory=list)
    """The Parquet files to decode."""
    out: str = ""
    """An empty folder for the Parquet files of the result."""
    sql: str = ""
    """For a query, a SELECT that calls the table `t`. Otherwise a condition."""
    version: int | None = None
    """The version to query, or the first one of a feed."""
    partition_by: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)


class Engine(Protocol):
    """The operations. A merge makes the table equal to the rows, matching them by the column `id`."""

    def query(self, r: Request) -> None: ...
    def changes(self, r: Request) -> None: ...
    def descriptions(self, r: Request) -> None: ...
    def create(self, r: Request) -> None: ...
    def append(self, r: Request) -> None: ...
    def merge(self, r: Request) -> None: ...
    def delete(self, r: Request) -> None: ...
    def overwrite(self, r: Request) -> None: ...
    def compact(self, r: Request) -> None: ...
    def vacuum(self, r: Request) -> None: ...
    def checkpoint(self, r: Request) -> None: ...
    def constrain(self, r: Request) -> None: ...


def start(arguments: list[str]) -> Engine:
    if arguments[0] == "spark":
        from peer_spark import Spark

        return Spark(Path(arguments[1]))
    from peer_deltars import DeltaRs

    return DeltaRs()


def main() -> None:
    # Replies get standard output to themselves, since the JVM inherits it.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    engine = start(sys.argv[1:])
    for line in sys.stdin:
        error = ""
        try:
            request = Request(**json.loads(line))
            getattr(engine, request.op)(request)
        except Exception:
            error = traceback.format_exc()
        print(json.dumps({"error": error}), file=replies, flush=True)


if __name__ == "__main__":
    main()
