"""Freeze the current version of checkpoints and dumps, as the last step before a release.

    python tests/data/freeze.py

It writes the samples and the schema to release-N, and their digest to digests.json. To freeze again a version that
has not been released, first delete both.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import stored
from record import record

from oaktd_fast.storage.migrations import VERSION

DATA = Path(__file__).parent

if __name__ == "__main__":
    digests, folder = json.loads((DATA / "digests.json").read_text()), DATA / f"release-{VERSION}"
    if str(VERSION) in digests:
        sys.exit(f"version {VERSION} is frozen already")
    record(folder)
    (folder / "schema.json").write_text(json.dumps(stored.schema()) + "\n")
    (DATA / "digests.json").write_text(json.dumps(digests | {str(VERSION): stored.digest(DATA, VERSION)}) + "\n")
