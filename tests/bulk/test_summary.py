"""`--summary`: counts of the names, with their spellings merged."""

import csv
from collections import Counter
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tiny import write_rows

from mvpn.bulk.partial import Chunks
from mvpn.names.counts import NameCounts, mentions_in


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def entity(word, kind="LOC", picture=None, name=None, score=1):
    return {"score": score, "word": word, "entity_group": kind, "start": 0, "picture": picture, "name": name}


def counted(posts):
    counts = NameCounts()
    for number, entities in enumerate(posts):
        for mention in mentions_in(f"post {number}", entities):
            counts.add(mention)
    return [row[1:] for row in counts.rows()]


def test_spellings_are_one_name_with_its_commonest_type():
    posts = [
        [entity("PUERTO\nRICO", "ORG", picture=0), entity("#"), entity("Big Blue", "ORG", name="IBM")],
        [entity("#PuertoRico"), entity("#PuertoRico"), entity("PUERTO RICO", picture=1)],
        [entity("Puerto Rico"), entity("ibm", "ORG", name="IBM"), entity("The Who"), entity("WHO")],
    ]
    assert counted(posts) == [
        ("Puerto Rico", "LOC", 3, 2, 2, "PUERTO RICO; #PuertoRico; Puerto Rico", "post 1"),
        ("IBM", "ORG", 2, 2, 0, "Big Blue; ibm", "post 0"),
        ("The Who", "LOC", 1, 1, 0, "The Who", "post 2"),
        ("WHO", "LOC", 1, 1, 0, "WHO", "post 2"),
    ]


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["@BarackObama", "BARACK OBAMA"], "Barack Obama"),
        (["& Wild"], "Wild"),
        (["iPhone", "IPHONE"], "iPhone"),
    ],
)
def test_a_name_is_shown_as_prose_writes_it(spellings, name):
    assert counted([[entity(word)] for word in spellings])[0][0] == name


def test_the_mark_of_a_retweet_is_no_name_unless_it_is_listed():
    assert [row[2] for row in counted([[entity("RT")], [entity("RT", name="RT")]])] == [1]


def test_common_names_with_low_scores_are_pointed_out():
    counts = NameCounts()
    for mention in [*mentions_in("", [entity("Black", score=0.6), entity("Oslo", score=0.9)])] * 2:
        counts.add(mention)
    assert counts.unsure(among=5) == ["Black"]


@given(st.lists(st.lists(st.sampled_from(["Oslo", "OSLO", "#oslo", "Bern", "Bérn", "Rome"]), max_size=4)))
def test_the_counts_are_of_posts(posts):
    expected = Counter(name for words in posts for name in {word[-1].lower() for word in words})
    rows = counted([list(map(entity, words)) for words in posts])
    assert {row[0][-1].lower(): row[2] for row in rows} == expected
    assert [row[2] for row in rows] == sorted(expected.values(), reverse=True)


@pytest.fixture
def job(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"text": f"=we saw {'Bo' if n % 3 else 'Ana'}", "name": "ab"[n % 2]} for n in range(300)]
    write_rows(tmp_path / "in.jsonl", rows)
    (tmp_path / "names.csv").write_text("name,type\nAna,PER\nBo,PER\nwe,O\nsaw,O\n")
    return [
        "predict",
        trained,
        "--input=in.jsonl",
        "--output=out.csv",
        "--names=names.csv",
        "--summary=counts.csv",
    ]


def test_the_table_and_the_last_lines_agree(cli, job):
    cli(*job)
    assert [(row["name"], row["posts"]) for row in table("counts.csv")] == [("Bo", "200"), ("Ana", "100")]
    assert list(table("counts.csv")[0]) == [
        "name",
        "type",
        "posts",
        "in_text",
        "in_pictures",
        "variants",
        "example",
    ]
    assert table("counts.csv")[0]["example"] == "'=we saw Bo"
    assert "PER  Bo (200), Ana (100)" in cli.captured.err


def test_counts_by_group(cli, job):
    assert "no column 'nme'; there are 'text', 'name'" in cli(*job, "--group-by=nme", status=1)
    cli(*job, "--group-by=name")
    found = [(row["input_name"], row["name"], row["posts"]) for row in table("counts.csv")]
    assert found == [("a", "Bo", "100"), ("a", "Ana", "50"), ("b", "Bo", "100"), ("b", "Ana", "50")]


@pytest.mark.parametrize("step", ["write", "finish"])
def test_the_same_command_resumes_to_the_same_counts(cli, job, tmp_path, monkeypatch, step):
    def write_one(chunks, number, *arguments, write=Chunks.write):
        if number:
            raise KeyboardInterrupt
        write(chunks, number, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Chunks, step, write_one if step == "write" else Mock(side_effect=KeyboardInterrupt))
        cli(*job, status=130)
    cli(*job)
    assert "Resuming" in cli.captured.err and [row["posts"] for row in table("counts.csv")] == ["200", "100"]
    assert not (tmp_path / "out.csv.partial").exists()


def test_another_list_starts_the_job_again(cli, job, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Chunks, "finish", Mock(side_effect=KeyboardInterrupt))
        cli(*job, status=130)
    (tmp_path / "names.csv").write_text("name,type\nAna,PER\nBo,O\nwe,O\nsaw,O\n")
    cli(*job)
    assert [row["name"] for row in table("counts.csv")] == ["Ana"]


def test_the_summary_replaces_no_file(cli, job, tmp_path):
    (tmp_path / "counts.csv").write_text("mine")
    assert "counts.csv exists" in cli(*job, status=1)
    for name in ("names.csv", "out.csv"):
        assert "different files" in cli(*job, f"--summary={name}", "--overwrite", status=1)
    assert ".csv or .tsv" in cli(*job, "--summary=counts.xlsx", status=1)
