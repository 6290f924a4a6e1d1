import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import rapidocr
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import tiny
from support.signs import draw

import mvpn
from mvpn.vision import line_finder, line_reader
from mvpn.vision.ocr import OCR
from mvpn.vision.reading_order import in_reading_order
from mvpn.vision.writing import Line

LINES = ["Welcome to Lisbon", "A talk by Maria Santos", "Tickets from the Town Hall"]


@pytest.fixture(scope="module")
def read():
    ocr = OCR()
    return lambda source: ocr.read([source])[0]


def box_in(writing, words):
    start = writing.text.index(words)
    return writing.box(start, start + len(words))


def lines_of(writing):
    return [line for line in writing.text.split("\n") if line]


@pytest.mark.parametrize(("size", "step"), [((1920, 1080), 200), ((700, 5000), 1500)])
def test_small_type_on_a_large_screenshot_is_read(read, size, step):
    image, _ = draw(size, {(60, 50 + step * number): line for number, line in enumerate(LINES)}, height=16)
    assert lines_of(read(image)) == LINES


@pytest.mark.parametrize("turns", range(4))
def test_turned_text_is_read_in_order_with_its_boxes(read, turns):
    image, box_of = draw((520, 300), {(40, 60 + 40 * number): line for number, line in enumerate(LINES)})
    mask = Image.new("L", image.size)
    mask.paste(255, tuple(map(round, box_of("Maria Santos"))))
    writing = read(image.rotate(90 * turns, expand=True))
    assert lines_of(writing) == LINES
    truth = mask.rotate(90 * turns, expand=True).getbbox()
    assert box_in(writing, "Maria Santos") == pytest.approx(truth, abs=20)


@pytest.mark.parametrize(("orientation", "stored"), [(1, 0), (3, 180), (6, 90), (8, 270)])
def test_boxes_are_in_full_pixels_of_the_upright_picture(read, orientation, stored):
    image, box_of = draw((3000, 2200), {(400, 900): LINES[0]}, height=180)
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    image.rotate(stored, expand=True).save(file, "JPEG", exif=exif)
    writing = read(file.getvalue())
    assert writing.size == image.size
    assert box_in(writing, "Lisbon") == pytest.approx(box_of("Lisbon"), abs=120)


def test_columns_do_not_mix_and_a_box_spans_lines(read):
    lines = {(30, 40): "Maria", (30, 76): "Santos", (330, 40): "New", (330, 76): "York"}
    image, box_of = draw((500, 160), lines)
    writing = read(image)
    assert sorted(writing.text.split("\n\n")) == ["Maria\nSantos", "New\nYork"]
    truth = (*box_of("Maria")[:2], *box_of("Santos")[2:])
    assert box_in(writing, "Maria\nSantos") == pytest.approx(truth, abs=20)


def test_photos_without_writing_get_a_glance_and_little_more(read, monkeypatch):
    sizes, prepare = [], line_finder.as_input
    monkeypatch.setattr(line_finder, "as_input", lambda image: sizes.append(image.size) or prepare(image))
    photos = [getattr(skimage.data, name)() for name in ("chelsea", "coffee", "astronaut", "rocket")]
    assert not any(read(Image.fromarray(photo).resize((3000, 2000))).text for photo in photos)
    assert max(map(np.prod, sizes)) < 520**2 and sum(map(np.prod, sizes)) < len(photos) * 600**2


def test_only_the_written_part_of_a_picture_is_searched_closely(read, monkeypatch):
    sizes, prepare = [], line_finder.as_input
    monkeypatch.setattr(line_finder, "as_input", lambda image: sizes.append(image.size) or prepare(image))
    image, box_of = draw((600, 450), {(250, 380): LINES[0]})
    writing = read(image)
    assert writing.text == LINES[0] and box_in(writing, "Lisbon") == pytest.approx(box_of("Lisbon"), abs=20)
    glance, closer = map(np.prod, sizes)
    assert closer < glance < 400**2


def test_a_picture_is_read_alike_alone_and_on_threads_among_others(monkeypatch):
    pictures = [tiny.sign(*LINES[:count]) for count in (2, 0, 3, 1)]
    ocr = OCR()
    alone = [ocr.read([picture])[0] for picture in pictures]
    monkeypatch.setattr("torch.get_num_threads", lambda: 3)
    assert ocr.read(pictures) == alone and len({writing.text for writing in alone}) == 4


def test_the_bound_on_a_page_keeps_the_largest_lines_and_is_said(tagger, monkeypatch, said):
    monkeypatch.setattr(line_reader, "MAX_TOTAL_LENGTH", 12)
    page, _ = draw((600, 400), {(20, 150 + 60 * number): line for number, line in enumerate(LINES)}, 20)
    page.paste(draw((600, 100), {(20, 10): "Lisbon"}, 60)[0])
    [picture] = tagger({"image": page}, in_pictures=True, explain=True)["pictures"]
    assert picture["writing_is_cut"] and "Lisbon" in picture["writing"] and len(picture["writing"]) < 40
    assert any("smallest lines were not read" in message for message in said)


@given(st.lists(st.tuples(*[st.integers(0, 200)] * 2, st.integers(1, 90), st.integers(1, 30)), max_size=12))
def test_any_layout_keeps_every_line_once(boxes):
    lines = [
        Line(f"line{number}", [(x, y), (x + w, y), (x + w, y + h), (x, y + h)], [], [])
        for number, (x, y, w, h) in enumerate(boxes)
    ]
    writing = in_reading_order(lines)
    assert sorted(writing.text.split()) == sorted(line.text for line in lines)
    assert all(
        writing.text.startswith(line.text, at) for line, at in zip(writing.lines, writing.starts, strict=True)
    )


@pytest.mark.parametrize(("seen", "meant"), [("Lisbon 25", "Lisbon 25"), ("2024 ةرهاقلا", "القاهرة 2024")])
def test_a_line_is_given_in_the_order_of_its_script(seen, meant):
    assert "".join(seen[place] for place in line_reader.logical_order(seen)) == meant


def test_a_recogniser_file_is_used_and_travels_with_the_model(trained, tmp_path):
    own = Path(
        shutil.copy(next(Path(rapidocr.__file__).parent.glob("models/*rec*.onnx")), tmp_path / "own.onnx")
    )
    mvpn.load(trained, ocr_recogniser=str(own)).save_pretrained(tmp_path / "model")
    own.write_bytes(b"no network")
    post = {"image": tiny.sign("we saw Ana")}
    assert mvpn.load(tmp_path / "model")(post, in_pictures=True, explain=True)["writing"] == "we saw Ana"
    assert str(tmp_path) not in (tmp_path / "model/processor_config.json").read_text()
    with pytest.raises(OSError, match="Cannot load the recogniser"):
        mvpn.load(trained, ocr_recogniser=str(own))(post, in_pictures=True)


def test_a_language_selects_rapidocrs_model_for_it(cli, trained, monkeypatch, tmp_path):
    from rapidocr.utils.download_file import DownloadFile

    def download(wanted):
        if "_rec" in wanted.file_url:
            raise OSError(f"no network for {wanted.file_url}")

    monkeypatch.setattr(DownloadFile, "run", download)
    tiny.sign("Ana").save(image := tmp_path / "sign.png")
    command = ["predict", trained, "--image", image, "--in-pictures", "--ocr-recogniser"]
    assert "cyrillic_PP-OCRv5_rec" in cli(*command, "cyrillic", status=1)
    assert "arabic, cyrillic" in cli(*command, "klingon", status=1)
