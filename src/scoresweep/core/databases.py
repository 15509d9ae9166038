"""The database that runs a query: its URI, and the secrets in the URI or the query.

Neither the URI as it was typed nor the query's text is ever shown or recorded.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from scoresweep.core.errors import InputError

FILE_SCHEMES = ("sqlite", "duckdb")
"""Those whose URI is the path of a file."""
_SERVER_SCHEMES = ("postgresql", "postgres", "mysql", "mssql", "redshift", "snowflake", "bigquery")

_URI = re.compile(r"([A-Za-z][A-Za-z0-9_+]*)://(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD_VARIABLE = re.compile(r"(?<=:)\$\{(\w+)\}(?=@)|(?<=password=)\$\{(\w+)\}(?=&|$)")
_START_OF_SETTINGS = re.compile(r"[?;\s]")
_PUBLIC_SETTING = re.compile(r"(host|port|user|dbname|sslmode|connect_timeout)=")
_SECRETS_IN_QUERY = re.compile(
    r"""://[^\s/:']*:([^\s']+)@
    | (?:password|passwd|pwd|secret|token|key) \s* = \s* (?:'+([^']+)|([^\s'&;]+))
    | (?:password|secret|token|connection_string) \s+ '([^']+)'""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLES = "postgresql://user:${PASSWORD}@host/name or sqlite://logs.db"


class Address(NamedTuple):
    """A database's URI, with its variables read."""

    scheme: str
    target: str
    """What the driver connects to: a URI, the path of a file, or nothing for DuckDB's memory."""
    place: str
    """The target without its credentials and settings, which tells one database from another."""
    shown: str
    """The place as it may be recorded. It has the names of variables, and not their values."""
    secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Address({self.shown!r})"


@dataclass(frozen=True)
class Database:
    """The source of a query. With no URI, it is DuckDB in this process."""

    uri: str | None = field(repr=False)
    folder: str
    """The absolute path of the folder that relative paths start from."""

    @classmethod
    def of(cls, source: Any, folder: str = "") -> "Database":
        """Return the database that the source of a query names."""
        if isinstance(source, list | tuple) and len(source) <= 1:
            source = source[0] if source else None
        if isinstance(source, cls):
            return source
        if source is not None and not isinstance(source, str):
            raise _not_a_uri()
        return cls(source, os.path.abspath(folder))

    def address(self) -> Address:
        """Read the URI's variables from the environment, and take it apart."""
        if self.uri is None:
            return Address("duckdb", "", self.folder, "DuckDB")
        uri = _with_variables_read(self.uri)
        match = _URI.fullmatch(uri)
        if match is None:
            raise _not_a_uri()
        scheme = match[1].lower()
        if scheme in FILE_SCHEMES:
            typed_path, *_ = match[2].split("?")
            path = os.path.join(self.folder, os.path.expanduser(typed_path))
            path = os.path.normpath(re.sub("^/+", "/", path))
            return Address(scheme, path, path, path)
        return Address(
            scheme="postgresql" if scheme == "postgres" else scheme,
            target=uri,
            place=_without_secrets(uri),
            shown=_without_secrets(self.uri),
            secrets=_secrets_in_uri(match[2]),
        )


def refuse_database_uri(path: str) -> None:
    """Refuse the URI of a database where files are expected."""
    match = _URI.fullmatch(path)
    if match and match[1].lower() in (*FILE_SCHEMES, *_SERVER_SCHEMES):
        raise InputError(
            f"A {match[1]}:// source is a database, and needs a query. Give one as sql (--sql, "
            "--event-sql or --label-sql)."
        )


def secrets_in_query(sql: str) -> list[str]:
    """Return the credentials that a query holds, as one does that attaches another database."""
    return [secret for groups in _SECRETS_IN_QUERY.findall(sql) for secret in groups if secret]


def scrubbed(message: str, secrets: Iterable[str]) -> str:
    """Hide the secrets in a driver's message, as they were typed and as they are decoded."""
    spellings = {spelling for secret in secrets for spelling in (secret, unquote(secret))}
    for secret in sorted(spellings, key=len, reverse=True):
        # A very short one is hidden only as a whole word, or it would garble the message.
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        message = re.sub(pattern, "***", message)
    return message


def _not_a_uri() -> InputError:
    return InputError(
        f"The source of a query must be one database's URI, such as {_EXAMPLES}. To query files "
        "with DuckDB, leave the source out, and name the files in the query."
    )


def _with_variables_read(typed: str) -> str:
    """Replace each `${NAME}`. One that is the whole password is percent-encoded, as a URI needs."""
    uri = _PASSWORD_VARIABLE.sub(lambda match: quote(_variable(match[1] or match[2]), ""), typed)
    return _VARIABLE.sub(lambda match: _variable(match[1]), uri)


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(
            f"The database's URI has ${{{name}}}, but that environment variable is not set, or is "
            "empty. Set it."
        )
    return os.environ[name]


def _without_secrets(uri: str) -> str:
    scheme, separator, rest = uri.partition("://")
    if not separator:
        scheme, rest = "", uri
    host_and_name, *_ = _START_OF_SETTINGS.split(rest.rpartition("@")[2])
    return f"{scheme}{separator}{host_and_name}"


def _secrets_in_uri(after_scheme: str) -> tuple[str, ...]:
    """Return the password and the private settings, or refuse a URI in which they are unclear."""
    credentials, _, address = after_scheme.rpartition("@")
    if re.search("[/?@]", credentials):
        # A driver would take a part of the password for the host, and show it in its error.
        raise InputError(
            "The database's URI has one of / ? @ in its user or password, or @ in a setting. "
            "Percent-encode it (@ is %40), or keep the password in the environment, as in "
            "user:${PASSWORD}@host."
        )
    secrets = [credentials.partition(":")[2]]
    _, *settings = re.split(r"[?;&\s]", address)
    for setting in settings:
        if not _PUBLIC_SETTING.match(setting):
            secrets.append(setting.split("=", 1)[-1])
    # What follows a password may be a part of it, where a "&" was not encoded.
    secrets += re.split("[&=]", address.partition("password=")[2])
    return tuple(filter(None, secrets))
