"""Raw payment events, with ids, late reports and a fraud campaign that returns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from rbsrisea.streams.files._batches import Batch
from rbsrisea.streams.generators._checks import between, whole
from rbsrisea.streams.generators.schedule import Stretches
from rbsrisea.streams.generators.seeded import Seeded

MAX_ROWS = 5_000_000  # the stream is made whole, in memory
MAX_DAYS = 36_500
START = np.datetime64("2024-01-01", "us")  # a Monday
COLUMNS = ("time", "amount", "customer", "terminal", "device", "category", "country", "label_time")
CAUSES = ("", "terminal", "customer", "large", "campaign")
GENUINE, TERMINAL, CUSTOMER, LARGE, CAMPAIGN = range(len(CAUSES))
CATEGORIES = (
    *("gaming", "gifts", "grocery", "fuel", "dining", "travel"),
    *("clothing", "electronics", "health", "home", "books", "transit"),
)
N_TARGETED = 2  # the campaign pays in the first categories
SMALL = 25.0  # its largest amount
EVENING = 18 / 24  # when its day starts
COUNTRIES = ("DE", "FR", "GB", "ES", "IT", "NL", "PL", "SE", "US", "BR")
N_USUAL_TERMINALS = 8  # of each customer
_BY_HOUR = (2, 1, 1, 1, 1, 2, 4, 7, 9, 10, 11, 12, 14, 13, 11, 11, 12, 14, 15, 14, 12, 9, 6, 4)
_BY_WEEKDAY = (9, 9, 9, 10, 12, 13, 8)


class _Events(NamedTuple):
    """The stream as numbers. Times are in days from `START`."""

    day: np.ndarray
    amount: np.ndarray
    customer: np.ndarray
    terminal: np.ndarray
    device: np.ndarray
    country: np.ndarray
    wait: np.ndarray
    cause: np.ndarray


class Payments(Seeded):
    """Card payments in time order. The label is 1 for fraud, and concept 1 is the campaign.

    The columns are `time`, `amount`, the strings `customer`, `terminal`, `device`, `category` and
    `country`, and `label_time`. That one says when the label became known: it gives the label
    away, so it must never be a feature. Tables have it; iterating over the stream leaves it out.

    Parameters
    ----------
    n_samples
        The number of rows.
    per_day
        Payments on an average day, besides the campaign's.
    n_customers, n_terminals
        How many there are of each.
    terminal_fraud
        The share of payments made at a terminal that is compromised, for 4 to 21 days.
    customer_fraud
        The share of payments made by a thief, who has a customer's card for 4 to 21 days. Thieves
        spend more, on a device of their own, and often abroad.
    large_fraud
        The share that are single frauds of a large amount.
    campaign_fraud
        The traffic that the campaign adds while it runs, as a share of `per_day`. It makes small
        evening payments for gaming and gifts, as genuine customers do all year.
    season, period
        The campaign runs on the last `season` days of every `period`.
    fraud_wait
        The median days until a fraud is reported. A sixth take over 2.3 times as long.
    genuine_wait
        The days until a payment is known to be genuine.
    seed
        The random seed.

    Examples
    --------
    >>> stream = Payments(n_samples=30_000, seed=1)
    >>> X, y = stream.frame()
    >>> X.shape, round(float(y.mean()), 2), stream.stretches.concepts.tolist()
    ((30000, 8), 0.01, [0, 1, 0])
    >>> sorted(set(X.category[stream.causes == "campaign"]))
    ['gaming', 'gifts']
    """

    time_column, label_time_column = "time", "label_time"  # `prequential` takes these from here

    def __init__(
        self,
        *,
        n_samples: int = 150_000,
        per_day: float = 700,
        n_customers: int = 1_000,
        n_terminals: int = 600,
        terminal_fraud: float = 0.002,
        customer_fraud: float = 0.0015,
        large_fraud: float = 0.001,
        campaign_fraud: float = 0.023,
        season: int = 14,
        period: int = 40,
        fraud_wait: float = 3,
        genuine_wait: float = 7,
        seed: int | None = None,
    ) -> None:
        super().__init__(whole("n_samples", n_samples, 1, MAX_ROWS), list(COLUMNS), 2, seed)
        self.per_day = between("per_day", per_day, max(1, n_samples / MAX_DAYS), MAX_ROWS)
        self.n_customers = whole("n_customers", n_customers, 1, 1_000_000)
        self.n_terminals = whole("n_terminals", n_terminals, len(CATEGORIES), 1_000_000)
        self.terminal_fraud = between("terminal_fraud", terminal_fraud, 0, 0.5)
        self.customer_fraud = between("customer_fraud", customer_fraud, 0, 0.5)
        self.large_fraud = between("large_fraud", large_fraud, 0, 0.5)
        self.campaign_fraud = between("campaign_fraud", campaign_fraud, 0, 0.5)
        self.period = whole("period", period, 1, MAX_DAYS)
        self.season = whole("season", season, 0, self.period)
        self.fraud_wait = between("fraud_wait", fraud_wait, 0, 365)
        self.genuine_wait = between("genuine_wait", genuine_wait, 0, 365)

    @property
    def concepts(self) -> np.ndarray:
        """1 for the rows of the campaign's seasons, and 0 for the others."""
        return self._in_season(self._events().day).astype(np.int32)

    @property
    def stretches(self) -> Stretches:
        concepts = self.concepts
        first_rows = np.flatnonzero(np.diff(concepts, prepend=-1))
        return Stretches(first_rows, concepts[first_rows])

    @property
    def causes(self) -> np.ndarray:
        """Why each row is a fraud: "terminal", "customer", "large", "campaign", or "" if not."""
        return np.array(CAUSES)[self._events().cause]

    def frame(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The whole stream as a pandas frame, and its labels."""
        table, y = self.arrays()
        return table.to_pandas(), y

    def __iter__(self) -> Iterator[tuple[dict[str, Any], int]]:
        for table, y in self.batches(256):
            rows = table.drop_columns(self.label_time_column).to_pylist()
            yield from zip(rows, y.tolist(), strict=True)

    def _blocks(self) -> Iterator[Batch]:
        events = self._events()
        time = START + _duration(events.day)
        columns = [
            time,
            events.amount.round(2),
            _ids("c", events.customer),
            _ids("t", events.terminal),
            _ids("d", events.device),
            pa.array(CATEGORIES).take(events.terminal % len(CATEGORIES)),
            pa.array(COUNTRIES).take(events.country),
            time + _duration(events.wait),
        ]
        yield pa.table(columns, names=COLUMNS), (events.cause != GENUINE).astype(np.int64)

    def _in_season(self, day: np.ndarray) -> np.ndarray:
        return day % self.period >= self.period - self.season

    def _events(self) -> _Events:
        rng, n = self._rng(), self.n_samples
        day, in_campaign = self._arrivals(rng)

        activity = rng.gamma(3, size=self.n_customers)
        customer = rng.choice(self.n_customers, n, p=activity / activity.sum())
        amount = rng.lognormal(3.5, 0.5, self.n_customers)[customer] * rng.lognormal(0, 0.7, n)
        usual_terminals = rng.integers(self.n_terminals, size=(self.n_customers, N_USUAL_TERMINALS))
        terminal = usual_terminals[customer, rng.integers(N_USUAL_TERMINALS, size=n)]
        terminal = np.where(rng.random(n) < 0.3, rng.integers(self.n_terminals, size=n), terminal)
        # A customer has two devices, and now and then uses one that is never seen again.
        device = np.where(rng.random(n) < 0.02, -1 - np.arange(n), 2 * customer)
        device += (device >= 0) & (rng.random(n) < 0.25)
        homes = np.minimum(rng.geometric(0.4, self.n_customers), len(COUNTRIES)) - 1
        abroad = rng.random(n) < 0.04

        cause = np.where(in_campaign, CAMPAIGN, GENUINE)
        targets = np.flatnonzero(np.arange(self.n_terminals) % len(CATEGORIES) < N_TARGETED)
        terminal[in_campaign] = rng.choice(targets, in_campaign.sum())
        amount[in_campaign] = rng.triangular(2, 0.7 * SMALL, SMALL, in_campaign.sum())

        skimmed = _episodes(terminal, day, self.terminal_fraud, rng) >= 0
        cause[skimmed & (cause == GENUINE)] = TERMINAL

        theft = _episodes(customer, day, 2 * self.customer_fraud, rng)
        stolen = (theft >= 0) & (cause == GENUINE) & (rng.random(n) < 0.5)  # the owner pays on too
        cause[stolen] = CUSTOMER
        amount[stolen] *= 3
        device[stolen] = 2 * self.n_customers + theft[stolen]
        abroad |= stolen & (rng.random(n) < 0.5)

        large = (cause == GENUINE) & (rng.random(n) < self.large_fraud)
        cause[large] = LARGE
        amount[large] = rng.lognormal(6.7, 0.4, large.sum())

        # Devices get their numbers at random, so that an id's text tells nothing.
        known, device = np.unique(device, return_inverse=True)
        device = rng.permutation(len(known))[device]
        country = np.where(abroad, rng.integers(len(COUNTRIES), size=n), homes[customer])
        reported = self.fraud_wait * rng.lognormal(0, 0.87, n)
        wait = np.where(cause == GENUINE, self.genuine_wait, reported)
        return _Events(day, amount, customer, terminal, device, country, wait, cause)

    def _arrivals(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The day of each payment, in order, and whether it is the campaign's."""
        # Arrivals at a steady rate, on a clock that runs faster in the week's busy hours.
        steady = rng.exponential(1 / (7 * self.per_day), self.n_samples).cumsum()
        weeks, part = np.divmod(steady, 1)
        traffic = np.r_[0, np.outer(_BY_WEEKDAY, _BY_HOUR).cumsum()]
        usual = 7 * weeks + np.interp(part, traffic / traffic[-1], np.linspace(0, 7, len(traffic)))

        days = np.arange(int(usual[-1]) + 1)
        days = days[self._in_season(days)]
        days = days.repeat(rng.poisson(self.campaign_fraud * self.per_day, len(days)))
        day = np.r_[usual, days + rng.triangular(EVENING, EVENING, 1, len(days))]
        order = np.argsort(day, kind="stable")[: self.n_samples]
        return day[order], order >= self.n_samples


def _episodes(
    entity: np.ndarray, day: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Cut each entity's time into spells, and compromise `share` of them.

    Gives the number of each row's spell, or −1 where that isn't compromised.
    """
    length, phase = rng.uniform(4, 21, entity.max() + 1), rng.random(entity.max() + 1)
    turn = (day / length[entity] + phase[entity]).astype(np.int64)
    spells, spell = np.unique(entity * (turn.max() + 1) + turn, return_inverse=True)
    return np.where(rng.random(len(spells))[spell] < share, spell, -1)


def _duration(days: np.ndarray) -> np.ndarray:
    return (days * 86_400).astype("timedelta64[s]")


def _ids(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pa.array([f"{prefix}{number}" for number in range(numbers.max() + 1)]).take(numbers)
