"""The choice of kernels, for every build on every processor."""

import pytest

from shoal._native import INSTRUCTION_SETS, choose


@pytest.mark.parametrize(
    ("processor", "built", "forced", "expected"),
    [
        ("avx512", INSTRUCTION_SETS, "", "avx512"),
        ("avx2", INSTRUCTION_SETS, "", "avx2"),
        ("avx512", INSTRUCTION_SETS, "avx2", "avx2"),
        ("avx512", ("baseline", "avx2"), "", "avx2"),
        ("baseline", ("baseline", "avx512"), "", "baseline"),
        ("avx512", ("baseline", "avx512"), "baseline", "baseline"),
    ],
)
def test_the_best_allowed_kernels_are_chosen_in_silence(processor, built, forced, expected):
    assert choose(processor, built, forced) == expected


@pytest.mark.parametrize(("processor", "forced"), [("avx2", ""), ("avx512", "avx2")])
def test_a_build_without_the_wanted_kernels_falls_back_and_says_so(processor, forced):
    with pytest.warns(RuntimeWarning, match="no avx2 kernels.*SHOAL_ISAS=all"):
        assert choose(processor, ("baseline", "avx512"), forced) == "baseline"


@pytest.mark.parametrize(
    ("processor", "built", "forced", "message"),
    [
        ("avx2", ("avx512",), "", "this processor stops at avx2"),
        ("avx2", INSTRUCTION_SETS, "avx512", "offer baseline, avx2"),
        ("avx512", ("avx512",), "avx2", "offer avx512"),
        ("avx512", INSTRUCTION_SETS, "neon", "SHOAL_ISA is 'neon'"),
    ],
)
def test_kernels_that_cannot_run_are_refused(processor, built, forced, message):
    with pytest.raises(ImportError, match=message):
        choose(processor, built, forced)
