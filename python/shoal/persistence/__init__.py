"""`save`, `load`, and the migrations of older files. docs/format.md describes the format."""
