"""The exception for errors that users can correct."""


class UserError(Exception):
    """Invalid input, settings or environment. The command prints the message without a traceback."""
