"""What can go wrong, in the service's own terms. Each message names a cause and a remedy."""


class BoneError(Exception):
    """An error whose message is written for the user."""


class Invalid(BoneError):
    """The input is wrong, and nothing was changed."""


class TooLarge(BoneError):
    """The input is past a stated limit."""


class TooSlow(BoneError):
    """The input did not come in time."""


class Unsupported(BoneError):
    """The input is in a format that is not read."""


class Unauthenticated(BoneError):
    """The key is missing or wrong."""


class Forbidden(BoneError):
    """The key does not allow it, or the request names a host or comes from a site not our own."""


class Incompatible(BoneError):
    """The request is well formed, but what is stored rules it out."""


class NotFound(BoneError):
    """There is no such series, or it has no reading to forecast from."""


class Unavailable(BoneError):
    """The store did not confirm, or the service is full. The request is safe to repeat."""


class Corrupt(BoneError):
    """The stored data of one series or station cannot be read."""

    def __init__(self, series: str, cause: str, kind: str = "series") -> None:
        remedy = "Use `bone restore`, or delete the station and send its weather again."
        if kind == "series":
            remedy = (
                f"Rebuild its model with PUT /series/{series}?relearn=true; if that fails too, use "
                "`bone restore` or delete the series."
            )
        super().__init__(f"The stored data of {kind} {series!r} cannot be read: {cause}. {remedy}")
        self.series = series
        self.cause = cause
