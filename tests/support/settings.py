"""Where things are, and what the environment asks of this run."""

import os
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
BUILD = Path(os.environ.get("MODELFS_BUILD", ROOT / "build")).resolve()
BINARY = BUILD / "fs" / "modelfs"
FIXTURES = TESTS / "fixtures"
PUBLIC = Path(os.environ.get("MODELFS_PUBLIC", ROOT.parent / "shared/models/public"))
LOADERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "modelfs/loaders"

CI = os.environ.get("CI") == "true"
LONG = os.environ.get("MODELFS_LONG") == "1"

# Seconds after which a command, or a whole test, is taken to have hung.
PATIENCE = 3600 if LONG else 300
