"""Turns off what our libraries send of their own accord. A choice that the user has made stands.

Each library reads its variable when it is imported, so this runs as crfner is.
"""

import os

_OPT_OUTS = (
    "ORT_DISABLE_TELEMETRY",  # ONNX Runtime's usage reports, with an identifier of the machine
    "HF_HUB_DISABLE_TELEMETRY",  # those of huggingface-hub, its downloader and transformers
    "DISABLE_SAFETENSORS_CONVERSION",  # transformers asking a service to convert older models
)

for _name in _OPT_OUTS:
    os.environ.setdefault(_name, "1")
