"""A loopback stand-in for the Hub: enough of its API to create a repository, commit to it and download."""

import base64
import hashlib
import json
import os
import re
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

from huggingface_hub import ModelCard


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos, self.url = {}, f"http://127.0.0.1:{self.server_port}"
        self.private = set()
        self.requests = []  # Each download's path and token.
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def commit_of(self, repo):
        return hashlib.sha1(
            b"".join(name.encode() + data for name, data in self.repos[repo].items())
        ).hexdigest()


def ignored(paths, rules):
    """The Hub follows git's rules for the root `.gitignore`, so git itself is asked."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".gitignore").write_text(rules)
        subprocess.run(["git", "init", "-q"], cwd=folder, env=env, check=True)
        command, names = ["git", "check-ignore", "--stdin", "-z"], "\0".join(paths)
        done = subprocess.run(command, cwd=folder, env=env, input=names, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout.split("\0")


def card_errors(text):
    data = ModelCard(text).data
    ids = [result.dataset_type for result in data.eval_results or []]
    wrong = [name for name in ids if not re.fullmatch(r"(?:[\w-]+/)?[\w.-]+", name, re.ASCII)]
    wrong += [data.license] if data.license and not re.fullmatch(r"[a-z0-9.+-]+", data.license) else []
    return [{"message": f"{value} is no valid id"} for value in wrong]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body, hub = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if self.path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            if repo not in hub.repos:  # The settings of one that exists stay as they are.
                hub.repos[repo] = {}
                if request.get("private") or request.get("visibility") == "private":
                    hub.private.add(repo)
            self.reply({"url": f"{hub.url}/{'spaces/' if request.get('type') == 'space' else ''}{repo}"})
        elif self.path == "/api/validate-yaml":
            errors = card_errors(json.loads(body)["content"])
            self.reply({"errors": errors}, 400 if errors else 200)
        elif found := re.match(r"/api/\w+/(.+)/preupload/", self.path):
            request = json.loads(body)
            rules = request.get("gitIgnore", hub.repos[found[1]].get(".gitignore", b"").decode())
            held_back = ignored([file["path"] for file in request["files"]], rules)
            files = [
                file | {"uploadMode": "regular", "shouldIgnore": file["path"] in held_back}
                for file in request["files"]
            ]
            self.reply({"files": files})
        elif found := re.match(r"/api/\w+/(.+)/commit/", self.path):
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.repos[found[1]][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del hub.repos[found[1]][line["value"]["path"]]
            commit = hub.commit_of(found[1])
            self.reply({"commitUrl": f"{hub.url}/{found[1]}/commit/{commit}", "commitOid": commit})
        else:
            self.reply({})

    def do_PUT(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request.get("private") or request.get("visibility") == "private":
            self.server.private.add(re.match(r"/api/\w+/(.+)/settings", self.path)[1])
        self.reply({})

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        found = re.match(
            r"(?:/api/models|/api/spaces|/spaces)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?",
            unquote(urlparse(self.path).path),
        )
        if not found or found[1] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        repo, action, path = found.groups()
        files, commit = self.server.repos[repo], self.server.commit_of(repo)
        tags = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        if action == "resolve" and path in files:
            return self.reply(files[path], X_Repo_Commit=commit, ETag=f'"{tags[path]}"')
        names = [name for name in files if name.startswith(path or "")]
        if action == "tree" and (names or not path):
            return self.reply(
                [{"type": "file", "path": n, "size": len(files[n]), "oid": tags[n]} for n in names]
            )
        if action in ("resolve", "tree"):
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        siblings = [{"rfilename": name} for name in files]
        return self.reply(
            {"id": repo, "sha": commit, "private": repo in self.server.private, "siblings": siblings}
        )

    do_HEAD = do_GET
