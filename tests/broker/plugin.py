"""The `broker` fixture. A test that uses it gets the `broker` marker."""

import os

import pytest

from tests.broker import Broker, missing_tools


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "broker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.broker)


def pytest_runtest_setup(item):
    if item.get_closest_marker("broker") and (missing := missing_tools()):
        reason = f"the broker needs Java 17 and Maven; not found: {', '.join(missing)}"
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)


def pytest_terminal_summary(terminalreporter):
    skipped = [test for test in terminalreporter.getreports("skipped") if "broker" in test.keywords]
    if skipped and missing_tools():
        warning = f"KAFKA WAS NOT TESTED: {len(skipped)} tests need Java 17 and Maven"
        terminalreporter.write_sep("!", warning, red=True, bold=True)


@pytest.fixture(scope="session")
def broker():
    with Broker() as running:
        yield running
