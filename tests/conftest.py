import gc
from pathlib import Path

import pytest

collect_ignore = ["frameworks"]  # `make test-frameworks` runs these.

gc.set_threshold(100_000)  # IR is many small objects, and the default spends a sixth of the time.


@pytest.fixture
def shared():
    """The reference material beside the checkout, for tests that replay the vendors' vectors."""
    folder = Path(__file__).parent.parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder
