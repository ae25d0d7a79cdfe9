"""Keep a budget's spent alerts counted, even when another state of the model takes over."""

from typing import Any

from rbsrisea._loop.alerts import _is_ahead


def _alerts(service: Any) -> Any:
    """The controller of a service's budget, if it has one."""
    return service._model._ensemble.state.alerts if service._loop.learner.has_budget else None


def count(service: Any, answers: Any) -> int:
    """How much of the budget an answer, or a list of them, has taken."""
    if not (alerts := _alerts(service)):
        return 0
    codes, answers = service._loop.labels.codes, answers if type(answers) is list else [answers]
    return sum(codes.get(each.label) == alerts.positive for each in answers)


def spend(service: Any, n_alerts: int) -> None:
    """Count more alerts as spent, at the time of the latest row."""
    if alerts := _alerts(service):
        alerts.spent += n_alerts
        alerts.spent_ahead += n_alerts * bool(_is_ahead(alerts, service._loop.example.time))


def carry_over(service: Any, other: Any) -> None:
    if (alerts := _alerts(service)) and _alerts(other):
        _alerts(other).update(spent=alerts.spent, spent_ahead=alerts.spent_ahead)


def divide(service: Any, n_shares: int) -> None:
    """Limit this replica to its share of the alerts left, in this period and in later ones."""
    if alerts := _alerts(service):
        share = max(alerts.budget // n_shares, 1)
        for name in ("spent", "spent_ahead", "left_spent"):
            setattr(alerts, name, share - max(alerts.budget - getattr(alerts, name), 0) // n_shares)
        alerts.update(budget=share, until_refit=0)
