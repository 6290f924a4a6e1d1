import json
import os
import shutil
import tracemalloc
from unittest.mock import Mock

import pytest
from support.tiny import read_rows, write_rows

from mvpn.bulk.partial import Chunks, sole_writer
from mvpn.corpora.corpus import Corpus
from mvpn.inputs.tags import spans_of
from mvpn.pipeline_mvpn import MVPNPipeline


def test_rows_keep_their_order_and_fields(cli, trained, tagger, corpus, tmp_path):
    good = str(corpus / "images/test1.png")
    (tmp_path / "broken.jpg").write_bytes(b"<html>")
    rows = [
        {"id": 3, "text": "we saw Ana", "image": good, "entities": {"urls": []}, "label": "happy"},
        {"id": 2, "text": "we saw Bo", "image": "broken.jpg", "caption": "a dog"},
        {"id": 1, "text": "we saw Cy\u2028", "image": "missing.jpg"},
        {"id": 0, "text": ""},
        {"tokens": ["we", "saw", "Di"], "image": good},
    ]
    cli(
        "predict",
        trained,
        "--input",
        write_rows(tmp_path / "in.jsonl", rows),
        "--output",
        tmp_path / "out.jsonl",
    )
    assert "5 posts" in cli.captured.err and "2 had a missing or broken picture" in cli.captured.err
    found = read_rows(tmp_path / "out.jsonl")
    assert found[0]["input_entities"] == rows[0].pop("entities") and found[4]["text"] == "we saw Di"
    assert [row["picture_error"] is not None for row in found] == [False, True, True, False, False]
    for row, result in zip(rows, found, strict=True):
        assert row.items() <= result.items()
        expected = tagger(row | {"image": None} if result["picture_error"] else row)
        assert result["entities"] == [pytest.approx(entity, abs=1e-4) for entity in expected]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.jpg", "in.jsonl", "out.jsonl"]


def test_column_output_reads_back(cli, trained, tagger, corpus, tmp_path):
    cli("predict", trained, "--input", corpus, "--output", tmp_path / "out.txt")
    found, gold = Corpus(tmp_path / "out.txt").dataset("train"), Corpus(corpus).dataset("test")
    for ours, theirs in zip(found, gold, strict=True):
        assert ours.tokens == theirs.tokens and ours.pictures[0].source == theirs.pictures[0].source
        assert spans_of(ours.tag_names) == list(next(tagger.tag([theirs], tagger.options)).spans) != []


