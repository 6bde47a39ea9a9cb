import pytest

from shoal.gpu.device import open_device


@pytest.fixture
def device():
    try:
        return open_device()
    except (ImportError, ValueError):
        pytest.skip("needs PyOpenCL, and a card or a device that PYOPENCL_CTX names")
