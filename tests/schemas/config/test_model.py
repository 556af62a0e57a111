import pytest
from pydantic import ValidationError

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.config.model import class_models

UNIFORM = {"family": "uniform", "theta": [0, 10]}
KNOWN = {
    "family": "gaussian",
    "covariance": "known",
    "features": ["x", "y"],
    "noise_covariance": [[1, 0], [0, 1]],
}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"half_life": 10}, "weighs recent readings by itself"),
        (UNIFORM | {"half_life": 10}, "rules out every smaller θ"),
        ({"estimator": "ml"}, '`estimator` has no meaning for family = "auto"'),
        ({"family": "uniform"}, "needs `theta`"),
        (UNIFORM | {"theta": [3, 1]}, "least, greatest"),
        (UNIFORM | {"family": "grid"}, "needs `likelihood`"),
        (UNIFORM | {"family": "grid", "likelihood": "bernoulli"}, r"within \[0, 1\]"),
        (UNIFORM | {"prior": {"form": "gamma", "shape": 2}}, "takes rate and shape"),
        (UNIFORM | {"prior": {"form": "table", "points": [[11, 1], [12, 1]]}}, "no density"),
        (KNOWN | {"noise_covariance": None}, "`noise_covariance` is needed"),
        (KNOWN | {"features": ["x"]}, "must have 1 entries"),
        (KNOWN | {"noise_covariance": [[1, 2], [2, 1]]}, "positive definite"),
        (KNOWN | {"prior_mean": [0, 0]}, "go together"),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(model, cause):
    with pytest.raises(ValidationError, match=cause):
        LearnerConfig(model=model)


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"decision": {"on_novel": "stop"}}, "on_novel"),
        ({"labels": {"unlabelled": "okay"}}, '"okay" is not a class'),
        ({"loss": {"a": 1, "b": 2}}, "no action names a class"),
        ({"loss": {"run": {"ok": 0}, "stop": {"ok": 9, "bad": 0}}}, 'loss.run.*"bad"'),
    ],
)
def test_the_loss_table_must_be_whole_and_agree_with_the_rest(sections, cause):
    with pytest.raises(ValidationError, match=cause):
        LearnerConfig(**{"loss": {"run": {"ok": 0}}} | sections)


def test_an_override_inherits_what_it_leaves_out_even_once_stored():
    prior = {"prior_mean": [1, 2], "prior_covariance": [[1, 0], [0, 1]]}
    config = LearnerConfig(model=KNOWN, classes={"a": prior, "b": UNIFORM})
    stored = LearnerConfig.model_validate_json(config.model_dump_json())
    models = class_models(stored.model, stored.classes)
    assert (models["a"].kind, models["a"].prior_mean) == ("known", [1, 2])
    assert (models["b"].kind, models["b"].features) == ("uniform", ["x", "y"])
