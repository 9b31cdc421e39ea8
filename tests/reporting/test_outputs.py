"""Tables, figures and the HTML report, above all that users' text stays text in them."""

import csv
import json
import re
import runpy
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError
from crfner.experiments.assessment import Assessment, ScoredSet
from crfner.formats.segmented import segmented_sentence
from crfner.reporting.figures import Curve, curve_plot, figure, forest_plot
from crfner.reporting.page import write_page
from crfner.reporting.scores import telling_subsets
from crfner.reporting.tables import Table, interval, mean_and_spread, percent
from crfner.scoring.evaluation import evaluate, evaluate_segmentation
from crfner.scoring.seen import Seen
from crfner.scoring.significance import Difference, f1_interval

AWKWARD = r"=a|b <u>c</u> *d* [e](f) $\g{$ 5% &amp; h_i"
TABLE = Table(
    "Results",
    ["name", "F1", "change", "interval", "weights"],
    [
        ["all", mean_and_spread([0.5, 0.7, 0.6]), None, None, 12000],
        [AWKWARD, mean_and_spread([0.25]), percent(-0.35, "+.2f"), interval(-0.5, 0.125), 7],
    ],
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_csv_and_json_hold_numbers_and_no_formulas(tmp_path):
    TABLE.write(tmp_path, "table")
    header, _, row = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert header == ["name", "F1", "F1 sd", "change", "interval low", "interval high", "weights"]
    assert row == ["'" + AWKWARD, "25.0", "", "-35.0", "-50.0", "12.5", "7"]
    stored = json.loads((tmp_path / "table.json").read_text())
    assert stored["rows"][0] == ["all", 60, pytest.approx(10), None, None, None, 12000]
    assert stored["rows"][1][0] == AWKWARD


def test_markdown_renders_cells_as_typed():
    page = Page(MarkdownIt().enable("table").render(TABLE.to_markdown()))
    assert {AWKWARD, "60.00 ± 10.00", "[-50.00, 12.50]", "12,000"} <= set(page.texts)
    assert page.tags.count("td") == 10


def test_latex_has_no_live_characters_in_cells():
    row = replace(TABLE, details=["weights"]).to_latex("t").splitlines()[7].removesuffix(r"\\")
    row = re.sub(r"\\parbox\S+ |\\allowbreak\{\}|\\strut\}", "", row)  # what wraps a long cell
    plain = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[*]\}|\$-\$", "", row)
    assert plain.count("&") == 3
    assert not set(plain) & set("\\%$#_{}<>|[")


def test_a_wide_table_is_cut_between_columns():
    table = Table("T", ["name", "one", "two", "six"], [["a", 1, 2, 6]])
    assert table.within(22) == [table]
    assert [part.rows for part in table.within(21)] == [[["a", 1, 2]], [["a", 6]]]
    assert [part.header[1:] for part in table.within(1)] == [["one"], ["two"], ["six"]]


def test_plot_labels_are_not_read_as_maths(tmp_path):
    forest_plot(tmp_path / "forest.svg", {r"$\g{$": Difference(0.1, 0, 0.2, 0.01, 0.02)}, "$a$")
    assert r"<!-- $\g{$ -->" in (tmp_path / "forest.svg").read_text()
    curves = {"_first": Curve([1, 2], [3, 4], [2, 3], [4, 5]), "second": Curve([1, 2], [1, 1])}
    curve_plot(tmp_path / "curves.svg", curves, "title", "x", "y")
    assert "<!-- _first -->" in (tmp_path / "curves.svg").read_text()


def test_a_failed_figure_leaves_the_old_one(tmp_path):
    (tmp_path / "plot.png").write_text("old")
    with pytest.raises(ZeroDivisionError), figure(tmp_path / "plot.png", 2, 2):
        raise ZeroDivisionError
    assert (tmp_path / "plot.png").read_text() == "old"


def scored_set(gold, predicted, measure=evaluate, **options):
    scores = {**measure(gold, predicted, **options), "interval": f1_interval(gold, predicted)}
    return ScoredSet(gold, predicted, scores)


