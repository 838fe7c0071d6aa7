"""The one error that users are meant to read."""

UNEXPECTED = "Something unexpected went wrong, and the log has the details. Your inputs are kept: undo, or try again."


class InputError(ValueError):
    """Input that cannot be used. The message is one line, with the cause and the remedy."""


class MissingPackagesError(InputError):
    def __init__(self) -> None:
        super().__init__("Strokes need the packages torch and scikit-learn. Install them, then try again.")
