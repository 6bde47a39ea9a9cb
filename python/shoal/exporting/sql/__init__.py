"""SQL that SQLite and DuckDB both run. `writing.py` puts the parts together."""
