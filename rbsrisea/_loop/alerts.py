"""The one alert controller. It sets the cut by the scores that were served, labelled or not."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, scalar

MAX_SCORES = 8_192
PHASES = 24  # parts of a budget's period
LEVELS = 128  # bins of log-odds, from −LOGIT_RANGE to LOGIT_RANGE
LOGIT_RANGE = 16.0
MONDAY = 4 * 86_400  # where the first week began; hours and days begin there too
NEVER = 1 - 1e-12
LAST_MOMENT = 0.999_999  # of a period
MAX_VALUES = 100_000  # the latest rows, about, that the usual value is of


class Alerts(Struct):
    """Aims at a `rate` of the rows, or a `budget` for each `span`. With neither, `cut` stays.

    If it `weighs` rows, a score is e / (1 + e), where e is probability × value / the usual value.
    """

    positive: int = scalar(-1)  # a code; with −1, no cut decides
    cut: float = scalar(0.5)
    rate: float = scalar(0.0)
    budget: int = scalar()
    span: float = scalar(1.0)
    until_refit: int = scalar(1)
    weighs: int = scalar()
    n_values: int = scalar()
    log_usual: float = scalar(0.0)  # the mean logarithm of the values above 0

    window: int = scalar(1)  # the latest scores, that a rate's cut is fitted on
    n_scores: int = scalar()
    scores: np.ndarray = array("f4", "scores")
    surplus: float = scalar(0.0)  # alerts raised beyond the rate

    periods: float = scalar(-np.inf)  # the latest time, in periods
    spent: int = scalar()
    spent_ahead: int = scalar()  # on rows of a later period, which the clock may be about to enter
    left_period: float = scalar(-np.inf)  # the one before, to which a wrong clock may return
    left_spent: int = scalar()
    opened: float = scalar(-np.inf)  # the period that `opening_cut` is of
    opening_cut: float = scalar(0.5)  # with all its alerts left
    rhythm: np.ndarray = array("f4", f"phases {LEVELS}")  # fading counts of rows
    exposure: np.ndarray = array("f8", "phases")  # how many periods each phase's counts stand for

    def aim(self, positive: int, rate: float, budget: int, span: float, scores: np.ndarray) -> None:
        """Start afresh, from the scores of some recent rows. What a period has spent stays."""
        window = int(min(max(TUNING.alerts_watched / rate, 1_000), MAX_SCORES)) if rate else 1
        scores = scores[-window:] if rate else scores[:0]
        if span != self.span or not (budget and self.budget) or positive != self.positive:
            self.update(periods=-np.inf, spent=0, spent_ahead=0, left_period=-np.inf)
            self.grow({"phases": 0}).grow({"phases": PHASES * bool(budget)})
        aims = {
            "positive": positive,
            "rate": rate,
            "budget": budget,
            "span": span,
            "window": window,
        }
        self.update(**aims, surplus=0.0, scores=scores.copy(), n_scores=len(scores), until_refit=0)
        self.refit()

    def scores_of(self, proba: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What `note_served` would make of some rows."""
        if not self.weighs:
            return proba
        worths = [_worth(self, value) for value in values.tolist()]
        return 1 - 1 / (1 + proba * np.array(worths))

    def refit(self) -> None:
        if self.rate:
            if self.n_scores + TUNING.alert_refit > len(self.scores):
                self.grow({"scores": min(2 * (self.n_scores + TUNING.alert_refit), self.window)})
            if self.n_scores:
                self.cut = min(max(self._rate_cut(), 1e-9), 1 - 1e-9)
        elif self.budget and self.rhythm.any():
            self.cut = self._budget_cut()
            if self.opened != self.periods // 1 or not self.spent:
                self.opened, self.opening_cut = self.periods // 1, self.cut
        self.until_refit = min(TUNING.alert_refit, 5 + self.n_scores // 4)

    def _rate_cut(self) -> float:
        """Aim at the rate, less what the alerts so far are ahead of it."""
        rate, scores = self.rate, self.scores[: self.n_scores]
        payback = max(TUNING.payback, 5 / rate)
        # Debts are bounded, or a burst of alerts would be followed by a long silence.
        self.surplus = min(max(self.surplus, -10 * rate * payback), 20 * rate * payback)
        aim = min(max(rate - self.surplus / payback, rate / 4), 1)
        place = max(len(scores) - 1 - int(aim * len(scores)), 0)
        return float(np.partition(scores, place)[place])

    def _budget_cut(self) -> float:
        """The cut above which the rest of a usual period holds as many rows as there are alerts."""
        to_come = np.clip(np.arange(1, PHASES + 1) - self.periods % 1 * PHASES, 0, 1)
        usual = self.rhythm.sum(axis=0) / max(self.exposure.sum(), 1e-3)  # for phases not yet seen
        shares = to_come / (self.exposure + TUNING.rhythm_prior)
        expected = shares @ self.rhythm + shares.sum() * TUNING.rhythm_prior * usual
        above = np.concatenate([[0], expected[::-1].cumsum()]) + 1e-9 * np.arange(LEVELS + 1)
        haste = TUNING.value_urgency if self.weighs else TUNING.budget_urgency
        left = (self.budget - self.spent) * haste
        logit = np.interp(left, above, np.linspace(LOGIT_RANGE, -LOGIT_RANGE, LEVELS + 1))
        return 1 / (1 + math.exp(-logit))


@inner
def _in_periods(alerts: Alerts, time: float) -> float:
    return (time - MONDAY) / alerts.span


@inner
def _is_ahead(alerts: Alerts, time: float) -> bool:
    return _in_periods(alerts, time) // 1 > alerts.periods // 1


@inner
def _worth(alerts: Alerts, value: float) -> float:
    """A value in units of the usual one, which also stands in for a missing one."""
    if value != value or not alerts.n_values:
        return 1.0
    return min(max(value, 0.0) / math.exp(alerts.log_usual), 1e30)


@inner
def cut_for(alerts: Alerts, example: Example) -> float:
    """The probability above which a row is an alert."""
    cut = _cut_at(alerts, example.time)
    if not (alerts.weighs and (alerts.rate or alerts.budget)) or cut == NEVER:
        return cut
    return min(cut / (1 - cut) / _worth(alerts, example.value), 1.0)


@inner
def _cut_at(alerts: Alerts, time: float) -> float:
    """The cut at a time, which no score passes once the period's budget is spent."""
    if not alerts.budget:
        return alerts.cut
    if _is_ahead(alerts, time):
        return alerts.opening_cut if alerts.spent_ahead < alerts.budget else NEVER
    return alerts.cut if alerts.spent < alerts.budget else NEVER


@inner
def note_served(alerts: Alerts, example: Example, spends: bool, now: float, lead: float) -> None:
    """Take a row's score. One that is only learned tells of the scores, but `spends` nothing."""
    if alerts.weighs and example.value > 0:
        alerts.n_values = min(alerts.n_values + 1, MAX_VALUES)
        alerts.log_usual += (math.log(example.value) - alerts.log_usual) / alerts.n_values
    if not (alerts.rate or alerts.budget) or not 0 <= alerts.positive < len(example.proba):
        return
    score, alert = example.proba[alerts.positive], example.chosen == alerts.positive
    if example.is_quiet:  # it couldn't be an alert, so none should be saved up for its like
        score = 0.0
    elif alerts.weighs:
        score = 1 - 1 / (1 + score * _worth(alerts, example.value))
    alerts.until_refit -= 1
    if alerts.rate:
        alerts.scores[alerts.n_scores % alerts.window] = score
        alerts.surplus += (alert - alerts.rate) * spends
    else:
        periods = _in_periods(alerts, now)
        _pass_time(alerts, min(periods + lead / alerts.span, periods // 1 + LAST_MOMENT))
        logit = math.log((score + 1e-30) / (1 - score + 1e-30))
        level = min(max(int((logit + LOGIT_RANGE) * LEVELS / (2 * LOGIT_RANGE)), 0), LEVELS - 1)
        is_ahead = _is_ahead(alerts, example.time)
        alerts.rhythm[min(int(alerts.periods % 1 * PHASES), PHASES - 1), level] += not is_ahead
        alerts.spent += alert and spends
        alerts.spent_ahead = (alerts.spent_ahead + (alert and spends)) * is_ahead
        alerts.until_refit *= not alert
    alerts.n_scores += 1


@inner
def _pass_time(alerts: Alerts, periods: float) -> None:
    """Each phase that is entered fades, and counts as seen for as long as it has run."""
    if alerts.periods - 1 <= periods <= alerts.periods:  # a row is a little late
        return
    now = periods * PHASES
    then = max(alerts.periods * PHASES, now - PHASES) if -np.inf < alerts.periods < periods else now
    if periods // 1 != alerts.periods // 1:
        spent = alerts.left_spent if periods // 1 == alerts.left_period else 0
        alerts.left_period, alerts.left_spent = alerts.periods // 1, alerts.spent
        alerts.spent, alerts.until_refit = spent + alerts.spent_ahead, 0
    alerts.periods = periods
    for step in range(math.floor(then), math.floor(now) + 1):
        phase = step % PHASES
        if step > then:
            alerts.until_refit = 0
            alerts.exposure[phase] *= TUNING.rhythm_kept
            for level in range(LEVELS):
                alerts.rhythm[phase, level] *= TUNING.rhythm_kept
        alerts.exposure[phase] += min(step + 1, now) - max(step, then)
