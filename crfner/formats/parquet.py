"""Parquet, as Hugging Face's datasets library writes it: a sentence a row."""

import json
from collections.abc import Iterator
from typing import Any

from crfner.formats.json_values import Object
from crfner.formats.lines import open_bytes
from crfner.formats.source import Source


def _named(value: Any, feature: Any) -> Any:
    """A value as JSON could hold it, with class numbers replaced by the names in `feature`."""
    # Versions of the library describe a list in these three ways.
    match feature:
        case [inner] | {"_type": str(), "feature": inner}:
            return _named(value, inner)
    feature = feature if isinstance(feature, dict) else {}
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: _named(item, feature.get(key)) for key, item in value.items()}
    if type(value) is int and 0 <= value < len(feature.get("names") or ()):
        return feature["names"][value]
    return value if isinstance(value, str | int | float | None) else str(value)


def parquet_objects(source: Source) -> Iterator[tuple[int, Object]]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise source.error(None, "reading Parquet needs pyarrow: pip install pyarrow") from error
    source.item_name = "row {}".format
    with open_bytes(source.path) as stream:
        try:
            file = pyarrow.parquet.ParquetFile(
                stream if stream.seekable() else pyarrow.py_buffer(stream.read())
            )
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = {} if source.options.labels else described.get("info", {}).get("features")
            rows = (row for batch in file.iter_batches(1000) for row in batch.to_pylist())
            yield from enumerate((_named(row, features) for row in rows), 1)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            cause = f"is not a whole Parquet file ({error})"
            raise source.error(None, f"{cause}; download it again") from error
