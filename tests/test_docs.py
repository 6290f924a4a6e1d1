"""Runs the code in the README and the docs, and checks their links, their flags and the API page.

The code runs as it is written, in a folder where each of its names is a file: `MODEL` is a tiny model, and
`FacebookAI/roberta-base` a tiny encoder. For a new name, add a line to `workspace`.
"""

import configparser
import csv
import inspect
import json
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml
from accelerate.commands.launch import launch_command_parser
from support import manual, tiny
from support.exports import archived, photo, write_x_archive
from support.manual import PAGES, ROOT
from support.stock_models import write_stock
from transformers import TrainingArguments

import mvpn
from mvpn.cli.parser import build_parser
from mvpn.cli.settings import given_for_training
from mvpn.experiments.grids import Grid
from mvpn.tagging.requests import read_request
from mvpn.training.recipes import make_recipe

api = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/write_api.py")))

# Their commands are only parsed. The first two need real data, and test_labelling.py runs the third.
PARSED_PAGES = ("docs/results.md", "docs/performance.md", "docs/labelling.md")
# These serve until they are stopped, or take too long. Each has tests of its own.
PARSED_COMMANDS = ("serve", "demo", "export", "experiment", "quickstart")
NOT_CODE = ("text", "mermaid", "bibtex", "csv", "xml")
TINY_PARTS = {
    "FacebookAI/roberta-base": "roberta",
    "FacebookAI/roberta-large": "roberta",
    "google-bert/bert-base-cased": "bert",
    "answerdotai/ModernBERT-base": "modernbert",
    "sentence-transformers/all-MiniLM-L6-v2": "bert",
    "microsoft/resnet-50": "resnet",
    "google/siglip-base-patch16-224": "siglip",
    "facebook/detr-resnet-50": "detr",
    "Salesforce/blip-image-captioning-base": "blip",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "chat",
    "laion/CLIP-ViT-B-32-laion2B-s34B-b79K": "clip",
    "timm/ViT-B-16-SigLIP": "clip",
}


@pytest.fixture
def workspace(trained, parts_folder, tmp_path, monkeypatch):
    folder = tmp_path / "work"
    tiny.write_corpus(folder / "my-posts", [("train", 4), ("valid", 2), ("test", 2)])
    monkeypatch.chdir(folder)
    shutil.copytree(trained, "runs/my-model")
    stand_ins = {name: parts_folder / part for name, part in TINY_PARTS.items()}
    for name, target in (stand_ins | {"MODEL": trained, "DATA": folder / "my-posts"}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(target)
    write_stock(Path("dslim/bert-base-NER"))
    for name in ("dog.jpg", "a.jpg", "b.jpg"):
        tiny.picture().save(name)
    Path("posts.csv").write_text("text,image\nMickey is home,dog.jpg\nHello from Lisbon,a.jpg\n")
    tweets = [archived(1, "A #coke in LISBOA"), archived(2, "we saw Ana https://t.co/pic", photo("a.png"))]
    write_x_archive(folder / "my-archive", tweets, ["2-a.png"], tiny.sign("Coca Cola"))
    Path("examples").symlink_to(ROOT / "examples")
    [names] = (block.text for block in manual.blocks("docs/counting.md") if block.language == "csv")
    Path("names.csv").write_text(names)
    return folder


def parse(arguments):
    """Refuses what `mvpn` would, before it reads a file."""
    try:
        args, extra = build_parser().parse_known_args(arguments)
    except SystemExit as stop:
        assert stop.code == 0, arguments  # It was --help.
        return None
    args.extra = extra
    assert not args.extra or args.command in ("train", "quickstart"), arguments
    if args.command == "train":
        make_recipe(args.preset, args.variant, **given_for_training(args))
    if args.command == "experiment":
        Grid.read(ROOT / args.grid)
    return args


def run(cli, arguments):
    args = parse(arguments)
    if args is None or args.command in PARSED_COMMANDS:
        return
    if args.command == "train":
        shutil.rmtree(args.output_dir, ignore_errors=True)
        arguments = [*arguments, "--max-steps=1", "--bf16=false"]
    if getattr(args, "preset", None) == "paper":
        arguments = [*arguments, "--detector-size=64"]
    cli(*arguments)


def benchmark_flags():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/*.py"))
    parts = {f"--{name.replace('_', '-')}" for name in vars(make_recipe())}
    return parts | set(re.findall(r'"(--[\w-]+)"', sources))


def check_command(words):
    match words:
        case ["mvpn", *arguments] | ["python", "-m", "mvpn", *arguments]:
            parse(arguments)
        case ["accelerate", "launch", *arguments]:
            launch = launch_command_parser().parse_args(arguments)
            check_command(
                ["python", *["-m"] * launch.module, launch.training_script, *launch.training_script_args]
            )
        case ["pip", "install", target] | ["pip", "install", "-e", target] if found := re.fullmatch(
            r"\.(?:\[(.+)\])?", target
        ):
            setup = configparser.ConfigParser()
            setup.read(ROOT / "setup.cfg")
            assert not found[1] or set(found[1].split(",")) <= set(setup["options.extras_require"])
        case ["python" | "bash", script, *arguments]:
            assert (ROOT / script).is_file()
            assert {word for word in arguments if word.startswith("--")} <= benchmark_flags()
        case ["pytest", *files]:
            assert all((ROOT / file).is_file() for file in files)
        case ["curl", _, "-d", body]:
            assert body == "@-" or read_request(json.loads(body))
        case ["printf", body, _]:
            assert read_request(json.loads(body % ""))
        case ["hf", "auth", "login"]:
            pass
        case _:
            pytest.fail(f"No test runs or parses this command: {' '.join(words)}")


def check_block(block):
    if block.language in manual.SHELLS:
        for words in manual.commands(block.text):
            check_command(words)
    elif block.language == "json":
        for value in re.split(r"\n(?=[\[{])", block.text):
            json.loads(value)
    elif block.language == "yaml":
        Grid(**yaml.safe_load(block.text))
    elif block.language in NOT_CODE:
        if re.search(r"^(\$ |mvpn |pip |python |import )", block.text, re.MULTILINE):
            pytest.fail(f"Code belongs in a block of its own, where it is run:\n{block.text}")
    elif block.language != "python":
        pytest.fail(f"No test runs or parses a {block.language} block.")


@pytest.mark.parametrize("page", PAGES)
def test_every_block_parses(page):
    for block in manual.blocks(page):
        check_block(block)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ruby", "puts 1"),
        ("sh", "make docs"),
        ("text", "mvpn inspect DATA"),
        ("sh", "mvpn predict MODEL --txt Hello"),
        ("sh", "mvpn train DATA --output-dir OUT --epochs 3"),
        ("sh", "accelerate launch -m mvpn tag MODEL"),
        ("sh", "pip install '.[gpu]'"),
        ("sh", "python benchmarks/none.py"),
    ],
)
def test_a_stale_or_unchecked_block_fails(language, text):
    with pytest.raises((AssertionError, SystemExit, pytest.fail.Exception)):
        check_block(manual.Block(language, text, 1))


def own_commands(commands):
    return [words[1:] for words in commands if words[0] == "mvpn"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in PARSED_PAGES and own_commands(manual.page_commands(page))]
)
def test_the_commands_run(page, workspace, cli, hub):
    for arguments in own_commands(manual.page_commands(page)):
        run(cli, arguments)


def test_an_archive_becomes_a_table_of_names(workspace, cli):
    for arguments in own_commands(manual.page_commands("docs/counting.md")):
        run(cli, arguments)
    counts, mentions = (
        list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines(keepends=True)))
        for name in ("counts.csv", "entities.csv")
    )
    assert list(counts[0].values())[:7] == ["ana", "Coca-Cola", "ORG", "2", "1", "1", "coke; Coca Cola"]
    assert ("https://x.com/ana/status/2", "Coca-Cola", "0") in {
        (m["link"], m["name"], m["picture"]) for m in mentions
    }


def test_the_python_runs(workspace, hub):
    done = subprocess.run([sys.executable, manual.__file__, workspace], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    count = sum(block.language == "python" for page in PAGES for block in manual.blocks(page))
    assert len(re.findall("^Ran ", done.stdout, re.MULTILINE)) == count > 0
    assert "your-name/my-model" in hub.private


def test_the_example_teaches_a_student(workspace, cli):
    script = (ROOT / "examples/teacher_student.sh").read_text(encoding="utf-8")
    for arguments in own_commands(manual.commands(script)):
        run(cli, arguments)
    teacher, student = (mvpn.MVPNConfig.from_pretrained(f"runs/{name}") for name in ("teacher", "student"))
    assert student.run["settings"]["model_labelled_posts"] == 2
    assert student.run["posts"] == teacher.run["posts"] + 2
    assert student.run["validation"]["entities"] == teacher.run["validation"]["entities"]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for link in filter(lambda link: not link.scheme, map(urlsplit, manual.links(page))):
        target = (ROOT / page).parent / link.path if link.path else ROOT / page
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in manual.anchors(target), link.geturl()


def test_the_flags_in_the_text_exist():
    parsers = [launch_command_parser(), *build_parser()._subparsers._group_actions[0].choices.values()]
    known = {flag for parser in parsers for flag in parser._option_string_actions} | benchmark_flags()
    known |= {f"--{field.name.replace('_', '-')}" for field in fields(TrainingArguments)}
    for page in PAGES:
        code = " ".join(span.content for span in manual.spans(page) if span.type == "code_inline")
        assert set(re.findall(r"(?<!\S)--[a-z][\w-]*", code)) <= known, page


def test_the_api_page_is_up_to_date():
    assert api.PAGE.read_text(encoding="utf-8") == api.render(), "Run: python docs/write_api.py"
    assert {f"mvpn.{name}" for name in mvpn.__all__} <= api.PUBLIC.keys()


@pytest.mark.parametrize("name", api.public_items())
def test_a_public_call_gives_its_arguments_result_and_an_example(name):
    item = api.public_items()[name]
    sections = api.sections_of(item)
    described = {each for names in api.arguments_of(item) for each in names.split(", ")}
    taken = (
        item.__annotations__ if item is mvpn.MVPNConfig else [p.name for p in api.parameters_of(name, item)]
    )
    assert set(taken) <= described and sections[""] and sections["Example"]
    has_result = not inspect.isclass(item) and inspect.signature(item).return_annotation is not None
    assert ("Returns" in sections) == has_result
