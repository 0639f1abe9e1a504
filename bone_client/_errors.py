"""What the client raises."""

from bone_client._types import Receipt


class ClientError(Exception):
    """The service refused a request, or never answered, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RowsRejected(ClientError):
    """Some readings were refused. The others are stored, and `receipt` tells which is which."""

    def __init__(self, receipt: Receipt) -> None:
        first = receipt.rejected[0]
        count = len(receipt.rejected)
        super().__init__(f"Readings refused: {count}. At index {first.index}: {first.reason}", 422)
        self.receipt = receipt