def test_report_shows_errors_and_keeps_text_as_text(tmp_path):
    gold = [Sentence(["<u>", "Elm", "St", "<u>"], (Span(1, 3, "<u>"),), line=41)] * 2
    predicted = [(Span(0, 2, "<u>"),)] * 2
    split = scored_set(gold, predicted, subsets=True)
    history = [{"dev_f1": 0.5, "loss": 3.0}, {"dev_f1": None, "loss": 2.0}]
    assessment = Assessment("<u>", ["<u>"], {"<u>": split}, history, {"<u>": [("<u>", 1)]})
    write_page(tmp_path / "r.html", assessment)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    page = Page(html)
    assert not {"u", "script", "link", "img"} & set(page.tags)
    assert page.tags.count("mark") == 2
    bars = re.findall(r'--share: (\S+)%" title="stage (.*?)"', html)
    assert bars == [("100.0", "1: 50.00"), ("100.0", "1: 3.0"), ("66.7", "2: 2.0")]
    assert {"2 boundary", "2 times", "line 41", "Elm St", "<u> Elm"} <= set(page.texts)


def test_report_of_a_segmenter(tmp_path):
    gold, predicted = [segmented_sentence(["在", "上海"])], [segmented_sentence("在上海").spans]
    split = scored_set(gold, predicted, evaluate_segmentation, seen=Seen.of(gold))
    write_page(tmp_path / "r.html", Assessment("Words", [], {"test": split}))
    texts = Page((tmp_path / "r.html").read_text(encoding="utf-8")).texts
    assert {"OOV recall", "40.00", "上海", "上", "海", "Errors on test"} <= set(texts)
    assert "Learning curve" not in texts


def test_latex_is_ready_for_a_paper():
    latex = replace(TABLE, details=["weights"], details_note="Of weights.").to_latex("results")
    assert r"\begin{tabular}{lrrr}" in latex and r"\label{tab:results}" in latex
    assert re.findall(r"\\(\w+rule|hline)", latex) == ["toprule", "midrule", "bottomrule"]
    assert "$-$35.00 & {[}$-$50.00, 12.50]" in latex
    assert "weights" not in latex


WIDE = Table(
    "By type", ["name", *(f"Point-of-Interest {n}" for n in range(12))], [["--a", *range(12)]]
)


def test_latex_continues_a_wide_table_underneath():
    latex = WIDE.to_latex("wide")
    assert re.findall(r"Interest (\d+)", latex) == list(map(str, range(12)))
    assert latex.count(r"\begin{tabular}") == latex.count("-{}-a") == 4


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_latex_compiles_and_fits_the_page(tmp_path):
    paths = Table("Paths", ["system", "F1"], [["long_runs/of-a/sweep/" * 9, 1]])
    opening = r"\documentclass[11pt,twocolumn]{article}\usepackage{booktabs}\begin{document}Text"
    tables = "".join(each.to_latex(each.title) for each in (TABLE, WIDE, paths))
    (tmp_path / "paper.tex").write_text(f"{opening}\n{tables}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    assert b"Overfull" not in subprocess.check_output(command, cwd=tmp_path)


@pytest.mark.parametrize(
    ("long", "by_character", "shown"),
    [(100, False, ["short", "long"]), (100, True, []), (40, False, []), (0, False, [])],
)
def test_harveys_subsets_are_shown_only_where_they_mean_something(long, by_character, shown):
    lengths = [5] * long + [1] * (500 - long)
    gold = [Sentence(["word"] * 6, (Span(0, length, "X"),)) for length in lengths]
    scores = evaluate(gold, [()] * 500, subsets=True)
    assert telling_subsets([scores], by_character) == shown


def test_only_the_named_regions_of_a_page_are_rewritten(tmp_path):
    fill_regions = runpy.run_path(Path(__file__).parents[2] / "benchmarks/regions.py")[
        "fill_regions"
    ]
    page = tmp_path / "README.md"
    page.write_text("F1 <!-- f1 -->1<!-- /f1 -->, <!-- b -->2<!-- /b -->.\n\n<!-- t --><!-- /t -->")
    for _ in range(2):
        fill_regions(page, {"f1": r"\1", "t": TABLE})
    text = page.read_text("utf-8")
    assert text.startswith("F1 <!-- f1 -->\\1<!-- /f1 -->, <!-- b -->2<!-- /b -->.\n")
    assert Page(MarkdownIt().enable("table").render(text)).tags.count("table") == 1
    with pytest.raises(CrfnerError, match="has no place for other"):
        fill_regions(page, {"other": ""})
