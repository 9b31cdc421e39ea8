"""The CRF itself: integer arrays in, numbers out."""

import os

from crfner.crf import _core

_core.select_kernels(os.environ.get("CRFNER_KERNELS") != "baseline")
