"""A file, in any format that users save, to a sheet of cells."""
