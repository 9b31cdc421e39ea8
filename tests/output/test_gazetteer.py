"""Linking mentions to a table of places, and writing them as a map."""

import csv
import io
import json
from pathlib import Path

import pytest

import crfner
from crfner import CrfnerError
from crfner.output.gazetteer import Gazetteer

MANUAL = Path(__file__).parents[2] / "docs" / "tagging.md"
PLACES = """id,name,lat,lon
007,CORLISS RD,29.5,-95.25
2,Grace Chapel,,
3,Old Town,,
4,Old Town,30,-96
4,Old Town,30,-96
5,São Paulo,-23.55,-46.63
6,St. Luke's Hospital,1,2
7,I-10,3,4
8,"Bed and Breakfast, The",5,6
9,Route 110,7,8
10,北京,39.9,116.4
11,Spring Wood,9,9
12,Springwood,10,10
"""
TWEETS = "Water is over Corliss Road\nShelter at Grace Chapel\nThe Sable Creek is rising\n"


@pytest.fixture
def table(tmp_path):
    def write(content=PLACES, name="places.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("mention", "match", "row"),
    [
        ("corliss road", "exact", "007"),
        ("Corliss Rd.", "exact", "007"),
        ("St Luke ’s hosp", "exact", "6"),
        ("I - 10", "exact", "7"),
        ("Bed &amp; Breakfast , The", "exact", "8"),
        ("北 京", "approximate", "10"),
        ("springwood", "exact", "12"),
        ("#SaoPaulo", "approximate", "5"),
        ("i10", "approximate", "7"),
        ("Corliss Rd at I-10", "approximate", "007"),
        ("the depot in Old Town", "approximate", "4"),
        ("Elm St - Corliss Rd", "approximate", "007"),
        ("Grace Chapel near Corliss Rd", "approximate", "007"),
        ("Grace Chapel near the depot", "approximate", "2"),
        ("Bed and Breakfast, The on I-10", "approximate", "8"),
        ("Route 1 10", "none", None),
        ("North Corliss Road", "none", None),
        ("at", "none", None),
        ("🌊", "none", None),
    ],
)
def test_how_a_mention_matches(table, mention, match, row):
    link = Gazetteer.read([table()]).link(mention)
    assert (link.match, link.place["id"]) == (match, row)


@pytest.mark.parametrize(
    ("rows", "candidates", "point"),
    [
        (["Maine,44.93,-68.64", "Texas,29.75,-95.36"], 2, None),
        (["Texas,29.75,-95.36", "Texas,29.77,-95.38", "TX,29.74,-95.35"], 1, (-95.36, 29.75)),
        (["Texas,29.75,-95.36", "Texas,29.77,-95.38", "Texas,29.85,-95.36"], 2, None),
        (["Fiji,-16.8,179.99", "Fiji,-16.8,-179.99"], 1, (179.99, -16.8)),
        (["Texas,NaN,-95.36", "Texas,29.75,-95.36"], 1, (-95.36, 29.75)),
        ([",NA,NA", "Texas,29.75,-95.36"], 1, (-95.36, 29.75)),
        (["Maine,,", "Texas,29.75,-95.36"], 2, None),
        (["Maine,,", "Texas,,", "Texas,,"], 2, None),
        (["Maine,nan,-68.64"], 1, None),
    ],
)
def test_only_a_name_of_one_place_gets_a_point(table, rows, candidates, point):
    content = "name,state,lat,lon\n" + "".join(f"Old Town,{row}\n" for row in rows)
    link = Gazetteer.read([table(content)]).link("old town")
    assert (link.candidates, link.point) == (candidates, point)


STATES = """name,state,country,lat,lon
Old Town,Maine,US,44.93,-68.64
Old Town,Texas,US,29.75,-95.36
Chico,Texas,US,33.3,-97.8
"""


def test_an_ambiguous_name_gets_only_what_its_places_share(cli, tagger_file, table):
    options = "--link", table(STATES), "--to"
    text = "Water is over Corliss Road in Old Town"
    result = cli("tag", tagger_file, *options, "csv", stdin=text)
    assert result.stdout.endswith(",exact,2,Old Town,,US,,\n")
    assert "1 are ambiguous" in result.stderr
    result = cli("tag", tagger_file, *options, "geojson", stdin=text)
    assert json.loads(result.stdout)["features"] == []


@pytest.mark.parametrize(
    ("mention", "kind", "lat"),
    [
        ("Old Town, Maine", "LOC", 44.93),
        ("Old Town in texas", "LOC", 29.75),
        ("Old Town, US", "LOC", None),
        ("Chico, Maine", "LOC", None),
        ("Chico", "PERIMETER", 33.3),
        ("Chico", "PER", None),
        ("Chico", "person", None),
    ],
)
def test_a_mention_s_region_and_type_rule_places_out(table, mention, kind, lat):
    assert Gazetteer.read([table(STATES)]).link(mention, kind).place["lat"] == lat


