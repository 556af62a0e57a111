"""Past a limit a message is set aside, and the models that exist go on."""

import pytest

from tests.support import Driver

FLOODS = {
    "features": lambda at: {"features": {"x": 1.0, f"new-{at}": 2.0}, "label": "ok"},
    "classes": lambda at: {"features": {"x": 1.0}, "label": f"new-{at}"},
    "streams": lambda at: {"stream": f"new-{at}", "features": {"x": 1.0}, "label": "ok"},
}


@pytest.mark.parametrize("limit", FLOODS)
def test_a_new_name_with_every_reading_is_stopped_at_the_limit(limit):
    driver, usual = Driver(limits={limit: 5}), {"features": {"x": 1.0}, "label": "ok"}
    driver.send(usual, *map(FLOODS[limit], range(300)), usual)
    assert (len(driver.decisions), len(driver.rejected)) == (6, 296)
    assert all(f"limits.{limit}" in letter.reason for letter in driver.rejected)
    assert driver.rejected[0].origin.line == 5

    size = sum(map(len, driver.learner.snapshot().values()))
    driver.send(*map(FLOODS[limit], range(300, 600)))
    assert sum(map(len, driver.learner.snapshot().values())) == size
