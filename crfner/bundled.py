"""Where the feature sets and word lists are: in the installed package, or a checkout's root."""

from pathlib import Path


def bundled_folder(name: str) -> Path:
    package = Path(__file__).parent
    installed = package / f"bundled_{name}"
    return installed if installed.is_dir() else package.parent / name
