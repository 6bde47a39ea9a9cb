import datetime
import errno
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import shoal
from persistence import examples
from shoal import _archive
from shoal._atomic import replacing

FOLDERS = sorted(Path(examples.__file__).parent.glob("v*"))
SAMPLE = FOLDERS[-1] / "regressor.shoal"


def outline(state):
    """The names in a saved state, without their values."""
    if not isinstance(state, dict):
        return None
    return {name: outline(value) for name, value in state.items() if isinstance(name, str)}


@pytest.mark.parametrize("name", examples.NAMES)
def test_a_model_comes_back_identical_and_in_the_committed_format(name, tmp_path):
    model = examples.fit(name)
    shoal.save(model, tmp_path / "m")
    loaded = shoal.load(tmp_path / "m")
    np.testing.assert_array_equal(examples.answer(name, loaded), examples.answer(name, model))
    assert (repr(loaded), vars(loaded).keys()) == (repr(model), vars(model).keys())
    pinned = _archive.read(FOLDERS[-1] / f"{name}.shoal", "shoal model")
    assert pinned.version == _archive.VERSION
    ours, theirs = outline(model.to_state()), outline(pinned.content["state"])
    # A new argument needs no new format, because a file that lacks it gets its default.
    assert ours.pop("settings", {}).keys() >= theirs.pop("settings", {}).keys()
    assert ours == theirs


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_released_files_still_open(folder, tmp_path):
    with np.load(folder / "answers.npz") as answers:
        for name in examples.NAMES:
            found = examples.answer(name, shoal.load(folder / f"{name}.shoal"))
            if name == "spectral":  # Only its predictions are kept exactly.
                np.testing.assert_allclose(found.mean(0), answers[name].mean(0), atol=1e-4)
            np.testing.assert_allclose(
                found, answers[name], atol=0.02 if name == "spectral" else 1e-4
            )
        resumed = examples.fit(
            "ising", checkpoint=shutil.copy(folder / "ising.checkpoint", tmp_path)
        )
        np.testing.assert_allclose(examples.answer("ising", resumed), answers["ising"], atol=1e-6)
    assert (
        resumed.history_[-1].seconds
        == _archive.read(folder / "ising.checkpoint", "shoal checkpoint").content["runs"][0][
            "state"
        ][2][-1, -1]
    )


def test_odd_settings_and_values(tmp_path):
    X = pd.DataFrame(
        {
            "band": pd.cut(np.arange(12), 3),
            "day": pd.Categorical([datetime.date(2024, 1, 1 + k % 2) for k in range(12)]),
        }
    )
    model = shoal.FourierClassifier(
        2, 2, dtype=np.float64, class_weight={True: 2}, callback=lambda step: None
    )
    model.set_params(random_state=np.random.default_rng(0)).fit(X, np.arange(12) > 3)
    shoal.save(model, tmp_path / "m")
    loaded = shoal.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (loaded.callback, loaded.predict(X).dtype, callable(model.callback)) == (
        None,
        bool,
        True,
    )
    assert loaded.set_params(warm_start=True).fit(X, np.arange(12) > 3).loss_ <= model.loss_ + 1e-9


def test_no_damage_goes_unnoticed(tmp_path):
    whole, rng = SAMPLE.read_bytes(), np.random.default_rng(0)
    expected = examples.answer("regressor", shoal.load(SAMPLE))
    for trial in range(400):
        damaged, place = bytearray(whole), rng.integers(len(whole))
        damaged[place] ^= 1 << rng.integers(8)
        (tmp_path / "m").write_bytes(damaged if trial % 4 else whole[:place])
        try:
            loaded = shoal.load(tmp_path / "m")
        except ValueError as error:
            message = str(error)
        else:  # The bit was in a field that nothing reads, such as a date.
            np.testing.assert_array_equal(examples.answer("regressor", loaded), expected)
            continue
        assert "damaged" in message or "not a shoal model" in message


def test_foreign_and_newer_files(tmp_path, monkeypatch):
    model, path = shoal.load(SAMPLE), tmp_path / "m.npz"
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ValueError, match="not a shoal model"):
        shoal.load(path)
    np.savez(path, [1])
    with pytest.raises(ValueError, match="not a shoal model"):
        shoal.load(path)
    with pytest.raises(ValueError, match="but a shoal checkpoint"):
        shoal.load(FOLDERS[0] / "ising.checkpoint")
    with monkeypatch.context() as patch:
        patch.setattr(_archive, "VERSION", 99)
        shoal.save(model, path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        shoal.load(path)
    with pytest.raises(NotFittedError):
        shoal.save(shoal.IsingModel(), path)
    with pytest.raises(ValueError, match="not a dict"):
        shoal.save({}, path)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = Path(shutil.copy(SAMPLE, tmp_path))
    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match=r"No space.*regressor.shoal"):
        shoal.save(examples.fit("machine"), path)
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (SAMPLE.read_bytes(), [path])


KILLED_WRITER = """
import os
from shoal._atomic import replacing
with replacing("m[1]") as file:
    file.write(bytes(100_000))
    file.flush()
    os.kill(os.getpid(), 9)
"""


def test_the_next_save_removes_what_a_killed_one_left(run_python, tmp_path):
    assert run_python("-c", KILLED_WRITER).returncode == -9
    assert [path.suffix for path in tmp_path.iterdir()] == [".tmp"]
    with replacing(tmp_path / "m[1]") as living:
        living.write(bytes(100_000))
        living.flush()
        shoal.save(examples.fit("machine"), tmp_path / "m[1]")
        assert len([*tmp_path.glob(".*.tmp")]) == 1  # A writer that is still at work keeps its own.
    assert [path.name for path in tmp_path.iterdir()] == ["m[1]"]
