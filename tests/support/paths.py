"""Where the tests' inputs are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
RECORDINGS = DATA / "recordings"
CLUSTERS = DATA / "clusters"
