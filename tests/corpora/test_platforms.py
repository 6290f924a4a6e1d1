"""Platforms' own exports, read with no flag."""

import csv
import json
from pathlib import Path

import pytest
from support.corpus_files import corpus_of, picture, read, write_rows
from support.exports import archived, photo, script, write_files, write_x_archive

from mvpn.corpora.options import FORMATS
from mvpn.corpora.platforms.reading import PLATFORMS

EXPORTS = Path(__file__).parents[3] / "shared/data/exports"
URL = "https://pics.example/media/"


def records(path, rows=None, **options):
    path = write_rows(path, rows) if rows else path
    return [dict(post.record) for post in corpus_of(path, **options).posts("train", tagged=False)]


def found_pictures(path):
    return [[one.source.is_file() for one in post.pictures] for post in read(path, tagged=False)]


def test_each_platform_can_be_named():
    assert PLATFORMS.keys() <= set(FORMATS)


@pytest.mark.skipif(not EXPORTS.is_dir(), reason="needs the shared data")
def test_the_shared_exports():
    for name, expected in json.loads((EXPORTS / "expected.json").read_text()).items():
        posts = read(EXPORTS / name, tagged=False)
        assert [{"text": post.text, "pictures": len(post.pictures)} for post in posts] == expected, name


def test_an_x_archive(tmp_path):
    long = "A long day on the road, and at last we reach San Francisco & Oakland."
    link = {"urls": [{"url": "https://t.co/a", "expanded_url": "https://news.example/?a=1&copy=2"}]}
    tweets = [
        archived(1, "AT&amp;T https://t.co/a https://t.co/pic", photo("a.jpg"), entities=link, lang="en"),
        archived(2, "@bo A long day on the road, and at… https://t.co/more"),
        archived(3, "RT @bo: A film", photo("b.jpg", "video"), entities={"media": [photo("b.jpg")]}),
    ]
    notes = [{"createdAt": "2025-01-21T00:21:52.000Z", "core": {"text": long}}]
    others = {
        "data/note-tweet.js": script("note_tweet", "noteTweet", notes),
        "data/tweets-part1.js": script("tweets", "tweet", [archived(4, "More", photo("gone.jpg"))]),
        "data/deleted-tweets.js": script("deleted_tweets", "tweet", [archived(5, "Deleted")]),
    }
    first, second, third, fourth = records(write_x_archive(tmp_path, tweets, ["1-a.jpg"], **others))
    assert first == {
        "id": "1",
        "author": "ana",
        "date": "2025-01-21T00:21:51+00:00",
        "link": "https://x.com/ana/status/1",
        "text": "AT&T https://news.example/?a=1&copy=2",
        "images": ["tweets_media/1-a.jpg"],
        "lang": "en",
    }
    assert second["text"] == f"@bo {long}"
    assert third["repost_of"] == "bo" and "images" not in third
    assert fourth["images"] == [f"{URL}gone.jpg"]
    assert records(tmp_path / "data/tweets.js") == [first, second, third]
    assert read(tmp_path, tagged=False)[0].pictures[0].source.is_file()


