"""Keeps credentials out of all that is stored, shown or raised.

A credential is known by its place in a URL, or by the name that it is given under. Each one that
`note_credentials` has found is also known by its value, in any text, for the life of the process,
unless it is a plain word that is an ordinary parameter's value too.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from numbers import Number
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

# A password may hold any character, so it ends at the last @ before a query or another URL.
_PASSWORD = r"[^\s/:]*:[^\s@]*@(?:(?:(?!://|\?[\w-]+=)\S)*@)?"
_WEB_PORT = r"(?:(?<=http://)|(?<=https://))[^\s/:]+:\d+/"
_USER = rf"(?<=://)(?:(?!{_WEB_PORT}){_PASSWORD}|[^\s/?]*@)"
_QUERY = r"(://[^\s?]*)(\?[^\s'\"<>]*)?"
_PLAIN_QUERY = r"(?:[?&](?:(?:rev|revision|ref|v|version|branch|tag)=[\w.-]+|\w+=\d{1,3}))+,?"
_BEARER = r"(?<=\bBearer )[\w.~+/=-]{12,}"

_PIN = "password|passwd|passphrase|pwd"
_SECRET = f"{_PIN}|secret|credential|authorization|cookie"
_KEY = "api|access|secret|private|account|licen[cs]e|subscription|auth|signing|encryption|master"
_PASS = r"(?:^|(?:db|pg|user|proxy|smtp)_?)pass"
_SECRET_NAME = rf"(?:{_SECRET}|(?:{_KEY})_?key|(?:^|_)(?:auth|sas)|{_PASS})s?(?:_?\d+)?$"
_TOKEN_OF_TEXT = r"(?:^|_)(?:pad|unk|oov|mask|cls|sep|[bes]os|start|end|stop|unknown|split)_token$"
_MARKER_OF_TEXT = r"<[^<>]{1,16}>|\[[^\[\]]{1,16}\]"
_SWITCH = r"(?:.*__)?(?:use|has|is|with)_"
_WORD = re.compile("[a-z]{1,10}")
_RANDOM_TEXT = r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z\d]{12})\S{16,}"
_ENTRY = (
    rf"(?i)(?<![\w-])(?P<name>[\w-]*(?:{_SECRET}|key|token|auth|pass|sas|sig|signature)s?)"
    r"""(?: *= *|['"]: ?)(?P<value>b?'(?:\\.|[^'\n])*'?|"(?:\\.|[^"\n])*"?"""
    r"""|\{(?:\}\}|[^}\n])*\}|[^\s,;&'"()\[\]{}]+)"""
)
_SHORTEST_VALUE = 4
"""A shorter one is hidden only under its name, as it may be part of any message."""

_known: set[str] = set()
_ordinary_words: set[str] = set()


def is_credential(name: object, value: object) -> bool:
    """Whether a parameter, an option or a header of this name and value is one."""
    if not isinstance(name, str) or not (kind := _kind_of_name(name)) or value is None:
        return False
    if isinstance(value, Number):  # A small one is a count, or the weight of a class so named.
        least = 1000 if re.search(_PIN, name.lower()) else 100_000
        return kind == "secret" and isinstance(value, int) and value >= least
    if isinstance(value, str) and (
        (re.match(_SWITCH, name) and _WORD.fullmatch(value))
        or (kind == "token" and re.fullmatch(_MARKER_OF_TEXT, value))
    ):
        return False
    if kind == "key":  # Also names a column, or what to sort by.
        return isinstance(value, str) and bool(re.fullmatch(_RANDOM_TEXT, value))
    return kind == "secret" or (kind == "token" and isinstance(value, str | bytes))


def is_pairs(value: object) -> bool:
    """Whether it is a list of names with their texts, as headers and options may be given."""
    return isinstance(value, list | tuple) and all(
        isinstance(pair, list | tuple) and [*map(type, pair)] in ([str, str], [str, bytes])
        for pair in value
    )


def bare_urls(text: str) -> str:
    """Removes `user:password@` and the query string from every URL in `text`."""
    return re.sub(_QUERY, r"\1", re.sub(_USER, "", text)) if "://" in text else text


def redact(text: str) -> str:
    """`text` without its credentials."""
    if "://" in text:
        text = re.sub(_QUERY, _with_plain_query, re.sub(_USER, "", text))
    for value in sorted(filter(text.__contains__, _known - _ordinary_words), key=len, reverse=True):
        # A short one may be an ordinary word's part by chance.
        pattern = re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"
        text = re.sub(pattern, HIDDEN, text)
    parts, done = [], 0
    for start, value in _named_credentials(text):
        parts += [text[done:start], HIDDEN]
        done = start + len(value)
    return re.sub(_BEARER, HIDDEN, "".join(parts) + text[done:])


def note_credentials(*values: Any) -> None:
    """Remembers the credentials in these parameters, estimators or specs, however deep."""
    seen: dict[tuple[int, bool], Any] = {}  # It holds the objects, so that no id is used again.
    left: list[tuple[Any, Any, bool]] = [(None, value, False) for value in values]
    while left:
        name, value, is_secret = left.pop()
        is_secret = is_secret or is_credential(name, value)
        if isinstance(value, bytes):
            value = value.decode(errors="replace") if is_secret else None
        if isinstance(value, str):
            _remember(*_credentials_in(value), *[value] * is_secret)
            if not is_secret and _WORD.fullmatch(value):
                _ordinary_words.add(value)
        elif type(value) is int and is_secret and value >= 100_000:
            _remember(str(value))
        elif not isinstance(value, int | float | None) and (id(value), is_secret) not in seen:
            seen[id(value), is_secret] = value
            left += [(inner, part, is_secret) for inner, part in _parts(name, value)]


@contextmanager
def hiding_credentials() -> Iterator[None]:
    """Redacts the warnings that are printed inside, and the exception that comes out."""
    original = warnings.formatwarning
    warnings.formatwarning = lambda *given, **named: redact(original(*given, **named))
    try:
        yield
    except BaseException as error:
        _redact_exception(error, set())
        raise
    finally:
        warnings.formatwarning = original


@lru_cache(4096)
def _kind_of_name(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    if re.search(_SECRET_NAME, words):
        return "secret"
    if words.endswith("token"):
        return None if re.search(_TOKEN_OF_TEXT, words) else "token"
    return "key" if words.endswith(("key", "sig", "signature", "_pass")) else None


def _with_plain_query(url: re.Match[str]) -> str:
    """Any other query may be what grants access, under whatever names."""
    return url[0] if re.fullmatch(_PLAIN_QUERY, url[2] or "") else url[1]


def _entry_value(entry: re.Match[str]) -> str | None:
    """The credential in a match of `_ENTRY`, if it is one."""
    text = entry["value"]
    if re.fullmatch(r"None|True|False|\d+\.\d+|np\.\w+", text):
        return None
    if text.isdecimal() and len(text) < 10:
        return text if is_credential(entry["name"], int(text)) else None
    value = re.sub(r"""^(?:b?['"]|{)|['"}]$""", "", text)
    return value if value and is_credential(entry["name"], value) else None


def _named_credentials(text: str) -> Iterator[tuple[int, str]]:
    """Each credential written as `name=value` or as a dict's entry, with where it starts."""
    position, pattern = 0, re.compile(_ENTRY)
    while entry := pattern.search(text, position):
        position = entry.start("value")  # An ordinary value may hold further entries.
        if value := _entry_value(entry):
            yield text.index(value, position), value
            position = entry.end()


def _credentials_in(text: str) -> Iterator[str]:
    """The credentials in a URL or a connection string, which a library may quote alone."""
    if "@" in text:
        for user in re.findall(_USER, text):
            password = user[:-1].partition(":")[2]
            yield password or user[:-1] * bool(re.match(_RANDOM_TEXT, user))
            if "/" in password:  # The last @ may be the path's.
                yield password.partition("@")[0]
    if "=" in text:
        yield from (value for _, value in _named_credentials(text))


def _remember(*values: str) -> None:
    for value in values:
        forms = {value, unquote(value), repr(value)[1:-1], quote(value, "", errors="replace")}
        forms.add(re.sub(r"^(?:Bearer|Basic|Token) ", "", value))
        _known.update(form for form in forms if len(form.strip()) >= _SHORTEST_VALUE)


def _parts(name: Any, value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if is_pairs(value):
        return [part for key, text in value for part in ((name, key), (key, text))]
    if isinstance(value, list | tuple | set | frozenset):
        return [(name, item) for item in value]
    if isinstance(value, type | ModuleType):
        return []
    with suppress(Exception):  # Attributes are the user's code.
        # `functools.partial` has its arguments outside its attributes.
        return [*vars(value).items(), *getattr(value, "keywords", {}).items()]
    return []


def _redact_exception(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    with suppress(Exception):  # An exception's class may forbid it.
        error.args = tuple(map(_redact_argument, error.args))
        for name in ("filename", "strerror", "message", "msg", "problem", "fix", "place", "source"):
            if isinstance(text := getattr(error, name, None), str):
                setattr(error, name, redact(text))
        if notes := getattr(error, "__notes__", None):
            error.__notes__ = [*map(redact, notes)]
    for linked in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
        _redact_exception(linked, seen)


def _redact_argument(argument: Any) -> Any:
    text = argument if isinstance(argument, str) else repr(argument)
    return argument if (redacted := redact(text)) == text else redacted
