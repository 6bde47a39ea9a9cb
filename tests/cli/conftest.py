import warnings

import pytest

from shoal.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. It gives standard output, or with `fails`, the message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)

    def run(line, fails=False):
        monkeypatch.setattr("sys.argv", ["shoal", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        out, errors = capsys.readouterr()
        assert bool(ending.value.code) == fails, (ending.value.code, errors)
        return (
            (ending.value.code if isinstance(ending.value.code, str) else errors.strip())
            if fails
            else out
        )

    return run