V1 = {
    "id_str": "7",
    "text": "RT @bo: The ferry now sto…",
    "user": {"screen_name": "ana", "profile_image_url": f"{URL}face.jpg"},
    "retweeted_status": {
        "text": "The ferry now sto… https://t.co/more",
        "user": {"screen_name": "bo"},
        "quoted_status": {"text": "Oslo &gt; Bern"},
        "extended_tweet": {
            "full_text": "The ferry now stops at Oslo https://t.co/pic",
            "extended_entities": {"media": [photo("a.jpg") | {"ext_alt_text": "a ferry"}, photo("b.jpg")]},
        },
    },
}
V2_ORIGINAL = {
    "id": "6",
    "text": "The ferry now sto…",
    "note_tweet": {"text": "The ferry now stops at Oslo"},
    "author_id": "b",
    "attachments": {"media_keys": ["3_1", "3_2", "7_3"]},
    "referenced_tweets": [{"type": "quoted", "id": "5"}],
}
V2_MEDIA = [
    {"media_key": "3_1", "type": "photo", "url": f"{URL}a.jpg", "alt_text": "a ferry"},
    {"media_key": "3_2", "type": "photo", "url": f"{URL}b.jpg"},
    {"media_key": "7_3", "type": "video", "preview_image_url": f"{URL}c.jpg"},
]
V2_QUOTED = {"id": "5", "text": "Oslo &gt; Bern"}
V2 = {
    "id": "7",
    "text": V1["text"],
    "author_id": "a",
    "referenced_tweets": [{"type": "retweeted", "id": "6"}],
}
INCLUDES = {
    "media": V2_MEDIA,
    "tweets": [V2_ORIGINAL, V2_QUOTED],
    "users": [
        {"id": "a", "username": "ana", "profile_image_url": f"{URL}face.jpg"},
        {"id": "b", "username": "bo"},
    ],
}
FLAT_ORIGINAL = V2_ORIGINAL | {
    "type": "retweeted",
    "author": {"username": "bo"},
    "attachments": {"media": V2_MEDIA},
    "referenced_tweets": [V2_QUOTED | {"type": "quoted"}],
}
SNSCRAPE = {
    "_type": "snscrape.modules.twitter.Tweet",
    "id": 7,
    "rawContent": V1["text"],
    "user": {"username": "ana", "profileImageUrl": f"{URL}face.jpg"},
    "retweetedTweet": {
        "rawContent": "The ferry now stops at Oslo https://t.co/pic",
        "user": {"username": "bo"},
        "quotedTweet": {"rawContent": "Oslo &gt; Bern"},
        "media": [
            {"fullUrl": f"{URL}a.jpg", "altText": "a ferry"},
            {"fullUrl": f"{URL}b.jpg"},
            {"variants": []},
        ],
    },
}
PAGE = {"data": [V2], "includes": INCLUDES}
RETWEETS = {
    "v1 stream": [V1, {"limit": {"track": 3}}],
    "v1 search": [{"statuses": [V1]}],
    "v2 page": [PAGE],
    "v2 pages": [{"meta": {"result_count": 0}}, PAGE, {"errors": [{"title": "Not Found"}]}],
    "v2 stream": [{"data": V2, "includes": INCLUDES}],
    "v2 flattened": [V2 | {"author": {"username": "ana"}, "referenced_tweets": [FLAT_ORIGINAL]}],
    "snscrape": [SNSCRAPE],
}
RETWEET = {
    "id": "7",
    "author": "ana",
    "link": "https://x.com/ana/status/7",
    "text": "RT @bo: The ferry now stops at Oslo",
    "images": [f"{URL}a.jpg", f"{URL}b.jpg"],
    "alt_text": ["a ferry", None],
    "context": "Oslo > Bern",
    "repost_of": "bo",
}


@pytest.mark.parametrize("name", RETWEETS)
def test_a_retweet_is_the_same_post_in_each_of_xs_layouts(tmp_path, name):
    [post] = corpus_of(write_rows(tmp_path / "a.jsonl", RETWEETS[name])).posts("train", tagged=False)
    assert {name: post.record[name] for name in post.record if name != "author_id"} == RETWEET
    assert post.context == "Oslo > Bern" and [one.caption for one in post.pictures] == ["a ferry", None]


def test_twscrape_sorts_its_media_by_kind(tmp_path):
    row = {"_type": SNSCRAPE["_type"], "rawContent": "Oslo", "media": {"photos": [{"url": f"{URL}a.jpg"}]}}
    assert records(tmp_path / "a.jsonl", [row]) == [{"text": "Oslo", "images": [f"{URL}a.jpg"]}]


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_tweets_that_were_saved_as_a_table(tmp_path):
    plain = {"id_str": "8", "text": "[1, 2]"}
    assert records(write_table(tmp_path / "pandas.csv", [V1, plain]))[0] == RETWEET
    assert records(tmp_path / "pandas.csv")[1]["text"] == "[1, 2]"
    row = {"ID": "7", "Text": "Oslo\\nBern", "Author.Username": "ana", "public_metrics.like_count": "3"}
    row |= {"referenced_tweets.quoted.id": "5", "entities.urls": '["https://news.example"]'}
    [found] = records(
        write_table(tmp_path / "twarc.csv", [row | {"attachments.media": json.dumps(V2_MEDIA)}])
    )
    assert found["text"] == "Oslo\nBern" and found["images"] == RETWEET["images"]
    assert found["author"] == "ana" and found["public_metrics.like_count"] == "3"


