"""The folders of src/ depend on each other in one direction only."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"

# What each layer stands on. It may include those, and whatever they may include.
BELOW = {
    "cli": ["render", "report", "image"],
    "render": ["base"],
    "loader": ["image", "entry"],
    "standalone": ["api"],
    "api": ["device", "entry"],
    "device": ["cpu", "reproducer"],
    "cpu": ["check"],
    "gpu": ["reproducer", "entry"],
    "reproducer": ["check"],
    "check": ["memory"],
    "memory": ["image", "report"],
    "image": ["ptx"],
    "ptx": ["base"],
    "report": ["clients"],
    "clients": ["base"],
    "entry": [],
    "base": [],
}


def reach(layer):
    return {layer}.union(*map(reach, BELOW[layer]))


def test_every_folder_is_a_layer():
    assert {folder.name for folder in SOURCES.iterdir() if folder.is_dir()} == set(BELOW)


def test_includes_go_down():
    includes = [
        (path.relative_to(SOURCES), Path(included))
        for path in SOURCES.rglob("*")
        if path.is_file()
        for included in re.findall(r'^\s*#\s*include "(.*/.*)"', path.read_text(), re.MULTILINE)
    ]
    assert includes
    assert not [
        f"{path} includes {included}"
        for path, included in includes
        if included.parts[0] not in reach(path.parts[0])
    ]


def test_the_architecture_page_lists_the_layers_from_the_top():
    page = (ROOT / "docs/architecture.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)
    assert sorted(listed) == sorted(BELOW)
    for at, layer in enumerate(listed):
        assert reach(layer) <= set(listed[at:])
