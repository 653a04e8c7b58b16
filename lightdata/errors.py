class LumifarmError(ValueError):
    """An error that the user can fix. Its message is one line and names the cause."""


def format_error_line(error: object) -> str:
    return " ".join(str(error).split())
