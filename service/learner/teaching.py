"""One batch of events on its way through a shard: locate, label, decide, learn."""

from functools import partial
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bayestream.service.journal import NO_LABEL, Kind
from bayestream.service.learner import planning, tallies
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.arrivals import Arrivals
from bayestream.service.learner.decisions import Decisions
from bayestream.service.learner.models import Outcome, Results
from bayestream.service.learner.recent.rows import Match
from bayestream.service.learner.recent.store import Rows
from bayestream.service.learner.report import Report
from bayestream.service.learner.roster import FORGOTTEN, MAX_CLASSES
from bayestream.service.learner.shard import Shard

_TOO_LATE = "id: the label came more than labels.window after its reading"
_NO_READING = "from, to: no reading in this period was within labels.window"
_IMPOSSIBLE = "features: outside what the model of its label allows, so it was not learned"


class Teaching:
    """Batches are cut wherever order matters, so the result never depends on their size."""

    def __init__(self, shard: Shard, batch: Arrivals, report: Report, every: bool) -> None:
        self._shard, self._batch, self._report, self._every_posterior = shard, batch, report, every
        self._roster, self._recent, self._models = shard.roster, shard.recent, shard.roster.models
        self._decisions: list[Decisions] = []
        self._decided = 0
        self._streams = [batch.rows["stream"]]

    def run(self) -> None:
        shard, arrivals = self._shard, self._batch.rows
        while len(arrivals):
            done = self._recent.locate(arrivals, self._batch, self._roster.columns, shard.tallies)
            self._match(arrivals[:done])
            self._teach(arrivals[:done])
            arrivals = arrivals[done:]
            if len(arrivals) and arrivals["kind"][0] == Kind.PERIOD:
                self._label_period(arrivals[0])
                arrivals = arrivals[1:]
            elif len(arrivals):
                self._thin(int(arrivals["clock"][0]))
        if self._decisions:
            self._report.decisions = Decisions.join(self._decisions)

    def pass_time(self, clock: int) -> None:
        """Learns the readings that have now waited long enough for a label."""
        moment = np.zeros(1, self._batch.rows.dtype)
        moment["clock"] = clock
        self._teach(moment)

    def touched(self) -> list[str]:
        """The streams that had an event, or a reading that matured."""
        return self._roster.names(np.unique(np.concatenate(self._streams)).tolist())

    def _thin(self, clock: int) -> None:
        """Drops readings, after which they can be neither labelled nor corrected."""
        self.pass_time(clock)
        rows = self._recent.surplus(clock)
        learned = self._recent.labellings["outcome"][rows] == Outcome.LEARNED
        models = self._roster.stream_models[self._recent.rows["stream"][rows]]
        bounded = self._roster.model_table["bounded"][models] & (models != FORGOTTEN)
        for (model, label), own in self._by_class(rows[learned & bounded]).items():
            if self._models.bounded(model, label):
                self._models.settle(model, label, self._features(model, own))
        forgotten = self._recent.of_streams(self._roster.streams_of(FORGOTTEN))
        self._recent.drop(np.union1d(rows, forgotten))

    def _match(self, arrivals: Table) -> None:
        recent, batch, rejected = self._recent, self._batch, self._report.rejected
        matches = np.bincount(arrivals["match"], minlength=len(Match))
        self._report.retries += int(matches[Match.RETRY])
        if matches[Match.TOO_LATE]:
            for event in arrivals["event"][arrivals["match"] == Match.TOO_LATE].tolist():
                rejected.append(batch.reject(event, "unmatched_label", _TOO_LATE))
        if matches[Match.NONE] or self._shard.early.by_key:
            rejected += self._shard.early.match(arrivals, batch, recent.window, recent.cap)

    def _label_period(self, period: np.void) -> None:
        recent, periods = self._recent, self._shard.periods
        stream, clock, end = (int(period[key]) for key in ("stream", "clock", "until"))
        rows = recent.in_period(stream, int(period["time"]), end, clock)
        if len(rows):
            self._withdraw(rows, int(period["label"]))
            one_by_one = np.repeat(period, len(rows))
            one_by_one["match"], one_by_one["row"] = Match.FOUND, rows
            self._teach(one_by_one)
            self._report_coverage(stream, rows)

        unused = self._batch.reject(int(period["event"]), "unmatched_label", _NO_READING)
        periods.add(period, len(rows), max(end, clock) + recent.window, unused)
        self._report.rejected += periods.trim(recent.cap)

    def _report_coverage(self, stream: int, rows: Rows) -> None:
        there_were = self._recent.stand_for(rows)
        self._shard.tallies["period_readings"][stream] += there_were
        self._shard.tallies["period_covered"][stream] += len(rows)
        if there_were > len(rows):
            self._report.notes.append(
                f"{self._roster.stream_names[stream]!r}: a period label reached {len(rows):,} of "
                f"about {there_were:,} readings; raise labels.memory to keep more"
            )

    def _teach(self, arrivals: Table) -> None:
        recent, roster = self._recent, self._roster
        after = planning.NEVER if roster.config.labels.unlabelled is None else recent.after
        while len(arrivals):
            done, intents = planning.plan(
                arrivals,
                recent.used,
                recent.rows,
                recent.labellings,
                self._shard.periods.table,
                roster.stream_models,
                roster.model_table,
                after,
            )
            if len(intents):
                self._carry_out(intents)
            arrivals = arrivals[done:]
            if len(arrivals):
                self._withdraw(arrivals["row"][:1].astype(np.intp), int(arrivals["label"][0]))

    def _withdraw(self, rows: Rows, new_label: int) -> None:
        """Undoes all that came of those of the rows' labels that conflict with the new one."""
        recent, labellings = self._recent, self._recent.labellings
        rows = rows[planning.conflicting(labellings, rows, new_label)]
        old = labellings[rows]
        intents = np.zeros(len(rows), planning.INTENT)
        intents["row"], intents["label"] = rows, old["label"]
        self._score(planning.steps_for(intents, recent.rows, self._roster.stream_models), -1)
        corrected = recent.rows["stream"][rows[old["label"] != new_label]]
        np.add.at(self._shard.tallies["corrections"], corrected, 1)

        taught = self._by_class(rows[np.isin(old["outcome"], (Outcome.LEARNED, Outcome.HELD))])
        for (model, label), own in taught.items():
            held = labellings["outcome"][own] == Outcome.HELD
            labellings["outcome"][own] = Outcome.NONE
            features, tags = self._features(model, own), recent.rows["serial"][own]
            survivors = partial(self._correctable, model, label)
            self._models.unlearn(model, label, features, tags, held, survivors)
        self._report.updated.update(taught)
        labellings["label"][rows], labellings["assumed"][rows] = NO_LABEL, False
        labellings["outcome"][rows] = Outcome.NONE

    def _carry_out(self, intents: Table) -> None:
        recent = self._recent
        steps = planning.steps_for(intents, recent.rows, self._roster.stream_models)
        results = self._models.run(steps, recent.values, recent.memos, self._every_posterior)
        self._note_lessons(intents, steps, results)
        self._score(steps, 1)
        self._streams.append(steps["stream"][intents["event"] == planning.NO_EVENT])
        if len(decided := np.flatnonzero(intents["decide"])):
            self._note_decisions(intents.take(decided), steps.take(decided), results, decided)

    def _note_lessons(self, intents: Table, steps: Table, results: Results) -> None:
        recent, report, outcomes = self._recent, self._report, results.outcome
        lessons = np.flatnonzero(intents["label"] != NO_LABEL)
        recent.labellings["outcome"][intents["row"][lessons]] = outcomes[lessons]
        if len(results.released):
            recent.labellings["outcome"][recent.with_serials(results.released)] = Outcome.LEARNED

        refused = intents["event"][(outcomes == Outcome.REFUSED) & ~intents["assumed"]]
        for event in dict.fromkeys(refused.tolist()):
            report.rejected.append(self._batch.reject(event, "not_learned", _IMPOSSIBLE))

        changes = np.flatnonzero((outcomes == Outcome.LEARNED) | (outcomes == Outcome.HELD))
        codes = steps["model"][changes].astype(np.int64) * MAX_CLASSES + steps["label"][changes]
        last_change = dict(zip(codes.tolist(), changes.tolist(), strict=True))
        report.updated.update(map(divmod, last_change, repeat(MAX_CLASSES)))
        decided = self._decided + np.cumsum(intents["decide"]) if results.posteriors else []
        for step, model, label, message in results.posteriors:
            report.posteriors.append((int(decided[step]), message))
            if last_change.get(model * MAX_CLASSES + label) == step:
                report.updated.discard((model, label))

    def _note_decisions(self, intents: Table, steps: Table, results: Results, at: Rows) -> None:
        shard, roster, recent = self._shard, self._roster, self._recent
        rows, streams, models = intents["row"].copy(), steps["stream"], steps["model"]
        sustained, switched, alarming = tallies.count_decisions(
            rows,
            recent.rows,
            recent.memos,
            shard.tallies,
            shard.action_counts,
            roster.model_table["table"][models],
            roster.severities,
            roster.config.alarms.rise,
            roster.config.alarms.clear,
        )
        self._report.switched += roster.names(streams[switched].tolist())
        self._decided += len(rows)
        self._decisions.append(
            Decisions(
                streams=roster.stream_names,
                stream=streams,
                model=models,
                event=intents["event"],
                alarming=alarming,
                id=self._batch.ids[intents["event"]],
                vocabulary=roster.vocabularies[models],
                time=recent.rows["time"][rows],
                reason=results.reason[at],
                novel=results.novel[at],
                action=results.action[at],
                sustained=sustained,
                learned=results.learned[at],
                unseen=results.unseen[at],
                classes=steps["classes"],
                probabilities=results.probabilities[at],
                risks=results.risks[at],
            )
        )

    def _score(self, steps: Table, sign: int) -> None:
        roster, memos = self._roster, self._recent.memos
        tallies.score_labels(
            steps, sign, memos, self._shard.tallies, roster.model_table, roster.losses
        )

    def _by_class(self, rows: Rows) -> dict[tuple[int, int], Rows]:
        """Labelled rows by model and class."""
        models = self._roster.stream_models[self._recent.rows["stream"][rows]]
        labels = self._recent.labellings["label"][rows]
        order = np.lexsort((labels, models))
        starts = np.flatnonzero(
            np.diff(models[order], prepend=-1) | np.diff(labels[order], prepend=-1)
        )
        classes = zip(models[order[starts]].tolist(), labels[order[starts]].tolist(), strict=True)
        return dict(zip(classes, np.split(rows[order], starts[1:]), strict=False))

    def _correctable(self, model: int, label: int) -> NDArray[np.float64]:
        rows = self._recent.of_streams(self._roster.streams_of(model))
        own = self._recent.labellings[rows]
        learned = (own["label"] == label) & (own["outcome"] == Outcome.LEARNED)
        return self._features(model, rows[learned])

    def _features(self, model: int, rows: Rows) -> NDArray[np.float64]:
        return self._recent.features(rows, len(self._models.features(model)))
