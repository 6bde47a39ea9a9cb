"""Runs an export's SQL on a frame, in each database."""

import os
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

from shoal import export

POSTGRESQL = os.environ.get("SHOAL_POSTGRESQL")


def in_sqlite(model, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return pd.read_sql(f"SELECT {export(model, 'sql')} FROM t", database)


def in_duckdb(model, frame):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("t", frame.assign(place=range(len(frame))))
        return database.sql(f"SELECT {export(model, 'sql')} FROM t ORDER BY place").df()


def in_postgresql(model, frame):
    if not POSTGRESQL:
        pytest.skip("SHOAL_POSTGRESQL names no server")
    psycopg = pytest.importorskip("psycopg", reason="it has no wheel for this Python")
    types = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "m": "interval"}
    columns = [
        f"{psycopg.sql.Identifier(name).as_string()} {types.get(dtype.kind, 'text')}"
        for name, dtype in frame.dtypes.items()
    ]
    with (
        psycopg.connect(POSTGRESQL, client_encoding="utf8") as database,
        database.cursor() as cursor,
    ):
        cursor.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
        with cursor.copy("COPY t FROM STDIN") as copy:
            for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
                copy.write_row(row)
        cursor.execute("ANALYZE t")
        cursor.execute(f"SELECT {export(model, 'sql', dialect='postgresql')} FROM t")
        names = [column.name for column in cursor.description]
        return pd.DataFrame(cursor.fetchall(), columns=names, dtype=float)


DATABASES = pytest.mark.parametrize("query", [in_sqlite, in_duckdb, in_postgresql])
