"""The time for a row of exported SQL, in SQLite and in PostgreSQL with its default settings.

Usage: python bench/sql.py TABLE.csv CONNECTION

The table has a numeric column `target`. A time includes the preparing of the query.
"""

import sqlite3
import sys
import time
import warnings

import numpy as np
import pandas as pd
import psycopg
from psycopg.sql import Identifier

import shoal
from timing import describe_machine


def main(path: str, connection: str) -> None:
    warnings.simplefilter("ignore")
    describe_machine()
    X = pd.read_csv(path)
    y = X.pop("target")
    blend = shoal.ShoalRegressor().fit(X, y)
    lite, server = sqlite3.connect(":memory:"), psycopg.connect(connection, client_encoding="utf8")
    X.to_sql("t", lite, index=False)
    kinds = ["float8" if dtype.kind in "if" else "text" for dtype in X.dtypes]
    for column in blend.schema_.cycles:
        kinds[column] = "timestamp"
    columns = [f"{Identifier(c).as_string()} {kind}" for c, kind in zip(X, kinds, strict=True)]
    server.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
    with server.cursor().copy("COPY t FROM STDIN") as copy:
        for row in X.astype(object).where(X.notna(), None).itertuples(index=False):
            copy.write_row(row)
    server.execute("ANALYZE t")
    for name, model, n_rows in (("additive", blend.additive_, 20_000), ("blend", blend, 500)):
        for dialect, database in (("sqlite", lite), ("postgresql", server)):
            query = f"SELECT {shoal.export(model, 'sql', dialect=dialect)} FROM t LIMIT {n_rows}"
            start = time.perf_counter()
            found = np.ravel(database.execute(query).fetchall())
            each = 1000 * (time.perf_counter() - start) / len(found)
            error = abs(found - model.predict(X[:n_rows])).max()
            print(f"{name:<9}{dialect:<11}{each:.3g} ms a row; largest error {error:.1g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
