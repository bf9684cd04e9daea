"""A job's `schedule`: a cron expression, in the spellings that cron, systemd and Kubernetes all read alike."""

import zoneinfo
from collections.abc import Iterable, Set
from datetime import datetime
from itertools import islice
from typing import Any

from cronsim import CronSim, CronSimError
from pydantic import field_validator

from rerankner._settings import Strict, setting

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_RANGES = (range(60), range(24), range(1, 32), range(1, 13), range(7))
_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")

_Field = list[int] | None  # None for every value


class Schedule(Strict):
    cron: str = setting(..., "When to retrain: five cron fields, or `@hourly`, `@daily`, `@weekly` or `@monthly`")
    timezone: str = setting("UTC", "The time zone of `schedule.cron`, such as `Europe/Paris`")

    @field_validator("cron")
    @classmethod
    def _is_portable(cls, cron: str) -> str:
        _fields(cron)
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, timezone: str) -> str:
        if timezone not in zoneinfo.available_timezones() - {"localtime"}:
            raise ValueError("it should be a name from the time zone database, such as Europe/Paris")
        return timezone

    @property
    def plain_cron(self) -> str:
        """Numbers alone. The schedulers disagree about steps, names and day 7."""
        return " ".join(map(_listed, _fields(self.cron)))

    @property
    def on_calendar(self) -> list[str]:
        """systemd wants both the day and the weekday to match, where cron wants either."""
        minutes, hours, days, months, weekdays = _fields(self.cron)
        time = f"{_listed(hours, '02')}:{_listed(minutes, '02')}:00 {self.timezone}"
        by_day = [f"*-{_listed(months, '02')}-{_listed(days, '02')} {time}"]
        if weekdays is None:
            return by_day
        by_weekday = f"{','.join(_WEEKDAYS[day] for day in weekdays)} *-{_listed(months, '02')}-* {time}"
        return [*(by_day if days else []), by_weekday]

    def next_times(self, after: datetime, count: int) -> list[datetime]:
        return list(islice(CronSim(self.plain_cron, after.astimezone(zoneinfo.ZoneInfo(self.timezone))), count))


def _fields(cron: str) -> list[_Field]:
    expression = _NICKNAMES.get(cron.strip(), cron)
    if len(expression.split()) != 5:
        raise ValueError("it should be five fields (minute, hour, day, month, weekday), as in '0 3 * * MON'")
    try:
        parsed = CronSim(expression, datetime.now())
    except CronSimError as error:
        raise ValueError(f"it is not a cron expression: {str(error).lower()}") from None
    if not all(isinstance(day, int) and day >= 0 for day in (*parsed.days, *parsed.weekdays)):
        raise ValueError("it should do without L and #, which most schedulers lack")
    sets: Iterable[Set[Any]] = (parsed.minutes, parsed.hours, parsed.days, parsed.months, parsed.weekdays)
    minutes, hours, days, months, weekdays = (
        None if values >= set(every) else sorted(values)
        for given, every in zip(sets, _RANGES, strict=True)
        for values in [{day % 7 for day in given} if every is _RANGES[-1] else set(given)]
    )
    if parsed.day_and and days and weekdays:
        raise ValueError("it should not limit both day and weekday with a * step, which schedulers read differently")
    if not parsed.day_and and not (days and weekdays):  # either may match, and one always does
        days = weekdays = None
    return [minutes, hours, days, months, weekdays]


def _listed(values: _Field, style: str = "") -> str:
    return "*" if values is None else ",".join(format(value, style) for value in values)
