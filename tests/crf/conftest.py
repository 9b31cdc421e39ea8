import os

import pytest

from crfner.crf import _core


@pytest.fixture(params=["avx2", "baseline"], autouse=True)
def kernels(request):
    """Every test here runs on both builds."""
    if _core.select_kernels(request.param == "avx2") != request.param:
        pytest.skip("this processor has no AVX2")
    yield
    _core.select_kernels(os.environ.get("CRFNER_KERNELS") != "baseline")
