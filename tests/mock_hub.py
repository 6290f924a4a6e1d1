"""A loopback stand-in for the Hub: enough of its API to create a repository, commit to it and download."""

import base64
import hashlib
import json
import re
import threading
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos, self.url = {}, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit_of(self, repo):
        return hashlib.sha1(
            b"".join(name.encode() + data for name, data in self.repos[repo].items())
        ).hexdigest()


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
            hub.repos.setdefault(repo, {})
            self.reply({"url": f"{hub.url}/{'spaces/' if request.get('type') == 'space' else ''}{repo}"})
        elif "/preupload/" in self.path:
            request = json.loads(body)
            patterns = request.get("gitIgnore", "").split()
            files = [
                file
                | {
                    "uploadMode": "regular",
                    "shouldIgnore": any(fnmatch(f"/{file['path']}", p) for p in patterns),
                }
                for file in request["files"]
            ]
            self.reply({"files": files})
        elif found := re.match(r"/api/\w+/(.+)/commit/", self.path):
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.repos[found[1]][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            commit = hub.commit_of(found[1])
            self.reply({"commitUrl": f"{hub.url}/{found[1]}/commit/{commit}", "commitOid": commit})
        else:
            self.reply({})

    def do_GET(self):
        found = re.match(
            r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", unquote(urlparse(self.path).path)
        )
        if not found or found[1] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        repo, action, path = found.groups()
        files, commit = self.server.repos[repo], self.server.commit_of(repo)
        tags = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        if action == "resolve" and path in files:
            return self.reply(files[path], X_Repo_Commit=commit, ETag=f'"{tags[path]}"')
        if action == "tree" and (names := [name for name in files if name.startswith(path)]):
            return self.reply(
                [{"type": "file", "path": n, "size": len(files[n]), "oid": tags[n]} for n in names]
            )
        if action in ("resolve", "tree"):
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        return self.reply({"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]})

    do_HEAD = do_GET
