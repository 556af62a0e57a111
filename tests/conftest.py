from pathlib import Path

import pytest

pytest_plugins = ["tests.broker.plugin", "tests.browser"]

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """Public data sets, which the project does not carry."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip(f"the public data sets are not at {PUBLIC_DATA}")
    return PUBLIC_DATA
