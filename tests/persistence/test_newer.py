import json

import pytest

import shoal
from persistence import newer
from persistence.test_pinned import as_released_and_saved_again, assert_holds, without_old_intervals


@pytest.mark.parametrize("name", newer.FITS)
def test_a_model_opens_whole(name, tmp_path):
    expected = json.loads((newer.FOLDER / f"{name}.json").read_text())
    if "answers" in expected:
        original = newer.FOLDER / f"{name}.shoal"
        expected["answers"] = without_old_intervals(expected["answers"], original)
    for path in as_released_and_saved_again(newer.FOLDER / f"{name}.shoal", tmp_path):
        assert_holds(newer.record(shoal.load(path)), expected, 1e-6)
