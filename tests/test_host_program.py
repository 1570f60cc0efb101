"""The Python API runs inside other people's programs, and must leave their settings alone."""

import sqlite3
import subprocess
import sys

from support.small_log import SIZE, write

from hindcast import sql

HOST = """
import csv, gc, sqlite3, sys

def settings():
    return dict(sqlite3.converters), dict(sqlite3.adapters), csv.field_size_limit(), gc.get_threshold()

sqlite3.register_converter("JSON", str)
csv.field_size_limit(10)
before = settings()

import hindcast

for name in hindcast.__all__:
    getattr(hindcast, name)
hindcast.import_files([sys.argv[1]], sys.argv[2])
assert hindcast.sql(sys.argv[2], "select node_id from nodes").rows == [("node-1",)]
assert settings() == before, settings()
"""
LINE = (
    "2026-03-01T09:30:00.000Z\tINFO\tcore.scheduler.partition\tscheduler/partition.go:603\t"
    "Updated available resources from added node\t{"
    '""partitionName"": ""[rm]default"", ""nodeID"": ""node-1"", ""partitionResource"": ""map[vcore:8000]""}'
)


def test_an_import_of_csv_and_a_query_change_no_setting_of_the_process(tmp_path):
    export = tmp_path / "export.csv"
    export.write_text(f'pod,message\nyunikorn,"{LINE}"\n')
    subprocess.run([sys.executable, "-c", HOST, export, tmp_path / "log.db"], check=True)


def test_the_hosts_converters_and_adapters_change_no_answer(tmp_path, monkeypatch):
    for declared in ("JSON", "BOOLEAN", "INTEGER", "TEXT"):
        monkeypatch.setitem(sqlite3.converters, declared, lambda stored: "the host's")
    monkeypatch.setitem(sqlite3.adapters, (bool, sqlite3.PrepareProtocol), str)
    query = "select alloc_key, resources as size, placeholder, from_idx from allocations_history; -- all"
    [row] = sql(write(tmp_path / "log.db"), query).rows
    assert row == ("k", SIZE, False, 7)
    assert row[2] is False