def test_an_avatar_is_not_recommended(tmp_path, said):
    corpus = corpus_of(tmp_path / "a.csv", f"text,author.profile_image_url,likes\nOslo,{URL}a.jpg,1\n")
    corpus.dataset("train", tagged=False)
    assert not said and corpus.accounts["train"].likely_picture_columns() == ["likes"]


def test_rows_stay_as_they_are_where_labels_or_flags_are_about_them(tmp_path):
    row = {"id_str": "1", "text": "AT&amp;T in Oslo", "user": {"name": "Ana"}}
    [post] = read(write_rows(tmp_path / "a.jsonl", [row | {"spans": [[12, 16, "LOC"]]}]))
    assert post.text[12:16] == "Oslo"
    for options in ({"text_column": "text"}, {"format": "json"}):
        assert records(tmp_path / "a.jsonl", [row], **options) == [row]
    article = {"text": "One sentence.", "full_text": "One sentence. And the rest."}
    assert records(tmp_path / "a.jsonl", [article]) == [article]


def test_a_users_own_columns_win(tmp_path):
    [found] = records(
        tmp_path / "a.jsonl", [V1 | {"image": "mine.png", "context": "mine", "campaign": "spring"}]
    )
    assert (found["image"], found["context"], found["campaign"]) == ("mine.png", "mine", "spring")
    assert not found.keys() & {"images", "alt_text"}
    [post] = read(write_rows(tmp_path / "a.jsonl", [V1]), tagged=False, image_column="user.profile_image_url")
    assert [one.name for one in post.pictures] == [f"{URL}face.jpg"]


def test_a_malformed_post_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"a.jsonl:2: This is no post of the format x-v1"):
        records(tmp_path / "a.jsonl", [V1, {"text": "a", "extended_entities": {"media": ["a.jpg"]}}])


HTML = (
    '<p class="quote-inline">RE: https://social.example/1</p><p><a href="x">#<span>Oslo</span></a> with '
    "Sean O&#39;Brien<br />&lt;b&gt;</p><ul><li>Bern</li><li>Rome</li></ul>"
)
SHOWN = "Trips & more\n\n#Oslo with Sean O'Brien\n<b>\n\nBern\nRome"


def test_mastodons_statuses(tmp_path, said):
    media = [
        {"type": "image", "url": f"{URL}a.png", "description": "a tram"},
        {"type": "gifv", "url": "b.mp4"},
    ]
    status = {
        "id": "1",
        "content": HTML,
        "spoiler_text": "Trips & more",
        "media_attachments": media,
        "account": {"acct": "bo@social.example", "avatar": f"{URL}face.png"},
        "url": "https://social.example/@bo/1",
        "quote": {"quoted_status": {"content": "<p>Quoted</p>"}},
        "tags": [{"name": "oslo"}],
    }
    boost = {"id": "2", "content": "", "media_attachments": [], "account": {"acct": "ana"}, "reblog": status}
    own, boosted = records(
        write_files(tmp_path, {"a.json": [status, boost, status | {"visibility": "direct"}]})
    )
    assert (own["text"], own["context"], own["alt_text"]) == (SHOWN, "Quoted", ["a tram"])
    assert boosted == own | {"id": "2", "author": "ana", "repost_of": "bo@social.example"}
    assert "1 direct messages" in said[0]


