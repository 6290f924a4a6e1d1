"""The output folder of a training run: what may be overwritten, and where to resume."""

import json
import shutil
from pathlib import Path

from ..hub.code import remote_code

MARKER = "unfinished_run.json"


class RunFolder:
    """While a run is unfinished, a marker in its folder holds the digest of its settings and data."""

    def __init__(self, path: str | Path, overwrite: bool) -> None:
        self.path, self.overwrite = Path(path), overwrite
        if self.path.is_file():
            raise FileExistsError(f"{path} is a file. --output-dir takes a folder.")
        if not overwrite and not (self.path / MARKER).exists():
            refuse_to_overwrite(self.path)

    def checkpoints(self) -> list[Path]:
        found = [path for path in self.path.glob("checkpoint-*") if path.name.partition("-")[2].isdecimal()]
        return sorted(found, key=lambda path: int(path.name.partition("-")[2]))

    def resume_point(self, run: str) -> Path | None:
        """The last whole checkpoint of the same run. Trainer writes its state last."""
        marker = self.path / MARKER
        if marker.exists() and json.loads(marker.read_text() or "{}").get("run") == run:
            return next(filter(_is_whole, reversed(self.checkpoints())), None)
        if not self.overwrite and (
            any(map(_is_whole, self.checkpoints())) or (self.path / "config.json").exists()
        ):
            raise FileExistsError(
                f"{self.path} holds an unfinished run with other settings or data. Repeat that command to "
                "resume it, or pass --overwrite."
            )
        return None

    def begin(self, run: str, resumed: Path | None) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        for checkpoint in self.checkpoints():
            if resumed is None or not _is_whole(checkpoint):
                shutil.rmtree(checkpoint)
        (self.path / MARKER).write_text(json.dumps({"run": run}))

    def finish(self, keep_checkpoints: bool) -> None:
        (self.path / MARKER).unlink()
        for checkpoint in [] if keep_checkpoints else self.checkpoints():
            shutil.rmtree(checkpoint)


def refuse_to_overwrite(folder: Path) -> None:
    """Raise if saving a model in `folder` would replace anything."""
    names = ("config.json", "README.md", "*.safetensors", "tokenizer*.json", "checkpoint-*", *remote_code())
    if taken := next((path.name for name in names for path in folder.glob(name)), None):
        raise FileExistsError(f"{folder} already holds {taken}. Choose another folder, or pass --overwrite.")


def _is_whole(checkpoint: Path) -> bool:
    try:
        return bool(json.loads((checkpoint / "trainer_state.json").read_text()))
    except (FileNotFoundError, ValueError):
        return False
