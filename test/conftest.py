import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data. CI must have it; elsewhere its tests skip."""
    folder = os.environ.get("DCTNET_TEST_DATA")
    if folder:
        return Path(folder).resolve(strict=True)
    pytest.skip("needs third-party test data: set DCTNET_TEST_DATA")
