"""What the commands show."""

import json
import re
import subprocess
import sys

import pytest
from support.stock_models import write_stock
from support.tiny import write_rows

from mvpn.cli import build_parser
from mvpn.cli.parser import COMMANDS
from mvpn.cli.settings import RATES_BY_DEPTH
from mvpn.modeling_mvpn.optimization import encoder_rates

CONTROLS = "\x1b\x9b\x07\u202e"


def test_a_training_of_eight_epochs_logs_only_its_own_few_lines(corpus, training_flags, tmp_path):
    command = [sys.executable, "-m", "mvpn", "train", corpus, "--output-dir", tmp_path, *training_flags]
    log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert len(log.splitlines()) <= 25 and log.count("\nEpoch ") == 8 and "the best" in log
    assert not re.search(r"[{|\x1b]|it/s|Warning|REPORT", log), log


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_real_placeholders(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert f"usage: mvpn {command}" in shown and not re.search(r"--[\w-]+ (X|[A-Z]+_[A-Z]{3,})\b", shown)
    if command == "train":
        assert "large: FacebookAI/roberta-large" in shown and "--num-train-epochs [4; paper: 30]" in shown
        assert {depth: encoder_rates(depth) for depth in RATES_BY_DEPTH} == RATES_BY_DEPTH


def test_help_imports_no_heavy_library():
    code = "import json, sys, mvpn.cli; mvpn.cli.build_parser(); print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"torch", "transformers", "datasets"} & set(loaded)


def test_flags_have_their_settings_types_and_defaults():
    args = build_parser().parse_args(["train", "a", "--output-dir=b", "--layer-decay=0.9", "--max-regions=2"])
    assert (args.layer_decay, args.max_regions) == (0.9, 2) and not hasattr(args, "window")
    args = build_parser().parse_args(["serve", "a"])
    assert (args.host, args.port) == ("127.0.0.1", 8000)


def test_explain_is_a_summary_unless_json_is_asked_for(cli, trained, tagger, corpus):
    images = [str(corpus / f"images/test{number}.png") for number in (0, 2)]
    command = ["predict", trained, "--text=we saw Ana", *(f"--image={image}" for image in images)]
    expected = tagger({"text": "we saw Ana", "images": images}, explain=True)
    assert json.loads(cli(*command)) == tagger({"text": "we saw Ana", "images": images})
    assert json.loads(cli(*command, "--explain", "--json")) == expected
    lines = cli(*command, "--explain").splitlines()
    assert lines[:2] == ["Entities", f'  "Ana"  PER ({expected["entities"][0]["score"]:.2f})']
    assert lines[3] == "What the pictures changed" and "no picture" in lines[4]
    assert f"Picture 2: {images[1]}" in lines and len(lines) < 24
    assert f'  caption    "{expected["caption"]}"' in lines
    assert "No picture was used." in cli(*command[:3], "--explain")


def test_a_users_text_carries_no_terminal_escapes(cli, trained, tmp_path):
    stock = write_stock(tmp_path / "stock", labels=["O", "I-PER"], bias=[0.0, 9.0])
    text = f"Ana{CONTROLS}[2J"
    row = {"text": text, "spans": [[0, len(text), f"A{CONTROLS}B"]], f"column{CONTROLS}": "x"}
    data = write_rows(tmp_path / "in.jsonl", [row])
    for command, status in [
        (["predict", stock, "--text", text, "--explain"], 0),
        (["predict", stock, "--input", data, "--output", tmp_path / "out.csv"], 0),
        (["predict", trained, "--text=a", "--image", text], 1),
        (["inspect", data], 0),
        (["predict", stock, "--text", text], 0),
    ]:
        cli(*command, status=status)
        shown = cli.captured.out + cli.captured.err
        assert "\\u001b" in shown and not set(CONTROLS) & set(shown)
    assert json.loads(cli.captured.out)[0]["word"] == text


def test_inspect_counts_cut_contexts_and_loads_a_tokenizer_only_for_them(cli, parts, tmp_path):
    data = write_rows(tmp_path / "in.jsonl", [{"text": "a", "context": "a " * n} for n in (4, 5)])
    flags = ["--json", "--context-pieces=4", "--text-encoder"]
    assert json.loads(cli("inspect", data, *flags, parts["text_encoder"]))["train"]["contexts_cut"] == 1
    write_rows(data, [{"text": "a"}])
    assert json.loads(cli("inspect", data, *flags, tmp_path / "absent"))["train"]["contexts_cut"] == 0


def test_a_flag_of_the_other_kind_of_input_is_refused(cli):
    assert "--image goes with --text" in cli("predict", "m", "--input=a", "--output=b", "--image=c", status=1)
    assert "--output-format goes with" in cli("predict", "m", "--text=a", "--output-format=csv", status=1)
