import logging

import orjson
import pytest

from tests.service.intake.taking import ARRIVAL, accepted, refused, take

TEN = "2027-01-02T10:00:00.000000Z"
JSON, TELEGRAF, SENML = ({"format": name} for name in ("json", "telegraf", "senml"))


class TestMappedJson:
    def test_nested_fields_by_their_paths(self):
        message = {
            "meta": {"site": "north", "unit": 7, "seq": 12, "at": ARRIVAL},
            "motor": {"rpm": 900, "axes": [0.1, 0.2]},
            "debug": {"heap": 4096},
            "verdict": "ok",
        }
        mapping = {"stream": ["meta.site", "meta.unit"], "id": "meta.seq", "time": "meta.at"}
        assert accepted(message, input=mapping | {"label": "verdict", "ignore": "debug"}) == [
            {
                "stream": "north/7",
                "id": "12",
                "time": TEN,
                "features": {"motor.rpm": 900, "motor.axes.0": 0.1, "motor.axes.1": 0.2},
                "label": "ok",
            }
        ]

    def test_the_stream_from_the_records_key(self):
        messages = {"temp": 1}, {"id": 1, "label": "ok"}, {"features": {}}
        for message in messages:
            (taken,) = accepted(message, key=b"pump-7", input={"stream": "@key"})
            assert taken["stream"] == "pump-7"

    @pytest.mark.parametrize("field", ["device", "@key"])
    def test_a_message_without_its_stream_joins_no_other(self, field):
        assert refused({"temp": 1}, input={"stream": field}).reason.startswith(field)

    def test_no_time_counter_or_id_becomes_a_feature_and_all_is_said(self, caplog):
        caplog.set_level(logging.INFO)
        features = {"temp": "21.5", "open": True, "cycle_time": 3, "pascals": 2.5e9}
        others = {"seq": 9, "deviceId": 4, "sent_at": 5, "rx": ARRIVAL + 20, "mode": "auto"}
        (taken,) = accepted(features | others | {"timestamp": ARRIVAL}, input=JSON)
        assert taken["features"] == features | {"temp": 21.5}
        assert taken["time"] == TEN
        assert all(f"{name!r} is left out" in caplog.text for name in others)
        assert all(f"{name!r} is a feature" in caplog.text for name in features)

    def test_the_limit_on_fields(self):
        assert "20000 fields" in refused({"wave": [0] * 20_001}, input=JSON).reason

    def test_a_date_and_a_time_of_day(self):
        (taken,) = accepted({"date": "2027-01-02", "time": "10:00", "temp": 1}, input=JSON)
        assert (taken["time"], taken["features"]) == (TEN, {"temp": 1})

    def test_chosen_features_are_taken_whatever_their_names_and_must_be_numbers(self):
        settings = {"features": ["seq", "t*", "x"]}
        (taken,) = accepted({"seq": 1, "t1": 2, "t2": "N/A", "other": 3}, input=settings)
        assert taken["features"] == {"seq": 1, "t1": 2, "t2": None}
        assert "'t1'" in refused({"t1": "warm"}, input=settings).reason
        assert "[input] features" in refused({"other": 3}, input=settings).reason

    def test_labels_and_retractions_in_the_plants_own_fields(self):
        settings = {"stream": "unit", "id": "n", "label": "verdict"}
        taken = accepted(
            {"unit": "p", "n": 1, "verdict": "bad", "by": "night shift"},
            {"unit": "p", "n": 1, "verdict": "bad", "temp": None},
            {"unit": "p", "n": 1, "verdict": None},
            {"unit": "p", "from": TEN, "to": TEN, "verdict": "bad", "ticket": 5},
            {"unit": "p", "n": 2, "verdict": None, "temp": None},
            input=settings,
        )
        assert taken == [
            {"stream": "p", "id": "1", "label": "bad"},
            {"stream": "p", "id": "1", "label": "bad"},
            {"stream": "p", "id": "1", "label": None},
            {"stream": "p", "from": TEN, "to": TEN, "label": "bad"},
            {"stream": "p", "id": "2", "features": {"temp": None}},
        ]


