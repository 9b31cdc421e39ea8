"""Markdown pages whose prose is written by hand, and whose figures are written by a script.

The script replaces what lies between `<!-- NAME -->` and `<!-- /NAME -->`, and nothing else.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from crfner.errors import error_at
from crfner.files import write_text
from crfner.reporting.tables import Table


def fill_regions(page: Path, regions: Mapping[str, Table | str]) -> None:
    """A table becomes a block. A string is Markdown, and may stand inside a sentence."""
    text = page.read_text("utf-8")
    for name, content in regions.items():
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        around = re.split(f"{re.escape(opening)}.*?{re.escape(closing)}", text, flags=re.DOTALL)
        if len(around) == 1:
            raise error_at(page, None, f"has no place for {name}; add {opening}{closing}")
        shown = f"\n\n{content.to_markdown()}\n" if isinstance(content, Table) else content
        text = f"{opening}{shown}{closing}".join(around)
    write_text(page, text)
