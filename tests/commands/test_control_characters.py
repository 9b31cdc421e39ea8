"""Control characters in a corpus reach neither a page nor a table or message."""

import re

from crfner.datasets import SAMPLE_FOLDER

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def test_in_tokens_and_types(cli, tmp_path):
    for split in ("train", "dev"):
        text = (SAMPLE_FOLDER / f"{split}.conll").read_text("utf-8")
        text = text.replace("e", "e\x07").replace("-ROAD", "-RO\x9bAD")
        (tmp_path / split).write_text(text, "utf-8")
    train, dev, model = tmp_path / "train", tmp_path / "dev", tmp_path / "model.crfner"
    shown = [
        cli("baseline", train, "--dev", dev, "-o", tmp_path).output,
        (tmp_path / "report.html").read_text("utf-8"),
        cli("evaluate", model, dev, "--subsets").output,
        cli("stats", train, dev).output,
        cli("inspect", model).output,
        cli("inspect", model, "ove\x07r Corliss Road").output,
        cli("tag", model, dev, "--to", "html").output,
        cli("tag", model, dev, "--to", "csv").output,
    ]
    for text in shown:
        assert re.search(r"RO( |\\x9b)AD", text) and not CONTROL.search(text)
