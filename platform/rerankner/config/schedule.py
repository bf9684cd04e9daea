"""A job's `schedule`, and the entries that make cron, systemd or Kubernetes call `rerankner retrain` on it.

The cron expression is held to what all three read alike. A name or a path in an entry stays text.
"""

import hashlib
import re
import shlex
import zoneinfo
from collections.abc import Iterable, Sequence, Set
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from cronsim import CronSim, CronSimError
from pydantic import field_validator

from rerankner._errors import InputError
from rerankner._settings import Strict, setting

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_RANGES = (range(60), range(24), range(1, 32), range(1, 13), range(7))
_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")

_Field = list[int] | None  # None for every value

MOUNT = "/work"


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


def crontab(name: str, schedule: Schedule, command: Sequence[str], folder: Path) -> str:
    line = f"cd {_one_line(shlex.quote(str(folder)))} && {_one_line(shlex.join(command))}"
    if "\\%" in line:
        raise InputError(f"cron cannot be given a backslash before a %, as in {line}. Rename it, or use systemd.")
    escaped = line.replace("%", "\\%")
    return (
        f"# Retrains {name}. Add it at the end of `crontab -e`.\n"
        "# Debian's and Ubuntu's cron ignore CRON_TZ, and go by the machine's own time zone.\n"
        f"CRON_TZ={schedule.timezone}\n{schedule.plain_cron} {escaped}\n"
    )


def systemd_units(name: str, schedule: Schedule, command: Sequence[str], folder: Path) -> str:
    def quoted(word: str) -> str:
        return '"' + re.sub(r'[\\"]', r"\\\g<0>", _one_line(word)).replace("%", "%%") + '"'

    unit = _slug(name)
    words = [quoted(command[0]), *(quoted(word).replace("$", "$$") for word in command[1:])]
    times = "".join(f"OnCalendar={time}\n" for time in schedule.on_calendar)
    return f"""\
# ~/.config/systemd/user/{unit}.service
[Unit]
Description=Retrain {name}

[Service]
Type=oneshot
WorkingDirectory={_one_line(str(folder)).replace("%", "%%")}/
EnvironmentFile=-%h/.config/rerankner/env
ExecStart={" ".join(words)}

# ~/.config/systemd/user/{unit}.timer
# Then: systemctl --user enable --now {unit}.timer && loginctl enable-linger
[Unit]
Description=Retrain {name} on its schedule

[Timer]
{times}Persistent=true

[Install]
WantedBy=timers.target
"""


def cron_job(name: str, schedule: Schedule, job: str, image: str, claim: str, workspace: str | None) -> str:
    arguments = [job, "--json", *(["--workspace", workspace] if workspace else [])]
    container = {
        "name": "retrain",
        "image": image,
        "command": ["rerankner", "retrain", *(argument.replace("$", "$$") for argument in arguments)],
        "workingDir": MOUNT,
        "envFrom": [{"secretRef": {"name": "rerankner", "optional": True}}],
        "volumeMounts": [{"name": "work", "mountPath": MOUNT}],
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": claim}}],
    }
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": _slug(name)},
        "spec": {
            "schedule": schedule.plain_cron,
            "timeZone": schedule.timezone,
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": {"backoffLimit": 2, "template": {"spec": pod}}},
        },
    }
    heading = f"# Retrains {name}. The claim holds the job file and its data, and gets the workspace.\n"
    return heading + yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True, width=1000)


def _slug(name: str) -> str:
    """Fit for a unit and for a CronJob, whose name holds 52 characters; and different for different names."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:32].strip("-")
    digest = "" if plain == name else hashlib.sha256(name.encode()).hexdigest()[:8]
    return "-".join(filter(None, ["rerankner", plain, digest]))


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"A scheduler's entry cannot hold the control character in {text!r}. Rename it.")
    return text
