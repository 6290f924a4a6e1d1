"""Small made-up exports, laid out as each platform documents them."""

import json

from support.corpus_files import picture


def write_files(folder, files):
    """A value is JSON, text, or a picture."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if hasattr(content, "save"):
            content.save(path)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder


def script(name, key, entries):
    return f"window.YTD.{name}.part0 = {json.dumps([{key: entry} for entry in entries], indent=2)}"


def photo(name, kind="photo"):
    return {"type": kind, "url": "https://t.co/pic", "media_url_https": f"https://pics.example/media/{name}"}


def archived(number, text, *media, **fields):
    tweet = {"id_str": str(number), "full_text": text, "created_at": "Tue Jan 21 00:21:51 +0000 2025"}
    return tweet | ({"extended_entities": {"media": list(media)}} if media else {}) | fields


def write_x_archive(folder, tweets, pictures=(), sign=None, **other_files):
    files = {
        "data/tweets.js": script("tweets", "tweet", tweets),
        "data/account.js": script("account", "account", [{"username": "ana"}]),
        "data/direct-messages.js": script("direct_messages", "dmConversation", [{"text": "a secret"}]),
        **{f"data/tweets_media/{name}": sign or picture() for name in pictures},
    }
    return write_files(folder, files | other_files)
