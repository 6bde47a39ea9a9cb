"""Files that released versions wrote: models open whole, and checkpoints resume."""

import json
import shutil
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import shoal
from persistence import pinned
from persistence.tables import write_files
from shoal import _archive

FOLDERS = sorted(Path(__file__).parent.glob("v*"))
LEFT_THE_PATH = "left its checkpoint's path"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
# A format that left the checkpoints as they were does not repeat them.
each_format_of_checkpoints = pytest.mark.parametrize(
    "folder",
    [folder for folder in FOLDERS if (folder / "adam.checkpoint").exists()],
    ids=lambda folder: folder.name,
)


@cache
def records(folder):
    return json.loads((folder / "records.json").read_text())


@pytest.fixture(scope="module")
def client():
    with pinned.local_cluster() as client:
        yield client


@pytest.fixture
def files(tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_holds(found, expected, tolerance, where=""):
    """A later release may add keys to a dictionary, but may not change or drop one."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where}.{key} is missing"
            assert_holds(found[key], value, tolerance, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other, tolerance, where)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True), where
    else:
        assert (found, type(found)) == (expected, type(expected)), where


def assert_day_first(schema, expected):
    """Up to format 3, it was recorded once for all the columns."""
    if expected is not None:
        assert {schema.meaning(column).day_first for column in schema.cycles} == {expected}


def assert_has_attributes(model, recorded):
    """What the attributes `table_` and `encoding_` held is looked for in `schema_`."""
    expected, found = dict(recorded), pinned.attributes(model)
    table = dict(expected.pop("table_", {}))
    if "encoding" in table and "feature_names_in_" not in expected:
        # In format 1, such a model counted the expanded columns.
        assert expected.pop("n_features_in_") == len(model.schema_.sources)
    for encoding in (expected.pop("encoding_", None), table.pop("encoding", None)):
        if encoding:
            assert_holds(found["schema_"], encoding, 0)
    schema = model.schema_ if table or "schema_" in expected else None
    if source := expected.get("schema_", {}).get("source"):
        source = {key: value for key, value in source.items() if key != "day_first"}
        assert_day_first(schema, expected["schema_"]["source"].get("day_first"))
        expected["schema_"] = expected["schema_"] | {"source": source}
    if table:
        assert_day_first(schema, table.pop("day_first", None))
        kinds = dict(zip(schema.labels, schema.kinds, strict=True))
        known = {"kinds": kinds} | vars(schema.source) | vars(schema.roles)
        assert_holds(pinned.plain(known), table, 0)
    assert_holds(found, expected, 0)


def without_old_intervals(answers, path):
    """A series' intervals came from another model of the noise before format 4."""
    if _archive.read(path, "shoal model").version > 3 or not hasattr(shoal.load(path), "spectrum"):
        return answers
    return {
        name: value
        for name, value in answers.items()
        if not name.endswith(("predict_interval", " lower", " upper"))
    }


def as_released_and_saved_again(path, tmp_path):
    shoal.save(shoal.load(path), tmp_path / "again.shoal")
    return [path, tmp_path / "again.shoal"]


@pytest.mark.parametrize("name", [*pinned.FITS, *pinned.OTHERS])
@each_format
def test_a_model_opens_whole(folder, name, tmp_path):
    record, X = records(folder)[name], pinned.rows_for(name)
    answers = without_old_intervals(record["answers"], folder / f"{name}.shoal")
    for path in as_released_and_saved_again(folder / f"{name}.shoal", tmp_path):
        model = shoal.load(path)
        assert_has_attributes(model, record["attributes"])
        assert_holds(pinned.answers(model, X), answers, 1e-7)


@pytest.mark.parametrize("name", pinned.COMMANDS)
@each_format
def test_a_model_from_a_command_opens_whole(folder, name, files, tmp_path):
    record = records(folder)[name]
    answers = without_old_intervals(record["answers"], folder / f"{name}.shoal")
    for path in as_released_and_saved_again(folder / f"{name}.shoal", tmp_path):
        assert_has_attributes(shoal.load(path), record["attributes"])
        shutil.copy(path, "model")
        assert_holds(pinned.command_answers(name, "model"), answers, 1e-4)


@pytest.mark.parametrize("name", ["spectral_numbers"])
@each_format
def test_an_old_series_intervals_are_about_as_wide(folder, name):
    found = shoal.load(folder / f"{name}.shoal").predict_interval(pinned.rows_for(name))
    expected = records(folder)[name]["answers"]["predict_interval"]
    np.testing.assert_allclose(np.diff(found, axis=0), np.diff(expected, axis=0), rtol=0.3)


def first_seconds(checkpoint):
    """When the first step of the first run was made. A run that is done again gets a new time."""
    state = _archive.read(checkpoint, "shoal checkpoint").content["runs"][0]["state"]
    steps = next(part for part in state[2:4] if np.shape(part)[-1:] == (5,))
    return steps[0, -1]


@pytest.mark.parametrize("name", pinned.CHECKPOINTED_FITS)
@each_format_of_checkpoints
def test_a_checkpoint_resumes(folder, name, tmp_path, request):
    if name.startswith("dask"):
        request.getfixturevalue("client")
    released = folder / f"{name}.checkpoint"
    checkpoint = shutil.copy(released, tmp_path)
    model, *arguments = pinned.FITS[name]()
    if name == "ising_gaps" and folder.name in ("v1", "v2"):  # the changelog's upgrade step
        model.set_params(weighting="counts")
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(*arguments, checkpoint=checkpoint)
    if any(LEFT_THE_PATH in str(each.message) for each in caught):
        holds_out = name.endswith("searched") or model.early_stopping
        assert holds_out or name == "many_levels", "only held rows or pooling may change a fit"
        return
    assert first_seconds(checkpoint) == first_seconds(released)
    found = pinned.answers(model, pinned.rows_for(name))
    assert_holds(found, records(folder)[name]["answers"], 1e-2 if "searched" in name else 1e-5)


@pytest.mark.parametrize("name", pinned.CHECKPOINTED_COMMANDS)
@each_format_of_checkpoints
def test_a_checkpoint_of_a_command_resumes(folder, name, files):
    """The commands search for their settings, so the path may change, but only with a warning."""
    line = pinned.COMMANDS[name][0]
    released = folder / f"{name}.checkpoint"
    shutil.copy(released, "progress")
    with warnings.catch_warnings(record=True, action="always") as caught:
        pinned.run_command(f"{line} -o model --checkpoint progress")
    was_told = any(LEFT_THE_PATH in str(each.message) for each in caught)
    assert was_told != (first_seconds("progress") == first_seconds(released))
    assert pinned.command_answers(name, "model").keys() == records(folder)[name]["answers"].keys()