@pytest.mark.parametrize(
    ("name", "text"),
    [("in.txt", "we saw Ana\n\nBo is, here\n"), ("in.csv", 'Text\nwe saw Ana\n"Bo is, here"\n')],
)
def test_plain_text_and_tables(cli, trained, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    cli("predict", trained, "--input", tmp_path / name, "--output", tmp_path / "out.jsonl")
    found = read_rows(tmp_path / "out.jsonl")
    assert [(next(iter(row.values())), row["entities"][0]["word"]) for row in found] == [
        ("we saw Ana", "Ana"),
        ("Bo is, here", "Bo"),
    ]


def test_nothing_is_overwritten(cli, trained, tmp_path):
    source, other = (
        write_rows(tmp_path / "in.jsonl", [{"text": "a"}]),
        write_rows(tmp_path / "out.jsonl", [{}]),
    )
    os.link(source, tmp_path / "link.jsonl")
    assert "is an input" in cli(
        "predict", trained, "--input", source, "--output", tmp_path / "link.jsonl", "--overwrite", status=1
    )
    assert "--overwrite" in cli("predict", trained, "--input", source, "--output", other, status=1)
    assert read_rows(source) == [{"text": "a"}] and read_rows(other) == [{}]


def test_bad_input_stops_the_job_before_the_model_loads(cli, trained, tmp_path):
    command = ["--input", tmp_path / "in.jsonl", "--output", tmp_path / "out.jsonl"]
    write_rows(tmp_path / "in.jsonl", [{"text": "a"}, {"text": "b", "relevance": 9}])
    assert "in.jsonl:2" in cli("predict", tmp_path / "no model", *command, status=1)
    write_rows(tmp_path / "in.jsonl", [{"text": "a", "image": "a.jpg"}])
    message = cli("predict", trained, *command, status=1)
    assert f"Searched: {tmp_path}" in message and "--variant" not in message


def test_memory_is_flat_from_600_to_2400_posts(cli, trained, tmp_path):
    peaks = []
    for count in (600, 2400):
        source = write_rows(
            tmp_path / "in.jsonl", [{"text": "Ana", "note": f"{n:10000}"} for n in range(count)]
        )
        tracemalloc.start()
        cli(
            "predict", trained, "--input", source, "--output", tmp_path / f"{count}.jsonl", "--batch-size=128"
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3_000_000  # The larger input has 18 MB more.


def test_a_second_writer_is_refused_and_foreign_files_stay(cli, trained, tmp_path):
    output = tmp_path / "out.jsonl"
    command = [
        "predict",
        trained,
        "--input",
        write_rows(tmp_path / "in.jsonl", [{"text": "a"}]),
        "--output",
        output,
    ]
    with sole_writer(output):
        assert "Another job is writing" in cli(*command, status=1)
        (tmp_path / "out.jsonl.partial/mine.txt").write_text("mine")
    cli(*command)
    assert len(read_rows(output)) == 1 and (tmp_path / "out.jsonl.partial/mine.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.json"])
def test_an_interrupted_run_tags_the_rest_as_one_stream(cli, trained, tmp_path, monkeypatch, name):
    source = write_rows(tmp_path / "in.jsonl", [{"id": n, "text": "we saw Ana"} for n in range(300)])
    command = ["predict", trained, "--input", source, "--output"]
    write, tag, streams = Chunks.write, MVPNPipeline.tag, []

    def interrupted(self, number, *arguments):
        if number == 1:
            raise KeyboardInterrupt
        write(self, number, *arguments)

    def counted(self, posts, *arguments, **options):
        streams.append(list(posts))
        return tag(self, streams[-1], *arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Chunks, "write", interrupted)
        cli(*command, tmp_path / name, status=130)
    monkeypatch.setattr(MVPNPipeline, "tag", counted)
    cli(*command, tmp_path / name)
    assert list(map(len, streams)) == [300 - 128] and "Ana (300)" in cli.captured.err
    cli(*command, tmp_path / f"whole-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_a_picture_model_says_that_it_got_no_pictures(cli, trained, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": "a", "author": "b", "attachment": "a.jpg"}])
    cli("predict", trained, "--input", source, "--output", tmp_path / "out.jsonl")
    assert "uses pictures and got none" in cli.captured.err and "perhaps 'attachment'." in cli.captured.err
    assert "missing or broken" not in cli.captured.err


def test_a_changed_processor_starts_the_job_again(cli, trained, tmp_path, monkeypatch):
    model = shutil.copytree(trained, tmp_path / "model")
    source = write_rows(tmp_path / "in.jsonl", [{"text": "we saw #Ana"}] * 200)
    command = ["predict", model, "--input", source, "--output", tmp_path / "out.jsonl"]
    with monkeypatch.context() as patched:
        patched.setattr(Chunks, "finish", Mock(side_effect=KeyboardInterrupt))
        cli(*command, status=130)
    settings = json.loads((model / "processor_config.json").read_text())
    settings["word_style"]["attached"] = "#"
    (model / "processor_config.json").write_text(json.dumps(settings))
    cli(*command)
    assert "Resuming" not in cli.captured.err


def test_predict_and_evaluate_take_a_threshold(cli, trained, corpus, tmp_path):
    assert json.loads(cli("predict", trained, "--text=we saw Ana", "--threshold=1")) == []
    cli("predict", trained, "--input", corpus, "--output", tmp_path / "out.jsonl", "--threshold=1")
    assert not any(row["entities"] for row in read_rows(tmp_path / "out.jsonl"))
    assert json.loads(cli("evaluate", trained, corpus, "--json", "--no-compare", "--threshold=1"))["f1"] == 0
