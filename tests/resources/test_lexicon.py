import gzip
from pathlib import Path

import pytest

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.resources.lexicon import read_lexicon

BUNDLED = Path(__file__).parents[2] / "lexicons"


def entries(tmp_path, content, name="list.txt"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    lexicon = read_lexicon(path)
    return list(zip(lexicon.phrases, lexicon.types, strict=True))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# roads\nHighway 6\n\n FM 1960 \n", [("Highway 6", ""), ("FM 1960", "")]),
        ("Ansel, Port\n#flood\n", [("Ansel, Port", ""), ("#flood", "")]),
        ("Elm St\tROAD\nWord\tAREA\n", [("Elm St", "ROAD"), ("Word", "AREA")]),
        ("name\ttype\tlat\tlon\nElm St\tstreet\t\t\n", [("Elm St", "street")]),
        ("ID;Label;Name\n1;ROAD;Elm St\n;;\n", [("Elm St", "ROAD")]),
        ('name,type\n"Ansel, Port",AREA\n', [("Ansel, Port", "AREA")]),
        (
            'name\ttype\tnote\nElm\tROAD\t"a\nb"\n"Big" Oak\tROAD\t\n',
            [("Elm", "ROAD"), ('"Big" Oak', "ROAD")],
        ),
        ('name, type\nElm, "A, B"\n', [("Elm", "A, B")]),
        ("name,type,note\nElm St,ROAD,a\ttab\n", [("Elm St", "ROAD")]),
        (
            'name,type,address\nElm St,ROAD,"1 Elm St\nAnsel, TX"\nAnsel,AREA,\n',
            [("Elm St", "ROAD"), ("Ansel", "AREA")],
        ),
        (
            "1,Elm St,ROAD\n2,Ansel,AREA\n".replace(",", "\t"),
            [("Elm St", "ROAD"), ("Ansel", "AREA")],
        ),
        ("Q1\tElm St\nQ2\tAnsel\n", [("Elm St", ""), ("Ansel", "")]),
        ("I-10\tROAD\n77002\tZIP\n", [("I-10", "ROAD"), ("77002", "ZIP")]),
        ("Ansel\tcity\nTexas\tstate\n", [("Ansel", "city"), ("Texas", "state")]),
        ("Word\tAREA\nElm\tAREA\n", [("Word", "AREA"), ("Elm", "AREA")]),
        ("osm_id,street_name,city\n4,Elm St,Katy\n", [("Elm St", "")]),
        ("id,city,lat\n4,Katy,29.8\n", [("Katy", "")]),
        ("name\tcount\nElm St\t4\n", [("Elm St", "")]),
        ("云溪镇\t50\tns\n青禾\t3\n", [("云溪镇", "ns"), ("青禾", "")]),
        ("\ufeff云溪镇 50\r\n青禾书局 20\r\n\r\n", [("云溪镇", ""), ("青禾书局", "")]),
        ("Brindle Pro手机 30\n云溪镇 50\n", [("Brindle Pro手机", ""), ("云溪镇", "")]),
        ("云溪镇 5 ns\n林晓舟 nr\n青禾\n", [("云溪镇", "ns"), ("林晓舟", "nr"), ("青禾", "")]),
    ],
)
def test_layouts(tmp_path, content, expected):
    assert entries(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("lexicon-id-first.csv", ["Corliss Road", "Main St", "Buffalo Bayou"]),
        ("lexicon-name-city.csv", ["Corliss Road", "Main St"]),
        ("dict-bom-crlf.txt", ["云溪镇", "青禾书局"]),
        ("dict-entry-spaces.txt", ["Brindle Pro手机", "云溪镇"]),
    ],
)
def test_headers_ids_and_cities_are_neither_phrases_nor_types(name, phrases):
    lexicon = read_lexicon(Path(__file__).parents[1] / "formats" / "cases" / name)
    assert (lexicon.phrases, set(lexicon.types)) == (phrases, {""})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name\nElm\n", ":1: took this line as a header"),
        ("Strasse\tLaenge\nElm\t40\n", ":1: took this line as the header"),
        ("".join(f"Elm\tTown {n}\n" for n in range(30)), "too varied to hold types"),
    ],
)
def test_a_guess_at_the_columns_is_reported(tmp_path, content, message):
    with pytest.warns(CrfnerWarning, match=message):
        assert set(entries(tmp_path, content)) == {("Elm", "")}


def test_gzip_and_a_byte_order_mark(tmp_path):
    content = gzip.compress("云溪镇 5\n".encode("utf-16"))
    assert entries(tmp_path, content) == [("云溪镇", "")]


@pytest.mark.parametrize(
    "content",
    [
        "云溪镇 50\n青禾 2.5\n",
        "Elm St\tROAD\n\tAREA\n",
        "name,type\nAnsel, Port,AREA\n",
        'name,type\n"Ansel,AREA\n',
        b"Elm\ncaf\xe9\n",
    ],
)
def test_a_malformed_line_is_named(tmp_path, content):
    with pytest.raises(CrfnerError, match=r"list\.txt:2: "):
        entries(tmp_path, content)


def test_a_list_in_another_encoding_is_told_the_way_out(tmp_path):
    with pytest.raises(CrfnerError, match=r":2: .*save it as UTF-8$"):
        entries(tmp_path, b"Elm\ncaf\xe9\n")


def test_doubtful_lines_warn_and_an_empty_list_is_refused(tmp_path):
    with pytest.warns(CrfnerWarning, match=r"list\.txt:2: .*header"):
        assert entries(tmp_path, "Places\t2020\nname\ttype\nElm\tROAD\n") == [("Elm", "ROAD")]
    with pytest.warns(CrfnerWarning, match=r"list\.txt:2: .*no type"):
        entries(tmp_path, "Elm St\tROAD\nOak St ROAD\n")
    with pytest.raises(CrfnerError, match="no entries"):
        entries(tmp_path, "name\ttype\n")


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.t??")), ids=lambda path: path.name)
def test_bundled_lists_are_read_whole_and_are_lower_case(path):
    phrases = read_lexicon(path).phrases
    assert phrases == [line.split("\t")[0] for line in path.read_text("utf-8").splitlines()]
    assert len({phrase.lower() for phrase in phrases} & set(phrases)) == len(phrases)


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ('"Elm St,ROAD\nAnsel,AREA\n', "do not pair up"),
        ('"Elm St,ROAD\nAnsel",AREA\n', "several lines"),
        ('Elm St,"ROAD\nAnsel,AREA"\n', "several lines"),
    ],
)
def test_a_stray_quotation_mark_swallows_no_entry(tmp_path, rows, complaint):
    with pytest.raises(CrfnerError, match=f"list.txt:2: .*{complaint}"):
        entries(tmp_path, f"name,type\n{rows}")
