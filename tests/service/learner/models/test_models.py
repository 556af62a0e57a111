import numpy as np
import orjson
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from bayestream.schemas.config import LearnerConfig
from bayestream.service.errors import LimitError, StateError
from bayestream.service.framing import frame, unframe
from bayestream.service.learner.models import Models
from tests.core.rig import PUMP_LOSS, Rig, named

UNIFORM = {"family": "uniform", "theta": [0, 10]}
ROWS = np.random.default_rng(0).uniform(1, 5, (40, 2))


def taught(**settings):
    return Rig(**settings).teach(ok=ROWS, fault=ROWS[:20] * 1.7)


def test_admitting_is_all_or_nothing():
    models = Rig(limits={"features": 2, "classes": 1}).models
    assert models.admit(0, ["a"], "ok") == ([0], 0)
    for features, label, limit in [(["b", "c"], "ok", "features"), (["b"], "bad", "classes")]:
        with pytest.raises(LimitError, match=f"limits.{limit}"):
            models.admit(0, features, label)
    assert (models.features(0), models.classes(0)) == (["a"], ["ok"])


def test_memory_is_limited():
    models = Models(LearnerConfig(limits={"model_memory": "400KiB"}), share=0.5)
    with pytest.raises(LimitError, match="model_memory"):
        models.admit(models.open("a", "a"), named(30), None)
    assert models.admit(0, named(3), None) == ([0, 1, 2], -1)


def test_a_fixed_list_of_features_ignores_others():
    assert Rig(features=["b", "a"]).models.admit(0, ["a", "z", "b"], None) == ([1, -1, 0], -1)


def test_a_class_that_the_loss_table_lacks_costs_the_worst():
    rig = taught(family="gaussian", loss=PUMP_LOSS).teach(leak=ROWS + 50)
    assert rig.ask([(53, 53)]).risks[0] == approx([100, 20, 2])
    assert [rig.posterior(label)["in_loss_table"] for label in ("ok", "leak")] == [True, False]


def test_chosen_actions_for_novel_readings_and_for_no_model():
    rig = Rig(loss=PUMP_LOSS, decision={"on_novel": "stop", "on_no_model": "run"})
    assert rig.teach(ok=ROWS).ask([(3, 3), (-99, -99)]).action == ["run", "stop"]


def test_fixed_priors_share_what_a_new_class_leaves():
    rig = taught(family="gaussian", class_priors={"ok": 1, "fault": 3}).teach(leak=ROWS[:17])
    assert rig.ask([np.nan]).probabilities[0] == approx([62 / 320, 186 / 320, 18 / 80])


def test_families_by_class_and_by_stream():
    streams = {"tank-*": {"model": UNIFORM}, "*": {"loss": PUMP_LOSS}}
    rig = Rig(family="gaussian", classes={"ok": UNIFORM}, streams=streams)
    rig.teach(ok=ROWS, fault=ROWS + 3)
    assert [rig.posterior(label)["family"] for label in ("ok", "fault")] == ["uniform", "gaussian"]
    alone = Rig(**UNIFORM).teach(a=ROWS), Rig(family="gaussian").teach(a=ROWS + 3)
    densities = np.ravel([own.density("a", [(4.5, 4.5)]) for own in alone])
    assert rig.ask([(4.5, 4.5)]).probabilities[0] == approx(densities / densities.sum())
    tank = rig.models.open("tank-1", "tank-1")
    assert (rig.models.bounded(tank, 1), rig.models.actions(tank)) == (True, list(PUMP_LOSS))


def test_the_message_rebuilds_the_predictive():
    rig = taught(family="gaussian")
    own = rig.posterior("fault")["predictive"]
    expected = stats.multivariate_t.logpdf(ROWS, own["location"], own["scale"], own["dof"])
    assert rig.log_density("fault", ROWS) == approx(expected)


@pytest.mark.parametrize("settings", [{}, UNIFORM])
@pytest.mark.parametrize("width", [64, 128, 256])
def test_messages_stay_small(settings, width):
    rig = Rig(**settings).teach(a=np.random.default_rng(0).uniform(0, 1e-7, (5, width)))
    assert len(orjson.dumps(rig.posterior("a"))) < 500_000


def test_a_settled_maximum_survives_corrections():
    rig = Rig(**UNIFORM).teach(a=[6, 9, 3])
    rig.models.settle(0, 0, np.array([[6.0]]))
    rig.unlearn("a", [9], [1], survivors=[3])
    assert rig.parameters("a", "ml") == [6]


def test_a_snapshot_restores_to_the_same_bytes():
    rig = taught()
    for number in range(100):
        rig.models.admit(rig.models.open(f"m{number}", "s"), named(number % 3), None)
    parts = rig.models.snapshot()
    restored = Models.restore(rig.config, parts)
    assert (restored.names, restored.snapshot()) == (rig.models.names, parts)


def test_statistics_are_read_by_name():
    rig = taught(family="gaussian")
    header, blobs = unframe(rig.models.export(0))
    fields = header["layouts"]["0"]["fields"]["updater0"][1]["fields"]
    fields["from_another_release"] = fields.pop("densities")
    copy = rig.models.load("copy", frame(header, blobs))
    assert rig.models.log_densities(copy, ROWS) == approx(rig.models.log_densities(0, ROWS))


@pytest.mark.parametrize(
    "change",
    [
        {"covariance": "shared"},
        {"estimator": "ml"},
        {"loss": PUMP_LOSS},
        {"class_priors": {"ok": 1}},
    ],
)
def test_the_state_serves_new_settings_as_if_they_had_always_held(change):
    rig, always = taught(family="gaussian"), taught(family="gaussian", **change)
    rig.ask(ROWS)
    rig.models.reconfigure(always.config)
    assert rig.ask(ROWS).risks == approx(always.ask(ROWS).risks)


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        ({}, UNIFORM, "`family`"),
        ({}, {"features": ["x1"]}, "`features`"),
        ({}, {"classes": {"ok": UNIFORM}}, r"\[classes.ok\]"),
        (UNIFORM, UNIFORM | {"theta": [0, 6]}, "`theta`"),
    ],
)
def test_a_change_that_the_state_cannot_serve_is_refused(before, after, key):
    rig, config = taught(**before), Rig(**after).config
    parts, export = rig.models.snapshot(), rig.models.export(0)
    with pytest.raises(StateError, match=f"{key}.*state reset"):
        rig.models.reconfigure(config)
    with pytest.raises(StateError, match=key):
        Models(config).load("other", export)
    assert rig.models.snapshot() == parts
    rig.models.reset(0)
    rig.models.reconfigure(config)
    assert rig.models.learned(0) == 0


def test_reordering_class_tables_changes_nothing():
    classes = {"ok": UNIFORM, "fault": {"family": "gaussian"}}
    rig = taught(classes=classes)
    before = rig.ask(ROWS).probabilities
    rig.models.reconfigure(Rig(classes=dict(reversed(classes.items()))).config)
    assert rig.ask(ROWS).probabilities == approx(before)


def test_the_assumed_class_is_declared():
    assert Rig(labels={"unlabelled": "ok"}).models.classes(0) == ["ok"]


def test_an_import_shares_no_tags_with_the_learner_that_takes_it():
    rig = Rig().teach(a=ROWS).teach(a=[(1e6, 1e6)] * 2)
    rig.models.load("s", rig.models.export(0))
    assert rig.play([(1e6, 1e6)] * 3, "a").results.released.tolist() == [42, 43]
