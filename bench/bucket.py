"""Requests and bytes of runs whose lake is in an emulated GCS, which answers each request 30 ms late."""

import json
import shutil
import subprocess
import urllib.request

from systems import Bench, print_table

HISTORY = 50


def bucket(bench: Bench) -> None:
    with subprocess.Popen(
        [bench.build("emulator")], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout is not None
        count(bench, server.stdout.readline().strip())


def count(bench: Bench, address: str) -> None:
    provider = bench.provider()
    cache = bench.work / "cache"
    atlas = bench.atlas("atlas-vectors", provider.folder, lake="gs://bench/lake")
    atlas.env |= {"STORAGE_EMULATOR_HOST": address, "ATLAS_CACHE": str(cache)}
    rows = [["Run", "Time", "Requests", "Most at once", "Of them for Parquet", "Down", "Up"]]

    def tally() -> dict[str, int]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{address}/tally") as reply:
            counts: dict[str, int] = json.load(reply)
        return counts

    def record(run: str, command: list[str]) -> None:
        tally()
        seconds, counts = atlas.measure(run, command).seconds, tally()
        numbers = (str(counts[name]) for name in ("requests", "at_once", "files"))
        rows.append([run, f"{seconds:.2f} s", *numbers, *(f"{counts[way] / 1e6:.1f} MB" for way in ("down", "up"))])

    record("batch", atlas.batch)
    record("nothing to do", atlas.cdc)
    for run in ("first CDC, recent, warm cache", "CDC, recent, warm cache"):
        provider.deliver_changes("recent", bench.orders // 1000)
        record(run, atlas.cdc)
    shutil.rmtree(cache)
    provider.deliver_changes("recent", bench.orders // 1000)
    record("CDC, recent, cold cache", atlas.cdc)
    for number in range(HISTORY):
        provider.deliver_changes("recent", 10)
        atlas.measure(f"history {number + 1}", atlas.cdc)
    record(f"nothing to do, {HISTORY} runs later", atlas.cdc)
    shutil.rmtree(cache)
    provider.deliver_changes("recent", bench.orders // 1000)
    record(f"CDC, recent, cold cache, {HISTORY} runs later", atlas.cdc)
    print_table(*rows)
