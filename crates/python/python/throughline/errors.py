"""The package's exceptions. After any of them the conversation is whole, and can go on."""

from typing import Literal

RefusalKind = Literal["transient", "unreachable", "overflow", "invalid", "fatal", "unusable"]


class ThroughlineError(Exception):
    """The base of the others."""


class UsageError(ThroughlineError, ValueError):
    """An argument is not valid, or a method was called out of turn."""


class StorageError(ThroughlineError, OSError):
    """The transcript cannot be opened or written."""


class CannotFitError(ThroughlineError):
    """No cut brings the prompt within the window."""


class ProviderError(ThroughlineError):
    """The provider gave no usable reply. The SDK's exception, if there was one, is the cause."""

    def __init__(self, message: str, kind: RefusalKind) -> None:
        super().__init__(message, kind)
        self.kind = kind
        """Asking again later may help if this is `transient` or `unreachable`."""

    def __str__(self) -> str:
        return str(self.args[0])
