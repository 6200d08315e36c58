import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANIFESTS = {path.parent: tomllib.loads(path.read_text()) for path in ROOT.glob("crates/*/Cargo.toml")}
PUBLISHED = sorted(
    folder for folder, manifest in MANIFESTS.items() if manifest["package"].get("publish", True)
)


@pytest.mark.parametrize("folder", PUBLISHED, ids=lambda folder: folder.name)
def test_each_published_crate_has_the_licence(folder):
    assert (folder / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
