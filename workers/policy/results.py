"""How a job can end, other than by returning the words that Flower shows."""


class Later(Exception):
    """It cannot be done yet. It is tried again, after a backoff."""


class JobFailed(Exception):
    """It is done and recorded. This is raised only so that Flower shows it as failed."""


Result = str | Exception
