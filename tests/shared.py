"""Public data that lies beside the checkout. Tests that read it skip where it is absent."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
REAL = SHARED / "data" / "real"
PARQUET_TESTING = SHARED / "data" / "parquet-testing"

needs_shared = pytest.mark.skipif(
    not REAL.is_dir(), reason="the public data in ../shared is not beside this checkout"
)


def expected(folder):
    """Return scikit-learn's figures for the files in a folder; one blank where it is absent."""
    path = folder / "expected.json"
    return json.loads(path.read_text()) if path.exists() else [{"file": "absent", "score": ""}]
