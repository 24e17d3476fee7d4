"""The folder of what is worked out once per installation, and the findings kept there."""

import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)

_known: dict[Path, Any] = {}


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("SHMVEC_CACHE_DIR") or Path(caches, "shmvec")).absolute()


def remembered(name: str, key: bytes, find: Callable[[], Any]) -> Any:
    """What `find` gives, which must be JSON data that depends on nothing but `key`.

    Where the folder cannot be written to, each process finds it out for itself.
    """
    path = folder() / f"{name}-{hashlib.sha256(key).hexdigest()[:32]}.json"
    if path not in _known:
        try:
            _known[path] = json.loads(path.read_bytes())
        except (OSError, ValueError):
            _known[path] = find()
            _store(path, json.dumps(_known[path]))
    return _known[path]


def _store(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            draft.write_text(text)
            draft.replace(path)
    except OSError as error:
        logger.info("Cannot write to the cache (%s). SHMVEC_CACHE_DIR names another.", error)
