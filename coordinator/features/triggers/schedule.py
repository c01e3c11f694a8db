"""When a cron expression next comes round, in its own time zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from wavelease.errors import invalid


def next_time(expression: str, zone: str, now: datetime, last: datetime | None = None) -> datetime:
    """Counted from a recent last time, as from `now` a repeated hour would fire again."""
    start = last if last and now - last < timedelta(days=1) else now
    try:
        if len(expression.split()) != 5:
            raise CronSimError("it needs five fields")
        for moment in CronSim(expression, start.astimezone(ZoneInfo(zone))):
            if moment.astimezone(UTC) > now:
                return moment.astimezone(UTC)
        raise CronSimError("that time never comes")
    except CronSimError as error:
        message = f'{expression!r} is no schedule like "0 2 * * *": {str(error).lower()}.'
    except (LookupError, ValueError, OSError):
        message = f"There is no time zone {zone!r}. Write it like Europe/Berlin."
    raise invalid(message)
