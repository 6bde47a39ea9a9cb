import os
import re

import pytest

from shoal import _native


def percent(output):
    return float(re.search(r"test error +([\d.]+)%", output)[1])


def test_the_demo_recovers_what_it_planted(run_python, tmp_path):
    result = run_python("-m", "shoal", "demo", TMPDIR=str(tmp_path))
    assert (result.returncode, result.stderr) == (0, "")
    text = " ".join(result.stdout.split())
    assert text.count("The data is simulated") == 2
    assert float(re.search(r"others is (0\.\d+)", text)[1]) > 0.3
    assert float(re.search(r"period found (\S+)", text)[1]) == pytest.approx(0.6137, abs=1e-4)
    edges = re.findall(r"([+-]0\.\d\d) ([+-]0\.\d\d)", text)
    assert len(edges) == 7
    assert all(abs(float(fitted) - float(true)) < 0.15 for fitted, true in edges)
    drawn = {path.name for path in tmp_path.glob("shoal-demo-*/*")}
    assert drawn == {"table.png", "period.png", "network.png"}


@pytest.mark.parametrize("isa", _native.AVAILABLE)
def test_info_shows_the_forced_kernels(run_python, isa):
    assert re.search(f"kernels +{isa} ", run_python("-m", "shoal", "info", SHOAL_ISA=isa).stdout)


def test_reproduce_mnist_on_small_images(run_python, small_mnist):
    result = run_python("-m", "shoal", "reproduce", "mnist", "--data", small_mnist)
    assert percent(result.stdout) < 10
    assert re.search("parameters +10,010", result.stdout)


def test_reproduce_torii(run_python, tmp_path):
    result = run_python("-m", "shoal", "reproduce", "torii", "--quick", "--figures", "a/b")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"4 +2 +6 +2\n", result.stdout)  # hidden units by hand, rule and cascade
    assert re.search(r"4 +\+ mean field +0.25 +0.2 +159 +\d+ +3/3", result.stdout)
    assert "51.3%" in result.stdout
    for name in ("parity", "letters", "approximations"):
        assert (tmp_path / "a/b" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_kubosawa(run_python, small_mnist, tmp_path):
    result = run_python("-m", "shoal", "reproduce", "kubosawa", "--quick", "--data", small_mnist)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"flatabs +solves it +4 of 4", result.stdout)
    assert re.search(r"sigmoid +cannot .* 0 of 20", result.stdout)
    assert re.search(r"cosine +0.0 +many, all equal +16 +16", result.stdout)  # odd multiples of pi
    assert re.search(r"30 x 20 +472K +39,910 +1.79%", result.stdout)
    for name in ("xor", "landscapes", "image", "networks", "curves"):
        assert (tmp_path / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif("SHOAL_MNIST" not in os.environ, reason="SHOAL_MNIST names no MNIST folder")
def test_reproduce_mnist(run_python):
    folder = os.path.abspath(os.environ["SHOAL_MNIST"])
    result = run_python("-m", "shoal", "reproduce", "mnist", "--data", folder)
    assert percent(result.stdout) < 2.2
    assert re.search("parameters +118,010", result.stdout)


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["reproduce", "mnist", "--data", "nowhere"], {}, "nowhere is not a folder"),
        (["reproduce", "parity", "--bits", "5"], {}, "the paper's sizes"),
        (["info"], {"SHOAL_ISA": "avx9"}, "SHOAL_ISA is 'avx9'"),
    ],
)
def test_a_mistake_gets_one_line(run_python, arguments, environment, message):
    result = run_python("-m", "shoal", *arguments, **environment)
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
