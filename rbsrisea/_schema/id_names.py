"""Tell from a feature's name that it holds ids or codes, even where those are numbers."""

import functools
import re

_IDS = {"id", "uid", "uuid", "guid"}
# Many words end in "id", as "paid" and "valid" do, and a "number" may be a count. So these endings
# make an id only after a thing that has one.
_ENDINGS = "id|no|nr|num|number|key|code"
_THINGS = """
account acct ad address advertiser agent app article asset author bank booking branch brand business
buyer campaign card cardholder carrier case category city claim client company contract country cust
customer dealer device driver email emp employee event host hotel invoice item job listing loan
location machine member merchant movie node order org owner partner passenger patient payee payer
payment person phone player policy post prod product profile provider publisher receiver recipient
region seller sender sensor session shop site sku station store student subscriber supplier tenant
terminal ticket transaction trip txn user vehicle vendor video visitor wallet
"""
_NAMED = re.compile(rf"({'|'.join(_THINGS.split())})({_ENDINGS})|(zip|post|postal|mcc)code")
_CODES = {"zip", "mcc", "sku", "iban", "imei", "msisdn"}
# After "id", these tell of an id and aren't one.
_MEASURES = """
age cnt count counts days diff freq frequency hours len length max mean min n num rate ratio risk
score seconds share size std sum total
"""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


@functools.lru_cache(maxsize=4096)
def names_an_id(name: str) -> bool:
    """Whether a name is like `user_id`, `userId`, `USERID`, `id_user`, `card_no` or `zip`."""
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return False
    if words[0] == "id" and len(words) == 2:
        return words[1].isalpha() and words[1] not in _MEASURES.split()
    ends = words[-1], "".join(words[-2:])
    return words[-1] in _IDS or any(map(_NAMED.fullmatch, ends)) or "".join(words) in _CODES
