import json

from hypothesis import given, settings
from hypothesis import strategies as st

from bayestream.schemas.decision import Decision
from tests.support import Driver, events

names = st.text('"\\,:@{}[]%\n\0é😀a', max_size=12).map("<{}>".format)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(names, min_size=7, max_size=7, unique=True), st.booleans())
def test_any_names_stay_text_and_every_figure_keeps_its_place(names, with_loss):
    stream, id, go, halt, *labels = names
    loss = {go: {labels[0]: 0, labels[1]: 7}, halt: 1} if with_loss else {}
    messages = [{"features": {"x": 0.0}}, {"stream": stream, "features": {}}]
    messages += [
        {"stream": stream, "id": id, "features": {"x": at / 7}, "label": labels[at % 3]}
        for at in range(9)
    ]
    decisions = Driver(loss=loss).learner.apply(events(*messages)).decisions

    for row, line in enumerate(decisions.lines()):
        written, known = Decision.model_validate(json.loads(line)), decisions.classes[row]
        classes = decisions.vocabulary[row].classes[:known]
        actions = list(loss) or classes
        assert written.stream == messages[row].get("stream", "default")
        assert written.id == messages[row].get("id")
        assert written.probabilities == dict(
            zip(classes, decisions.probabilities[row], strict=False)
        )
        assert written.risks == dict(zip(actions, decisions.risks[row], strict=False))
        assert written.action == [*actions, None][decisions.action[row]]
        assert written.risk == written.risks.get(written.action)
        assert written.learned == max(row - 2, 0)
        assert written.unseen == (labels[written.learned : 2] if with_loss else [])
    assert row == len(messages) - 1
