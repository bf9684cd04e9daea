"""The manual against the code: its settings, its commands and its links."""

import json
import re
import shlex
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
from typer.main import get_command

from rerankner.cli.main import app
from rerankner.config.job import Job, Train
from rerankner.config.job_file import read_job
from rerankner.config.presets import PRESETS, Recipe
from rerankner.config.schedule import Schedule
from rerankner.config.spaces import Space
from rerankner.config.trial import TrialSettings

ROOT = Path(__file__).parents[1]
SETTINGS, COMMANDS = ROOT / "docs/reference/settings.md", ROOT / "docs/reference/commands.md"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "jobs/sample/README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]

OF_A_PRESET = [field.name for field in fields(Recipe) if field.default is MISSING or field.name == "min_steps"]
EVERY_SECTION = Job.model_validate({"name": "any", "data": {"train": "any"}, "schedule": Schedule(cron="@daily")})


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.MULTILINE | re.DOTALL)


def sections(page):
    """The text under each second-level heading. What comes before the first is under the empty string."""
    parts = ["", *re.split(r"^## (.*)$", prose(page), flags=re.MULTILINE)]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def shown(value):
    if value is None or value == {}:
        return ""
    if isinstance(value, float):
        return f"`{value:g}`".replace("e-0", "e-")
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def row(*cells):
    return re.sub(" +", " ", f"| {' | '.join(cells)} |")


def rows_of(settings):
    return [
        row(f"`{key}`", "" if field.is_required() else shown(field.default), field.description)
        for key, field, _ in settings
    ]


def preset_rows():
    columns = [
        {"model.backbone": preset.backbone} | {f"train.{key}": getattr(preset.recipe, key) for key in OF_A_PRESET}
        for preset in PRESETS.values()
    ]
    return [row(f"`{key}`", *(shown(column[key]) for column in columns)) for key in columns[0]]


def assert_has_rows(heading, wanted):
    there = [line for line in sections(SETTINGS)[heading].splitlines() if line.startswith("| `")]
    changes = [f"Remove:\n{line}" for line in there if there.count(line) > wanted.count(line)]
    changes += [f"Add:\n{line}" for line in wanted if line not in there]
    if changes:
        pytest.fail("\n".join([f"In {SETTINGS.relative_to(ROOT)}, under {heading!r}:", *changes]), pytrace=False)


@pytest.mark.parametrize(
    ("heading", "section"),
    [("Job settings", EVERY_SECTION), ("Search spaces", Space()), ("Trial settings", TrialSettings())],
    ids=["job", "space", "trial"],
)
def test_the_reference_has_exactly_the_declared_settings(heading, section, settings_of):
    assert not [key for key, field, _ in settings_of(section) if not field.description], "declare them with setting()"
    assert_has_rows(heading, rows_of(settings_of(section)))


def test_the_reference_has_exactly_the_presets():
    assert row("Setting", *(f"`{name}`" for name in PRESETS)) in sections(SETTINGS)["Presets"]
    assert_has_rows("Presets", preset_rows())


def test_a_job_can_replace_every_part_of_a_recipe():
    assert {key for key, value in Train() if value is None} == set(OF_A_PRESET)


def test_every_key_that_init_writes_or_suggests_is_a_valid_setting(cli, tmp_path, settings_of):
    path = tmp_path / "job.yaml"
    result = cli("init", ROOT / "jobs/sample/dev.jsonl", "--output", path)
    assert result.exit_code == 0, result.output
    written = read_job(path, {})

    text, suggestions = re.subn(r"^( *)# (?=[a-z_]+: )", r"\1", path.read_text(), flags=re.MULTILINE)
    path.write_text(text)
    changed = [old != new for old, new in zip(settings_of(written), settings_of(read_job(path, {})), strict=True)]
    assert sum(changed) == suggestions > 0


def commands(command, name=""):
    inner = getattr(command, "commands", {})
    if not inner or not name:
        yield name, {flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-"}
    for word, each in inner.items():
        yield from commands(each, f"{name} {word}".strip())


def test_the_reference_has_every_command_with_its_options():
    described = {}
    for heading, text in sections(COMMANDS).items():
        if (name := re.match(r"`rerankner ([a-z]+(?: [a-z]+)?)", heading)) or not heading:
            described[name[1] if name else ""] = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", heading + text))
    real = dict(commands(get_command(app)))
    assert set(described) == set(real)
    assert not {name: missing for name in real if (missing := real[name] - described[name])}
    assert not set().union(*described.values()) - set().union(*real.values(), ["--help"])


def test_every_example_of_a_command_parses():
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", "".join(map(text_of, PAGES)), flags=re.MULTILINE | re.DOTALL)
    examples = re.findall(r"^(?:\$ |\w+=\S+ )?rerankner (.*)", "".join(blocks).replace("\\\n", ""), flags=re.MULTILINE)
    assert examples
    for example in examples:
        command, words = get_command(app), shlex.split(example, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(example, words)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {link}"
        for page in PAGES
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links(ROOT / "README.md")}
    assert not [page.name for page in (ROOT / "docs").rglob("*.md") if page.resolve() not in listed]
