"""How a corpus finds, describes, counts and downloads its pictures."""

import io
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import ExifTags, Image
from support.corpus_files import corpus_of, picture, read, write_rows

from mvpn.corpora.pictures.census import count_pictures, require_pictures
from mvpn.inputs import fetching
from mvpn.inputs.fetching import is_public
from mvpn.inputs.posts import Unavailable
from mvpn.vision.pictures import read_picture

ALLOWED = {"download_pictures": True, "allow_host": "127.0.0.1"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("a.jpg", "my dog.jpg", "7.png"):
        picture().save(tmp_path / "images" / name)
    (tmp_path / "images/broken.jpg").write_bytes(b"no")
    return tmp_path.resolve()


def sources(folder, images, **options):
    [example] = read(folder / "a.json", {"text": "a", "images": images}, tagged=False, **options)
    return [one.source for one in example.pictures]


@pytest.mark.parametrize(
    "cell",
    ['["a.jpg", "my dog.jpg"]', "['a.jpg', 'my dog.jpg']", "['a.jpg' 'my dog.jpg']", "a.jpg; my dog.jpg"],
)
@pytest.mark.parametrize("column", ["images", "Media", "image_ids"])
def test_several_pictures_in_a_cell(folder, column, cell):
    text = f'text\t{column}\tcaption\trelevance\nhi\t{cell}\t["a cat", null]\t[0.5, 0.25]\n'
    [example] = read(folder / "a.tsv", text, tagged=False)
    assert [(one.source, one.name, one.caption, one.relevance) for one in example.pictures] == [
        (folder / "images/a.jpg", "a.jpg", "a cat", 0.5),
        (folder / "images/my dog.jpg", "my dog.jpg", None, 0.25),
    ]


def test_a_picture_may_be_a_dict_of_its_own_fields(folder):
    images = [{"image": "a.jpg", "writing": "SALE"}, {"image_id": 7, "regions": [{"image": "a.jpg"}]}]
    [example] = read(folder / "a.json", {"text": "a", "images": images}, tagged=False)
    first, second = example.pictures
    assert (first.name, first.writing, second.name, second.source) == (
        "a.jpg",
        "SALE",
        "7",
        folder / "images/7.png",
    )
    assert second.regions[0].source == first.source == folder / "images/a.jpg"


@pytest.mark.parametrize(
    "name",
    [
        "/data/local-files/?d=images/my%20dog.jpg",
        "/data/local-files/?d=home/ana/posts/images/my%20dog.jpg",
        "http://localhost:8080/data/local-files/?d=images%5Cmy%20dog.jpg",
        "/data/upload/1/8f3a2b1c-my_dog.jpg",
        "https://example.org/media/my%20dog.jpg?size=large",
        "C:\\Users\\Ana\\my dog.jpg",
    ],
)
def test_paths_of_other_tools_and_machines(folder, name):
    assert sources(folder, name) == [folder / "images/my dog.jpg"]


def test_a_column_of_pictures_that_is_not_read_is_named(folder, caplog):
    read(folder / "a.csv", "text,attachment\nhi,a.jpg\n", tagged=False)
    assert "pass --image-column attachment" in caplog.text


def test_the_census_counts_posts(folder):
    images = [["a.jpg", "gone.jpg"], ["broken.jpg", "gone.jpg"], [{"image": "gone.jpg", "caption": "a"}], []]
    rows = [{"text": "a", "images": value} for value in images] + [
        {"text": "a", "writing": "b", "context": "c"}
    ]
    census = count_pictures(read(folder / "a.json", rows, tagged=False))
    assert (census.posts, census.named, census.readable, census.missing, census.broken) == (5, 3, 1, 3, 1)
    assert (census.lost, census.captions, census.writing, census.contexts) == (1, 1, 1, 1)


def test_lost_urls_are_shown_with_the_flag_that_fetches_them(folder):
    corpus = corpus_of(folder / "a.json", {"text": "a", "image": "https://example.org/x.jpg"})
    with pytest.raises(ValueError, match=r"https://example.org/x.jpg is a URL.*--download-pictures"):
        require_pictures(corpus, "train", count_pictures(corpus.posts("train", tagged=False)))


def test_a_captions_file_gives_writing_and_context(folder):
    notes = [
        {"image_id": "a", "writing": "SALE", "context": "about a"},
        {"image_id": "a", "text": "other", "context": "only for other"},
        {"image_id": 7, "context": "about 7"},
    ]
    rows = [{"text": "x", "images": names} for names in (["a.jpg", "7"], ["7", "a.jpg"])]
    rows += [{"text": "other", "image": "a.jpg"}, {"text": "x", "image": "a.jpg", "context": "own"}]
    examples = read(
        folder / "a.json", rows, tagged=False, captions=str(write_rows(folder / "n.jsonl", notes))
    )
    assert [one.context for one in examples] == ["about 7\nabout a"] * 2 + ["only for other", "own"]
    assert [one.writing for one in examples[0].pictures] == ["SALE", None]


def test_a_heic_photo_is_found_and_read_upright(folder):
    heif = pytest.importorskip("pillow_heif")
    photo, exif = picture().resize((128, 64)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    heif.from_pillow(photo).save(folder / "images/IMG_1.HEIC", exif=exif.tobytes())
    found = read_picture(*sources(folder, "IMG_1"))
    assert found.size == found.image.size == (64, 128) and found.image.getpixel((5, 5))[0] > 240


class Pictures(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        kind, _, rest = self.path[1:].partition("/")
        body = io.BytesIO()
        picture().save(body, "PNG")
        with suppress(OSError):
            if kind == "drip":
                self.wfile.write(b"HTTP/1.0 200 OK\r\nX: ")
                while self.wfile.write(b"x"):
                    time.sleep(0.02)
            if kind == "together":
                self.server.barrier.wait()
            self.send_response({"gone": 404, "to": 302, "loop": 302}.get(kind, 200))
            self.send_header("Location", self.path if kind == "loop" else rest)
            if kind == "short":
                self.send_header("Content-Length", "900")
            self.end_headers()
            self.wfile.write(
                {"page": b"<html>", "large": b"x" * 5000, "cut": body.getvalue()[:60]}.get(
                    kind, body.getvalue()
                )
            )

    def log_message(self, *values):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("MVPN_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Pictures) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.barrier = threading.Barrier(4, timeout=10)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_nothing_is_fetched_without_the_flag_or_from_a_private_address(folder, server):
    [unasked] = sources(folder, f"{server.url}/x.png")
    [refused] = sources(folder, f"{server.url}/x.png", download_pictures=True)
    assert "--download-pictures" in unasked.reason and "--allow-host 127.0.0.1" in refused.reason
    assert server.asked == []


def test_a_download_is_made_once(folder, server):
    urls = [f"{server.url}/é x.png", f"{server.url}/to//y.png"]
    rows = [{"text": str(number), "images": urls} for number in range(3)]
    for _ in range(2):
        examples = read(folder / "a.json", rows, tagged=False, **ALLOWED)
        assert [read_picture(one.source).size for post in examples for one in post.pictures] == [(32, 24)] * 6
    assert sorted(server.asked) == ["/%C3%A9%20x.png", "/to//y.png", "/y.png"]
    assert examples[0].pictures[0].name == urls[0]


def test_posts_are_downloaded_together_and_stay_in_order(folder, server):
    rows = [{"text": str(number), "image": f"{server.url}/together/{number}"} for number in range(4)]
    examples = read(folder / "a.json", rows, tagged=False, **ALLOWED)
    assert [one.text for one in examples] == list("0123") and count_pictures(examples).readable == 4


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("gone", "answered 404"),
        ("page", "none of these formats"),
        ("large", "limit of 1,000 bytes"),
        ("cut", "/cut could not be downloaded"),
        ("short", "ended early"),
        ("drip", "more than 1 seconds"),
        ("loop", "redirects more than 5"),
        ("to/ftp://127.0.0.1:{port}/x.png", "only http and https"),
        ("to/http://localhost:{port}/x.png", "localhost is not a public address"),
    ],
)
def test_a_failed_download_costs_only_its_picture(folder, server, monkeypatch, path, reason):
    monkeypatch.setattr(fetching, "MAX_BYTES", 1000)
    monkeypatch.setattr(fetching, "MAX_SECONDS", 1)
    urls = [f"{server.url}/{path.format(port=server.server_port)}", f"{server.url}/fine.png"]
    failed, fine = sources(folder, urls, **ALLOWED)
    assert isinstance(failed, Unavailable) and reason in failed.reason
    assert list((folder / "cache/downloads").iterdir()) == [fine] and "/x.png" not in server.asked


def test_a_name_is_judged_by_its_address_and_resolved_once(folder, server, monkeypatch):
    resolve, names = socket.getaddrinfo, []

    def to_our_server(host, *rest, **settings):
        names.append(host)
        return resolve("127.0.0.1", *rest, **settings)

    monkeypatch.setattr(socket, "getaddrinfo", to_our_server)
    url = f"http://pictures.test:{server.server_port}/x.png"
    assert "not a public address" in sources(folder, url, download_pictures=True)[0].reason
    assert sources(folder, url, download_pictures=True, allow_host="Pictures.test")[0].is_file()
    assert names.count("pictures.test") == 2 and server.asked == ["/x.png"]


def test_the_rule_for_public_addresses():
    public = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::93.184.216.34"]
    others = [
        "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
        "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fc00::1", "fec0::1", "ff0e::1",
        "::ffff:10.0.0.1", "::10.0.0.1", "2002:a00:1::", "64:ff9b::10.0.0.1",
    ]  # fmt: skip
    assert [address for address in public + others if is_public(address)] == public


def test_a_first_picture_beside_the_list_of_all_gives_way_to_it(folder):
    [example] = read(folder / "a.json", {"text": "a", "image": "7", "images": ["7", "a.jpg"]}, tagged=False)
    assert [one.name for one in example.pictures] == ["7", "a.jpg"]


def test_urls_with_one_last_part_share_no_picture_and_no_caption(folder):
    (folder / "images/cy").mkdir()
    picture().save(folder / "images/cy/a.jpg")
    rows = [{"text": name, "image": f"https://example.org/{name}/a.jpg"} for name in ("ana", "bo", "cy")]
    captions = write_rows(folder / "notes.jsonl", [{"image_id": "a.jpg", "caption": "a dog"}])
    ana, bo, cy = (post.pictures[0] for post in read(folder / "a.json", rows, False, captions=str(captions)))
    assert all("not the only one called a.jpg" in one.source.reason for one in (ana, bo))
    assert cy.source == folder / "images/cy/a.jpg" and not (ana.caption or bo.caption)


@pytest.mark.parametrize("cell", [[{"type": "photo"}], {"type": "video"}, True, "[{'a': Photo()}]"])
def test_a_media_column_without_pictures_is_left_alone(folder, cell):
    [example] = read(folder / "a.json", {"text": "a", "media": cell}, tagged=False)
    assert (example.text, example.pictures) == ("a", ())


def test_an_interrupted_command_waits_for_no_download(folder, server):
    """Python waits at its exit for each thread that is no daemon."""
    rows = [{"text": "a"}] + [{"text": "a", "image": f"{server.url}/drip/{n}"} for n in range(200)]
    before = set(threading.enumerate())
    posts = corpus_of(folder / "a.json", rows, **ALLOWED).posts("train", tagged=False)
    next(posts)
    while not server.asked:
        time.sleep(0.01)
    posts.close()
    started = set(threading.enumerate()) - before
    assert started and all(thread.daemon for thread in started)
