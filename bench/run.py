"""Benchmarks the orders pipeline, and single queries. docs/performance.md describes each part."""

import argparse
import tempfile
from pathlib import Path

import duckdb
from bucket import bucket
from compare import PEERS, compare
from generate import PATTERNS
from preview import preview
from scale import scale
from series import series
from shapes import shapes
from systems import Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["compare", "scale", "series", "gcs", "shapes", "preview"]
    parser.add_argument("part", nargs="?", default="compare", choices=parts)
    parser.add_argument("--orders", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--uuids", action="store_true", help="key the orders by random UUIDs")
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS, help="for compare")
    parser.add_argument("--engine", default="", help="for compare: also run Atlas on this sc://HOST:PORT")
    parser.add_argument("--pattern", default="recent", choices=PATTERNS, help="for series")
    parser.add_argument("--runs", type=int, default=500, help="for series")
    parser.add_argument("--facts", type=int, nargs="+", default=[2_000_000, 20_000_000], help="for shapes")
    args = parser.parse_args()
    if args.orders < 10_000 or args.repeats < 1 or args.runs < 10:
        parser.error("--orders must be at least 10000, --repeats at least 1, and --runs at least 10")
    if min(args.facts) < 1000:
        parser.error("--facts must be at least 1000")
    with tempfile.TemporaryDirectory(prefix="atlas-bench-") as work:
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute("SET temp_directory = ?", [f"{work}/spill"])
        bench = Bench(Path(work), args.orders, args.repeats, args.seed, args.uuids)
        match args.part:
            case "compare":
                compare(bench, args.peers, args.engine)
            case "scale":
                scale(bench)
            case "series":
                series(bench, args.pattern, args.runs)
            case "gcs":
                bucket(bench)
            case "shapes":
                shapes(bench, args.facts)
            case "preview":
                preview(bench)


if __name__ == "__main__":
    main()