def test_mastodons_archive(tmp_path, said):
    note = {
        "id": "https://social.example/users/ana/statuses/1",
        "url": "https://social.example/@ana/1",
        "to": ["https://www.w3.org/ns/activitystreams#Public"],
        "summary": "Trips & more",
        "content": HTML,
        "attachment": [
            {"mediaType": "image/png", "url": "/bucket/media_attachments/files/a.png", "name": None}
        ],
    }
    items = [
        {"type": "Announce", "object": "https://social.example/2"},
        {"type": "Create", "object": note},
        {"type": "Create", "object": note | {"to": ["https://social.example/users/bo"]}},
    ]
    files = {
        "outbox.json": {"orderedItems": items},
        "likes.json": {},
        "media_attachments/files/a.png": picture(),
    }
    [found] = records(write_files(tmp_path, files))
    assert (found["id"], found["author"], found["text"]) == ("1", "ana@social.example", SHOWN)
    assert found_pictures(tmp_path) == [[True]] and "1 boosts" in said[0] and "1 direct" in said[0]


def test_blueskys_feeds(tmp_path):
    images = {"images": [{"thumb": f"{URL}small", "fullsize": f"{URL}a@jpeg", "alt": "a tram"}]}
    quoted = {"record": {"value": {"text": "Quoted"}, "embeds": [images]}}
    post = {
        "uri": "at://did:plc:bo/app.bsky.feed.post/3k",
        "author": {"handle": "bo.example", "avatar": f"{URL}face"},
        "record": {"text": "Oslo &amp;", "createdAt": "2025-01-01T00:00:00Z"},
        "labels": [],
    }
    feed = [
        {"post": post | {"embed": {"record": quoted, "media": images}}},
        {"post": post | {"embed": quoted}, "reason": {"by": {"handle": "ana.example"}}},
    ]
    both, repost, searched = records(
        tmp_path / "a.jsonl", [{"feed": feed}, {"posts": [post | {"embed": images}]}]
    )
    assert both == searched | {"context": "Quoted"} and both["images"] == [f"{URL}a@jpeg"]
    assert (both["text"], both["link"]) == ("Oslo &amp;", "https://bsky.app/profile/bo.example/post/3k")
    assert (repost["author"], repost["repost_of"], repost.get("images")) == (
        "ana.example",
        "bo.example",
        None,
    )


def test_instagrams_export(tmp_path):
    texts = ["São Paulo’s ☕", "Москва", "東京"]
    first, second, third = (text.encode().decode("latin-1") for text in texts)
    photo, film = (
        {"uri": f"media/{name}", "title": "", "creation_timestamp": 86400} for name in ("a.jpg", "b.mp4")
    )
    files = {
        "your_instagram_activity/media/posts_1.json": [
            {"media": [photo | {"title": first}]},
            {"media": [photo, film, photo], "title": second, "creation_timestamp": 86400},
        ],
        "your_instagram_activity/media/stories.json": {"ig_stories": [photo | {"title": third}]},
        "your_instagram_activity/messages/inbox/bo/message_1.json": {"messages": [{"content": "a secret"}]},
        "media/a.jpg": picture(),
    }
    found = records(write_files(tmp_path, files))
    assert [(row["text"], row["date"]) for row in found] == [
        (text, "1970-01-02T00:00:00+00:00") for text in texts
    ]
    assert found_pictures(tmp_path) == [[True], [True, True], [True]]


@pytest.mark.parametrize("is_whole_account", [False, True])
def test_telegrams_export(tmp_path, is_whole_account):
    message = {"id": 2, "type": "message", "date": "2025-01-01T10:00:00", "from": "Ana", "text": ""}
    messages = [
        {"id": 1, "type": "service", "action": "create_channel", "text": ""},
        message
        | {
            "text": ["To ", {"type": "bold", "text": "Oslo"}],
            "photo": "photos/a.jpg",
            "forwarded_from": "Bo",
        },
        message | {"file": "photos/a.jpg", "mime_type": "image/jpeg", "file_name": "a.jpg"},
        message | {"file": "stickers/a.webp", "mime_type": "image/webp", "media_type": "sticker"},
    ]
    chat = {"name": "Trips", "type": "public_channel", "messages": messages}
    export = {"about": "", "chats": {"list": [chat]}} if is_whole_account else chat
    first = records(write_files(tmp_path, {"result.json": export, "photos/a.jpg": picture()}))[0]
    assert [first[name] for name in ("chat", "author", "text", "repost_of")] == [
        "Trips",
        "Ana",
        "To Oslo",
        "Bo",
    ]
    assert found_pictures(tmp_path) == [[True], [True], []]
