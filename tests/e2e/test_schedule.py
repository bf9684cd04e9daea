import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
import yaml
from cronsim import CronSim

from rerankner import InputError
from rerankner.config.schedule import Schedule

START = datetime(2026, 1, 1, tzinfo=UTC)
EXPRESSIONS = [
    "30 4 * * MON-fri",
    "*/20 9-17/4 * * 7",
    "0 0 1,15 * SAT",
    "5 23 31 1-6 *",
    "0 6 1-31 * 2",
    "0 6 */10 * *",
]
AWKWARD = '100% "my" $HOME\'s; ward'

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def times(expression):
    return list(islice(CronSim(expression, START.astimezone(ZoneInfo("Asia/Tokyo"))), 20))


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_the_plain_spelling_means_the_same(expression):
    schedule = Schedule(cron=expression, timezone="Asia/Tokyo")
    assert re.fullmatch(r"[0-9,* ]+", schedule.plain_cron)
    assert schedule.next_times(START, 20) == times(expression)


@needs_systemd
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_systemd_fires_when_cron_would(expression):
    lines = Schedule(cron=expression, timezone="Asia/Tokyo").on_calendar
    command = ["systemd-analyze", "calendar", "--iterations=20", f"--base-time=@{START.timestamp():.0f}", *lines]
    printed = subprocess.run(
        command, env={**os.environ, "TZ": "UTC"}, capture_output=True, text=True, check=True
    ).stdout
    found = {datetime.fromisoformat(f"{time}Z") for time in re.findall(r"(\S+ \d\d:\d\d:\d\d) UTC", printed)}
    assert sorted(found)[:20] == times(expression)


@pytest.fixture
def entry(cli, write, monkeypatch):
    def entry(scheduler, schedule="{cron: '@weekly', timezone: Europe/Paris}"):
        folder = write({f"{AWKWARD}/job.yaml": f"name: My notes\ndata: {{train: absent.jsonl}}\nschedule: {schedule}"})
        monkeypatch.chdir(folder / AWKWARD)
        done = cli("schedule", "job.yaml", "--for", scheduler)
        if done.exception:
            raise done.exception
        return done.stdout

    return entry


def test_the_crontab_line_reaches_the_job_from_a_bare_shell_whatever_its_path_holds(entry, tmp_path):
    *_, zone, line = entry("cron").splitlines()
    assert (zone, line[:10]) == ("CRON_TZ=Europe/Paris", "0 0 * * 0 ")
    assert not re.search(r"(?<!\\)%", line)  # cron would end the command there
    done = subprocess.run(
        ["/bin/sh", "-c", line[10:].replace("\\%", "%")], env={}, cwd="/", capture_output=True, text=True
    )
    assert f"There is no file {tmp_path / AWKWARD / 'absent.jsonl'}" in done.stderr


@needs_systemd
def test_systemd_accepts_the_units(entry, tmp_path):
    units = re.findall(r"^# ~/\S+/(\S+)\n(.*?)(?=^# ~|\Z)", entry("systemd"), re.MULTILINE | re.DOTALL)
    for name, text in units:
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        ["systemd-analyze", "verify", *(tmp_path / name for name, _ in units)], capture_output=True, text=True
    )
    assert (len(units), done.returncode, "rerankner" in done.stderr) == (2, 0, False), done.stderr
    assert r"""100%% \"my\" $$HOME's; ward/job.yaml" "--workspace" """ in units[0][1]


def test_the_cron_job_never_overlaps_itself(entry):
    manifest = yaml.safe_load(entry("kubernetes"))
    spec = manifest["spec"]
    assert re.fullmatch(r"rerankner-my-notes-[0-9a-f]{8}", manifest["metadata"]["name"])
    assert (spec["schedule"], spec["timeZone"], spec["concurrencyPolicy"]) == ("0 0 * * 0", "Europe/Paris", "Forbid")
    [container] = spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert container["command"][:3] == ["rerankner", "retrain", "/work/job.yaml"]


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("null", "has no schedule"),
        ("'0 3 * * *'", "should hold settings such as 'cron'"),
        ("{cron: '0 3 * * *', time_zone: UTC}", "no setting 'schedule.time_zone'. Did you mean 'timezone'"),
        ("{cron: '0 3 * * *', timezone: Paris}", "schedule.timezone is 'Paris'"),
        ("{cron: '0 0 3 * * *'}", "five fields"),
        ("{cron: '0 25 * * *'}", "bad hour"),
        ("{cron: '0 3 31 2 *'}", "bad day-of-month"),
        ("{cron: '0 3 L * *'}", "without L and #"),
        ("{cron: '0 3 */2 * MON'}", "read differently"),
    ],
)
def test_a_wrong_schedule_is_named(entry, schedule, message):
    with pytest.raises(InputError, match=message):
        entry("cron", schedule)
