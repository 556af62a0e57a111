from tests.support import PUMP_LOSS, Driver

TEXTBOOK = {
    "family": "gaussian",
    "covariance": "known",
    "features": ["x"],
    "noise_covariance": [[1.0]],
    "prior_covariance": [[0.0]],
    "prior_mean": [0.0],
    "class_priors": {"ok": 0.5, "fault": 0.5},
}
CLASSES = {"ok": {"prior_mean": [0.0]}, "fault": {"prior_mean": [4.0]}}
READING_FOR = {"r": 0.0, "i": 2.0, "s": 4.0, "o": 0.0, "f": 4.0}


def sustained(actions, loss=PUMP_LOSS):
    """Each action and sustained action is written as its first letter."""
    driver = Driver(model=TEXTBOOK, classes=CLASSES, loss=loss, alarms={"rise": 3, "clear": 5})
    driver.send(*({"features": {"x": READING_FOR[action]}} for action in actions))
    assert "".join(decision["action"][0] for decision in driver.decisions) == actions
    held = "".join((decision["sustained_action"] or "-")[0] for decision in driver.decisions)
    return held, driver.learner.tally("default").alarms


def test_a_flicker_raises_no_alarm():
    assert sustained("rssrsirr") == ("rrrrrrrr", 0)
    assert sustained("ssrr") == ("--rr", 0)


def test_an_alarm_rises_sooner_than_it_clears():
    assert sustained("rsssrrrrsrrrrr") == ("rrrssssssssssr", 1)


def test_flapping_between_two_alarms_sustains_the_lesser():
    assert sustained("rsisssss") == ("rrriiiss", 2)


def test_a_stray_reading_does_not_turn_a_cleared_alarm_into_a_lesser_one():
    assert sustained("sssrrirr") == ("--sssssr", 1)
    assert sustained("sssriiii") == ("--sssssi", 1)


def test_without_a_loss_table_the_usual_class_is_no_alarm():
    usual = "o" * 9
    assert sustained(usual + "ffoffffooooo", loss={}) == (usual + "oooooffffffo", 1)
