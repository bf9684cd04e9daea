"""Entries that make cron, systemd or Kubernetes call `rerankner retrain`. A name or a path in one stays text."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import yaml

from rerankner._errors import InputError
from rerankner.config.schedule import Schedule

MOUNT = "/work"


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