@pytest.mark.parametrize(
    "content",
    [
        "Place Name;Latitude;Longitude\r\nCorliss Rd;29,5;-95,25\r\n",
        "\ufefflng\tlat\tNAME\n−95.25\t29.5\tCorliss Rd\n",
        "name, lat, lon\n\nCorliss Rd, 29.5, -95.25,\n",
    ],
)
def test_tables_as_people_save_them(table, content):
    link = Gazetteer.read([table(content)]).link("Corliss Road")
    assert link.place == {"name": "Corliss Rd", "lat": 29.5, "lon": -95.25}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("name,lat,lon\nA,1,2\nB,-95.3,29.7\n", r"places.csv:3: lat must be .* not '-95.3'"),
        ("name,lat,lon\nA,29°45'N,2\n", r"places.csv:2: lat must be decimal degrees"),
        ("Corliss Rd,29.5,-95.25\nElm St,29.6,-95.3\n", "needs a header"),
        ("county_name,town_name,lat,lon\nA,B,1,2\n", "'county_name' or 'town_name'; call"),
        ("state_name,city,lat,lon\nA,B,1,2\n", "'state_name' or 'city'; call"),
        ("state,city,lat,lon\nA,B,1,2\n", "'state' or 'city'; call"),
        ("name,lat,lon\n", "holds no places"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(table, content, complaint):
    with pytest.raises(CrfnerError, match=complaint):
        Gazetteer.read([table(content)])


def test_a_cell_may_have_several_lines_and_a_last_separator_adds_no_column(table):
    gazetteer = Gazetteer.read([table('name,lat,lon,address,\nAnsel,1,2,"1 Elm St\nTexas",\n')])
    place = {"name": "Ansel", "lat": 1, "lon": 2, "address": "1 Elm St\nTexas"}
    assert gazetteer.link("Ansel").place == place


def test_a_folder_s_tables_may_have_different_columns(table, tmp_path):
    table("name,district\nElm St,4\n", "a.csv"), table("name\tlat\tlon\nOak St\t1\t2\n", "b.tsv")
    table("Notes", "README.md")
    place = Gazetteer.read([tmp_path]).link("Elm Street").place
    assert place == {"name": "Elm St", "district": "4", "lat": None, "lon": None}


def test_every_mention_is_kept_and_counted(cli, tagger_file, table):
    result = cli("tag", tagger_file, "--link", table(), "--to", "csv", stdin=TWEETS)
    columns = "entity", "match", "candidates", "id", "lon"
    assert [[row[c] for c in columns] for row in csv.DictReader(io.StringIO(result.stdout))] == [
        ["Corliss Road", "exact", "1", "007", "-95.25"],
        ["Grace Chapel", "exact", "1", "2", ""],
        ["Sable Creek", "none", "0", "", ""],
    ]
    assert "Linked 2 of 3 mentions" in result.stderr and "1 unmatched" in result.stderr


def test_a_row_s_columns_replace_nothing(cli, tagger_file, table):
    path = table("name,type,start\nCorliss Rd,street,1902\n")
    record = json.loads(cli("tag", tagger_file, "--link", path, stdin=TWEETS).stdout.split("\n")[0])
    (entity,) = record["entities"]
    assert (entity["type"], entity["gazetteer_type"]) == ("ROAD", "street")
    assert (entity["start"], entity["gazetteer_start"]) == (14, "1902")


def test_geojson_has_a_point_for_each_mention_with_coordinates(cli, tagger_file, table):
    tweets = [{"text": text, "likes": float("nan")} for text in TWEETS.splitlines() * 2]
    given = "\n".join(map(json.dumps, tweets))
    result = cli("tag", tagger_file, "--link", table(), "--to", "geojson", stdin=given)
    collection = json.loads(result.stdout, parse_constant=pytest.fail)
    assert collection["type"] == "FeatureCollection" and len(collection["features"]) == 2
    for feature in collection["features"]:
        assert feature["type"] == "Feature"
        assert feature["geometry"] == {"type": "Point", "coordinates": [-95.25, 29.5]}
        assert feature["properties"]["text"] == tweets[0]["text"]
        assert feature["properties"]["entity"] == "Corliss Road"
    empty = cli("tag", tagger_file, "--link", table(), "--to", "geojson", stdin="dry")
    assert json.loads(empty.stdout) == {"type": "FeatureCollection", "features": []}


def test_a_request_that_cannot_be_met_is_refused_before_any_output(cli, tagger_file, table):
    for options, complaint in [
        (["--to", "geojson"], "map needs --link"),
        (["--to", "conll", "--link", table()], "no place for links"),
        (["--to", "geojson", "--link", table("name,id\nElm St,1\n", "b.csv")], "no coordinates"),
    ]:
        result = cli("tag", tagger_file, *options, stdin=TWEETS, fails=True)
        assert complaint in result.stderr and not result.stdout


def test_the_manual_has_the_shares_of_harvey_s_mentions_that_link(data):
    gazetteer, links = Gazetteer.read([data / "gazetteer"]), {"all": []}
    for sentence in crfner.read(data / "harvey" / "tweets.dev.bio"):
        for span in sentence.spans:
            link = gazetteer.link(" ".join(sentence.mention(span)), span.type)
            for name in (span.type, "all"):
                links.setdefault(name, []).append(link)
    lines = []
    for name, own in sorted(links.items()):
        counts = [sum(link.match == m for link in own) for m in ("exact", "approximate", "none")]
        counts += [sum(link.candidates > 1 for link in own), sum(bool(link.point) for link in own)]
        shares = " | ".join(f"{100 * count / len(own):.1f}" for count in counts)
        lines.append(f"| {name} | {len(own)} | {shares} |\n")
    assert "".join(lines) in MANUAL.read_text("utf-8"), "".join(lines)
