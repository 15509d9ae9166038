"""URIs of sources and outputs. A URI's user, password and query may be secret, and never show."""

import os
import re
from copy import copy
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from scoresweep.core.errors import Error, InputError, ResourceError

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)
# "key:secret@", even where the secret holds a "/" that should have been escaped; not "host:port/".
_CREDENTIALS = re.compile(r"[^/?]*:[^/?]*@|[^/?:]*:(?!\d+/)[^@]*@")
_QUERY = re.compile(r"\?(?=[\w&-]+=|$)")  # any other "?" is a glob's
_HADOOP_SCHEMES = {"s3a": "s3", "s3n": "s3"}
_STORE_ERROR = re.compile(r"AWS Error|Azure Error|google::cloud::Status")
_TRANSIENT_ERROR = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|SERVICE_UNAVAILABLE)|Status\((UNAVAILABLE|RESOURCE_EXHAUSTED|INTERNAL|DEADLINE_EXCEEDED)"
    r"|(HTTP status|status code:|Azure Error: \[\w*\]) (5\d\d|429|408)\b"
    r"|Fail to get a new connection|[Ee]rror (while )?sending request"
)
"""How the clients word throttling, a server's own error and a lost connection."""


def is_remote(typed: str) -> bool:
    """Whether a path is a URI of anything but a local file."""
    match = _URI.fullmatch(typed)
    return match is not None and match[1].lower() != "file"


def local_path(typed: str) -> str:
    """Return the path that a file:// URI or a leading ~ stands for, and other text as it is."""
    match = _URI.fullmatch(typed)
    if match is None or is_remote(typed):
        return os.path.expanduser(typed)
    return unquote(match[2].removeprefix("localhost"))


def without_secrets(typed: str) -> str:
    """Return a path or a URI in a form that may be shown and recorded."""
    return Uri(typed).shown if is_remote(typed) else typed


def is_store_failure(error: Exception) -> bool:
    """Tell whether a read failed in the store or on the way, and not in a file's contents."""
    return bool(_STORE_ERROR.search(str(error)) or _TRANSIENT_ERROR.search(str(error)))


class Uri:
    """A place in an object store. Its key is taken as it is typed, as the stores' own tools do."""

    def __init__(self, typed: str) -> None:
        scheme, _, rest = typed.partition("://")
        self.user = ""
        """The credentials before the host, as "key:secret"."""
        if credentials := _CREDENTIALS.match(rest):
            self.user = credentials[0].removesuffix("@")
            rest = rest[credentials.end() :]
        address, *query = _QUERY.split(rest, maxsplit=1)
        self._query = query[0] if query else ""
        host, _, key = address.partition("/")
        self.host: str = host
        self.key = key.rstrip("/")
        self.settings = dict(parse_qsl(self._query))
        self.scheme = _HADOOP_SCHEMES.get(scheme.lower(), scheme)
        self.origin = f"{scheme}://{host}"
        self.shown = f"{scheme}://{address}"
        self._secrets = _secrets_in(self.user, self._query)
        if re.search("[/?#@]", self.user):
            raise InputError(
                f"The credentials in the URI of {self.shown} hold one of / ? # @. "
                "Percent-encode it (/ is %2F), or set the credentials in the environment."
            )

    @property
    def place(self) -> str:
        """Spell it as an absolute path, which is the same for two spellings of one object."""
        return f"/{self.scheme}:/{self.host}/{self.key}"

    @property
    def _for_arrow(self) -> str:
        key = self.key if self.scheme.startswith(("fsspec+", "hf")) else quote(self.key, "/=")
        user = f"{self.user}@" if self.user else ""
        query = f"?{self._query}" if self._query else ""
        return f"{self.scheme}://{user}{self.host}/{key}{query}"

    @property
    def has_secrets(self) -> bool:
        """Whether it holds a user, or a setting that is not known to be public."""
        return bool(self.user or self._secrets)

    def below(self, name: str) -> str:
        """Return the URI of a path within this folder, with the same credentials and settings."""
        user = f"{self.user}@" if self.user else ""
        query = f"?{self._query}" if self._query else ""
        key = f"{self.key}/{name}" if self.key else name
        return f"{self.scheme}://{user}{self.host}/{key}{query}"

    def lent_to(self, other: "Uri") -> "Uri":
        """Return another place with our credentials and settings, if it is in our kind of store."""
        if other.scheme != self.scheme:
            return other
        lent = copy(self)
        lent.host = other.host
        lent.key = other.key
        lent.origin = other.origin
        lent.shown = other.shown
        return lent

    def connect(self, verb: str = "read") -> tuple[Any, str]:
        """Return Arrow's filesystem, and this place's path in it."""
        import pyarrow as pa
        from pyarrow import fs

        try:
            filesystem, path = fs.FileSystem.from_uri(self._for_arrow)
        except (pa.ArrowException, OSError, ValueError, ImportError) as error:
            raise self.failure(f"{verb} {self.shown}", error) from None
        return filesystem, path.rstrip("/")

    def failure(self, action: str, error: Exception) -> Error:
        """Return our error for a library's: a `ResourceError` if trying again may help."""
        message = f"Cannot {action}: {self.scrub(str(error))}."
        if _TRANSIENT_ERROR.search(str(error)):
            return ResourceError(f"{message} The store is busy or out of reach. Try again later.")
        return InputError(message)

    def scrub(self, message: str) -> str:
        """Make a library's message fit to show."""
        message = message.replace(self._for_arrow, self.shown)
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return " ".join(message.split()).rstrip(".")


def _secrets_in(user: str, query: str) -> list[str]:
    """Return the texts to hide, as typed and as decoded. A long one may contain a shorter one."""
    public_settings = "scheme=|region=|endpoint_override="
    private_values = re.findall(rf"(?:^|&)(?!{public_settings})[^=&]*=([^&]+)", query)
    typed = [*user.split(":", 1), *private_values]
    secrets = {*typed, *map(unquote, typed)}
    return sorted((secret for secret in secrets if len(secret) > 3), key=len, reverse=True)
