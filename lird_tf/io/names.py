"""The column names that need no flag, in order of preference."""

import re


def _ids(words: str) -> tuple[str, ...]:
    return tuple(word + ending for word in words.split() for ending in ("", "id"))


RATING_NAMES = ("rating", "ratings", "stars", "overall", "starrating")
_USUAL = {
    "user": (*_ids("user customer visitor client member household shopper reviewer"), "uid", "userpseudoid"),
    "item": (
        *("item", "itemid", "productid", "sku", "skuid", "stockcode", "productcode", "movieid", "articleid", "bookid"),
        *("trackid", "videoid", "asin", "isbn", "iid", "product", "movie", "article", "itemname", "productname"),
    ),
    "time": (
        *("time", "timestamp", "datetime", "ts", "eventtime", "eventtimestamp", "visitdatetime", "createdat"),
        *("unixtime", "transactiontimestamp", "ordertime", "date", "eventdate", "invoicedate", "orderdate"),
    ),
    "feedback": (
        *("feedback", "event", "eventtype", "eventname", *RATING_NAMES, "action", "actiontype"),
        *("behavior", "behaviortype", "behaviour", "behaviourtype", "interaction", "interactiontype", "type"),
        *("clicked", "isclick", "click", "label"),
    ),
    "session": (
        *("session", "sessionid", "usersession", "visitid", "basket", "basketid", "orderid", "invoiceno"),
        *("invoice", "invoiceid", "transaction"),
    ),
    "list": _ids("list slate"),
    "position": ("position", "listposition", "itemposition"),
    "quantity": ("quantity", "qty"),
    "shown": ("shown", "impressions"),
    "name": ("itemname", "productname", "title", "producttitle", "movietitle", "name", "description"),
}
ROLES = tuple(_USUAL)
DATE_AND_TIME = (("date", "time"), ("eventdate", "eventtime"), ("orderdate", "ordertime"), ("eventdate", "timeframe"))


def usual(role: str) -> tuple[str, ...]:
    return _USUAL[role]


def plain(name: str) -> str:
    """Makes `User ID`, `userId` and RecBole's `user_id:token` one name."""
    return re.sub(r"[\s_.-]|:(token|float)(_seq)?$", "", name).casefold()
