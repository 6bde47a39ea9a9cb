import warnings

import pytest

from shoal.readers import formats
from shoal.tables.dates import to_days
from shoal.tables.meaning import Meaning
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Hints


def values_of(cells):
    readers = {"text": cells.texts, "truth": cells.truths, "number": cells.numbers}
    return to_days(cells.dates()) if cells.kind() == "date" else readers[cells.kind()]()


@pytest.fixture
def read(tmp_path):
    """Gives a file's columns by name, with dates as days. `read.said` then has its warnings."""

    def read(content, **hints):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        hints.setdefault("meaning", Meaning(day_first=hints.pop("day_first", None)))
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            found = formats.read_sheet(str(tmp_path / "f"), Hints(**hints))
            columns = [Cells(found, k) for k in found.others([])]
            table = {each.name: values_of(each).tolist() for each in columns}
        read.said = " ".join(str(each.message) for each in caught)
        return table

    return read
