"""The error that the library's refusals become."""

OP_FAILED, BAD_STATE, MISSED_DEADLINE_TRANSIENT = 5, 6, 10


class NnportError(Exception):
    """A call that the library refused. The message says why, and `code` is the ANEURALNETWORKS_ result code."""

    def __init__(self, reason: str, code: int = 0) -> None:
        super().__init__(reason)
        self.code = code