@pytest.mark.parametrize("form", ["bayestream", "json", "telegraf", "senml"])
def test_our_own_form_is_understood_under_every_mapping(form):
    settings = {"format": form, "stream": "device", "label": "verdict", "ignore": "noise"}
    reading = {"stream": "p", "id": "1", "features": {"seq": 1}, "label": "ok"}
    label = {"stream": "p", "id": "1", "label": "fault"}
    noisy = reading | {"features": {"seq": 1, "noise": "loud"}}
    assert accepted(reading, input=settings) == accepted(noisy, input=settings) == [reading]
    assert accepted([noisy, label], label, input=settings) == [reading, label, label]


class TestTelegraf:
    @staticmethod
    def metric(**fields):
        tags = {"topic": "plant/pump-7", "host": "edge"}
        return {"fields": fields, "name": "mqtt", "tags": tags, "timestamp": ARRIVAL // 1000}

    def test_each_series_is_a_stream(self):
        assert accepted(self.metric(temp=71.2, on=True, mode="auto", seq=4), input=TELEGRAF) == [
            {
                "stream": "mqtt,host=edge,topic=plant/pump-7",
                "time": TEN,
                "features": {"temp": 71.2, "on": 1},
            }
        ]

    @pytest.mark.parametrize(
        ("stream", "name"),
        [("topic", "plant/pump-7"), ("tags.host", "edge"), (["name", "host"], "mqtt/edge")],
    )
    def test_the_stream_from_tags_or_the_name(self, stream, name):
        (taken,) = accepted(self.metric(temp=1), input=TELEGRAF | {"stream": stream})
        assert (taken["stream"], taken["features"]) == (name, {"temp": 1})

    def test_a_label_in_a_tag_does_not_split_the_stream(self):
        labelled = self.metric(temp=1)
        labelled["tags"]["label"] = "fault"
        first, second = accepted(self.metric(temp=1), labelled, input=TELEGRAF | {"label": "label"})
        assert second == first | {"label": "fault"}

    @pytest.mark.parametrize("tag", ["id", "label"])
    def test_a_tag_with_no_role_tells_machines_apart_whatever_its_name(self, tag):
        pumps = [self.metric(temp=1) | {"tags": {tag: name}} for name in "ab"]
        assert accepted(*pumps, input=TELEGRAF) == [
            {"stream": f"mqtt,{tag}={name}", "time": TEN, "features": {"temp": 1}} for name in "ab"
        ]

    @pytest.mark.parametrize("timestamp", [ARRIVAL, ARRIVAL * 10**6, "2027-01-02T11:00:00+01:00"])
    def test_every_setting_of_its_timestamps(self, timestamp):
        metric = self.metric(temp=1) | {"timestamp": timestamp}
        assert accepted(metric, input=TELEGRAF)[0]["time"] == TEN

    def test_a_bad_metric_in_a_batch_harms_no_other(self):
        batch = {"metrics": [self.metric(temp=1), {"name": "mqtt"}, self.metric(temp=3)]}
        taken, (letter,) = take(batch, input=TELEGRAF)
        assert [message["features"]["temp"] for message in taken] == [1, 3]
        assert letter.reason.startswith("fields:")
        assert orjson.loads(letter.original) == {"name": "mqtt"}


class TestSenml:
    DEVICE = "urn:dev:ow:10e2073a01080063"

    @pytest.fixture
    def example(self, public_data):
        def read(section):
            pack = (public_data / "senml" / f"section_{section}.json").read_bytes()
            return accepted(pack, input=SENML)

        return read

    def test_the_rfcs_single_readings(self, example):
        assert example("5.1.1_1") == [{"stream": self.DEVICE, "features": {"Cel": 23.1}}]
        assert example("5.1.2_1") == [
            {"stream": self.DEVICE, "features": {"voltage [V]": 120.1, "current [A]": 1.2}}
        ]
        assert example("5.1.5_1") == [
            {"stream": self.DEVICE, "features": {"temp [Cel]": 23.1, "open": 0}}
        ]

    def test_the_rfcs_series_comes_in_order_of_time(self, example):
        readings = example("5.1.2_2")
        currents = [each["features"]["current [A]"] for each in readings]
        assert currents == [1.2, 1.3, 1.4, 1.5, 1.6, 1.7]
        assert readings[-1]["features"]["voltage [V]"] == 120.1
        assert readings[0]["time"] == "2010-06-08T18:01:11.001000Z"

    def test_the_rfcs_resolved_form_is_the_same(self, example):
        readings = example("5.1.3_1")
        assert readings == example("5.1.4_1")
        assert readings[0]["features"] == {"%RH": 20, "lon": 24.30621, "lat": 60.07965}
        assert len(readings) == 5

    def test_the_rfcs_two_devices(self, example):
        assert [(each["stream"], each["features"]) for each in example("5.1.6_1")] == [
            ("2001:db8::2", {"temperature [Cel]": 25.2, "humidity [%RH]": 30}),
            ("2001:db8::1", {"temperature [Cel]": 12.3, "humidity [%RH]": 67}),
        ]

    def test_base_values_relative_times_and_whole_names(self):
        pack = [{"bv": 100}, {"n": "p/a", "v": 1, "t": -60}, {"n": "p/b", "vb": True, "t": -60}]
        assert accepted(pack, input=SENML | {"time_unit": "ms"}) == [
            {"stream": "p", "time": "2027-01-02T09:59:00.000000Z", "features": {"a": 101, "b": 1}}
        ]

    def test_a_name_twice_loses_no_value(self):
        pack = [{"bn": "p:", "n": "t", "v": 1}, {"n": "t", "v": 2}]
        assert [each["features"] for each in accepted(pack, input=SENML)] == [{"t": 1}, {"t": 2}]
        pack = [pack[0] | {"u": "Cel"}, pack[1] | {"u": "K"}]
        assert accepted(pack, input=SENML)[0]["features"] == {"t [Cel]": 1, "t [K]": 2}

    def test_units_are_kept_apart_across_packs_and_a_choice_needs_none(self):
        packs = [
            [{"bn": "p:", "bu": unit, "n": "env", "v": 1}, {"n": "seq", "v": 2}]
            for unit in ("Cel", "%RH")
        ]
        for settings in (SENML, SENML | {"features": "env"}):
            taken = accepted(*packs, input=settings)
            assert [each["features"] for each in taken] == [{"env [Cel]": 1}, {"env [%RH]": 1}]

    def test_a_label_by_name_and_no_feature_from_a_sum(self):
        pack = [{"bn": "p:", "n": "t", "v": 1}, {"n": "state", "vs": "ok"}, {"n": "kWh", "s": 9}]
        assert accepted(pack, input=SENML | {"label": "state"}) == [
            {"stream": "p", "features": {"t": 1}, "label": "ok"}
        ]

    @pytest.mark.parametrize(
        "record", [{"n": "b"}, {"n": "b", "v": "1"}, {"n": "b", "v": 1, "vb": True}, {"v": 1}, 7]
    )
    def test_a_bad_record_harms_no_other(self, record):
        taken, (letter,) = take([{"n": "a", "v": 1}, record, {"n": "c", "v": 3}], input=SENML)
        assert taken == [{"stream": "default", "features": {"a": 1, "c": 3}}]
        assert orjson.loads(letter.original) == record

    @pytest.mark.parametrize("field", [{"bver": 11}, {"secret_": 1}, {"bt": "noon"}])
    def test_a_pack_that_cannot_be_understood_is_refused_whole(self, field):
        pack = [{"n": "a", "v": 1} | field, {"n": "b", "v": 2}]
        assert next(iter(field)) in refused(pack, input=SENML).reason
