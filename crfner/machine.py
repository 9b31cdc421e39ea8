"""The hardware that a published timing came from."""

import platform
import re
from pathlib import Path


def processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.processor() or platform.machine()
