"""What a service answers to a label."""

from typing import Any

from rbsrisea._loop.queue import REPEATED, STATUSES


class Receipt(int):
    """True if the label has changed a row. It equals `True` or `False`.

    Attributes
    ----------
    status
        If true, `"taken"`, `"corrected"` or `"withdrawn"`. If false, `"repeated"` where the row
        had that label already, `"unknown"` where no stored row has the id, or `"too late"` where
        `memory=0` has wiped the row. A label for an unknown id waits, in case its row is to come.
    """

    status: str

    def __new__(cls, status: str) -> Receipt:
        receipt = super().__new__(cls, STATUSES.index(status) < REPEATED)
        receipt.status = status
        return receipt

    def __getnewargs__(self) -> tuple[Any]:
        return (self.status,)

    def __repr__(self) -> str:
        return f"Receipt({self.status!r})"


RECEIPTS = tuple(map(Receipt, STATUSES))
