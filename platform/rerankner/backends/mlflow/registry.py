"""The MLflow model registry: versions, and the `champion` and `challenger` aliases."""

import importlib.metadata
import logging
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from mlflow.entities import RunData
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from rerankner._checksums import checksums_in, combined
from rerankner._errors import InputError, suggest, trying_to
from rerankner._files import copy_folder
from rerankner._package import copy_package
from rerankner.backends.mlflow.run import Run, fetched, store
from rerankner.backends.mlflow.tracking import Tracker, pages
from rerankner.backends.process_state import environment
from rerankner.backends.workspace.folders import Workspace, trained_on_file

CHAMPION, CHALLENGER = "champion", "challenger"
PARENT = "parent"  # a tag: the model that a version was trained on from
RELEASE = "rerankner.version"  # a tag: the release that trained it
BY_RUNTIME = "dev_f1_with_"  # and a runtime's name: a version's tag

_CHECKSUM, _CHAMPIONS = "rerankner.checksum", "rerankner.champions"
_DECISION, _DRAFT = "decision", ".draft-"
_MODEL_FILES = ("model.json", "weights.safetensors", "lexicon.safetensors", "gazetteer.safetensors", "terms.json")
_MODEL_FOLDERS = ("backbone/", "concepts/", "graphs/")
_CHAMPIONS_KEPT = 500  # a tag's value is limited
_INT8_MAY_COST = 0.005
_NEEDED_TO_PREDICT = (
    "defusedxml",
    "faiss-cpu",
    "filelock",
    "ftfy",
    "pydantic",
    "mlflow",
    "numpy",
    "pandas",
    "regex",
    "safetensors",
    "sentencex",
    "torch",
    "transformers",
)

_log = logging.getLogger(__name__)


class _DamagedError(InputError):
    pass


@dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    version: int
    aliases: list[str]
    arm: str | None
    seed: int | None
    dev_f1: float | None
    parent: str | None
    dev_f1_by_runtime: dict[str, float] | None
    created: str
    run_id: str | None


class Registry:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._client = tracker, tracker.client

    @classmethod
    def existing(cls, workspace: str | os.PathLike[str] | None) -> Self:
        return cls(Tracker.existing(Workspace.at(workspace)))

    def find(self, name: str, checksum: str) -> str | None:
        """The version that holds this very model."""
        versions = self._client.search_model_versions(f"name = '{name}' and tags.`{_CHECKSUM}` = '{checksum}'")
        return str(versions[0].version) if versions else None

    def source_of(self, folder: Path) -> str | None:
        """The `name/version` that an exported folder is a copy of."""
        versions = self._client.search_model_versions(f"tags.`{_CHECKSUM}` = '{model_checksum(folder)}'")
        return f"{versions[0].name}/{versions[0].version}" if versions else None

    def tags(self, reference: str) -> dict[str, str]:
        return dict(self._version(reference).tags)

    def register(
        self, name: str, folder: Path, run: Run, tags: Mapping[str, str], *, holds_text: bool = False
    ) -> tuple[str, bool]:
        """The model's version, and whether it is new."""
        checksum = combined(checksums_in(folder))
        with self._tracker.workspace.lock("registry"):
            if version := self.find(name, checksum):
                return version, False
            self._store(folder, source := f"{run.artifact_uri}/model", holds_text)
            if self._registered(name) is None:
                self._client.create_registered_model(name)
            created = self._client.create_model_version(name, source, run.id, {**tags, _CHECKSUM: checksum})
            return str(created.version), True

    def restore(self, reference: str, folder: Path, *, holds_text: bool) -> None:
        """Stores a version's model again, over a damaged copy."""
        with self._tracker.workspace.lock("registry"):
            self._store(folder, str(self._version(reference).source), holds_text)

    def _store(self, folder: Path, address: str, holds_text: bool) -> None:
        with self._tracker.workspace.storage.mirror(f"{_DRAFT}register") as draft:
            shutil.rmtree(draft, ignore_errors=True)  # a killed process's, since we hold the lock
            try:
                store(_package(folder, draft), address, self._tracker.uri, holds_text=holds_text)
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def nominate(self, name: str, version: str) -> str | None:
        """Makes a name's first model its champion and a later one its challenger, and returns its alias.

        One whose case has been decided does not challenge again.
        """
        with self._tracker.workspace.lock("registry"):
            model = self._known(name)
            aliases = _aliases(model)
            if CHAMPION not in aliases:
                self._set_champion(model, [*_champions(model), version])
            if aliases.get(CHAMPION, version) == version:
                return CHAMPION
            if aliases.get(CHALLENGER) != version:
                if self.is_decided(f"{name}/{version}"):
                    return None
                self._client.set_registered_model_alias(name, CHALLENGER, version)
            return CHALLENGER

    def holder(self, name: str, alias: str) -> str | None:
        """The version with this alias, as `name/version`."""
        model = self._registered(name)
        return f"{name}/{_aliases(model)[alias]}" if model and alias in model.aliases else None

    def replace_champion(self, champion: str, successor: str) -> bool:
        """Unless `champion` is that no longer."""
        with self._tracker.workspace.lock("registry"):
            name, _, version = successor.partition("/")
            if self.holder(name, CHAMPION) != champion:
                return False
            model = self._known(name)
            self._set_champion(model, [*_champions(model), version])
            return True

    def is_decided(self, reference: str) -> bool:
        return _DECISION in self._version(reference).tags

    def record_decision(self, reference: str, decision: str, reason: str) -> None:
        version = self._version(reference)
        for key, value in (("reason", reason), (_DECISION, decision)):
            self._client.set_model_version_tag(version.name, version.version, key, value)

    def promote(self, reference: str, check: Callable[[Path], object]) -> tuple[str | None, str]:
        """The champion before and after. A bare name means its challenger, and `check` must pass its files."""
        with self._tracker.workspace.lock("registry"):
            version = self._version(reference, CHALLENGER)
            model = self._known(version.name)
            return self._move(model, [*_champions(model), str(version.version)], check)

    def rollback(self, name: str, check: Callable[[Path], object]) -> tuple[str | None, str]:
        with self._tracker.workspace.lock("registry"):
            model = self._known(name)
            there = {str(version.version) for version in self._search_versions(name)}
            current = _aliases(model).get(CHAMPION)
            earlier = [version for version in _champions(model) if version in there]
            while earlier and earlier[-1] == current:
                earlier.pop()
            if not earlier:
                raise InputError(f"{name!r} has had no earlier champion. To choose one, promote NAME/VERSION.")
            return self._move(model, earlier, check)

    def versions(self, name: str | None) -> list[Version]:
        models = [self._known(name)] if name is not None else pages(self._client.search_registered_models)
        return [
            Version(
                name=model.name,
                version=int(version.version),
                aliases=sorted(alias for alias, number in _aliases(model).items() if number == str(version.version)),
                arm=version.tags.get("arm"),
                seed=int(version.tags["seed"]) if "seed" in version.tags else None,
                dev_f1=float(version.tags["dev_f1"]) if "dev_f1" in version.tags else None,
                parent=version.tags.get(PARENT),
                dev_f1_by_runtime=_by_runtime(version),
                created=_created(version),
                run_id=version.run_id,
            )
            for model in models
            for version in sorted(self._search_versions(model.name), key=lambda version: int(version.version))
            if _CHECKSUM in version.tags  # a shared registry holds other people's models too
        ]

    def resolve(self, reference: str) -> str:
        """`name`, `name@alias` or `name/version`, as the last."""
        version = self._version(reference)
        return f"{version.name}/{version.version}"

    @contextmanager
    def model_folder(self, reference: str) -> Iterator[Path]:
        """The files of `name`, `name@alias` or `name/version`, as they were registered."""
        version = self._version(reference)
        with fetched(self._tracker.current_address(f"{version.source}/artifacts/model"), self._tracker.uri) as folder:
            with trying_to(f"read the model {version.name}/{version.version}"):
                own = model_checksum(folder)
            if version.tags.get(_CHECKSUM, own) != own:
                raise _DamagedError(
                    f"The model {version.name}/{version.version} is damaged: its files at {version.source} are not "
                    "those that were registered. Run its job again, which restores them from the workspace."
                )
            yield folder

    def warn_if_int8_is_worse(self, reference: str) -> None:
        if (f1 := _by_runtime(self._version(reference))) and f1["torch"] - f1["int8"] > _INT8_MAY_COST:
            loss = 100 * (f1["torch"] - f1["int8"])
            _log.warning("In int8, %s loses %.1f points of F1 on dev, against --runtime torch.", reference, loss)

    def is_whole(self, reference: str) -> bool:
        with suppress(_DamagedError), self.model_folder(reference):
            return True
        return False

    def trained_on(self, reference: str) -> set[str] | None:
        """The digests of its training text, if there is a record. Earlier releases kept that with its run."""
        if not (run_id := self._version(reference).run_id):
            return None
        listed = self._tracker.workspace.storage.read(trained_on_file(run_id))
        listed = listed or self._tracker.read_artifact(run_id, "trained_on.txt")
        return None if listed is None else set(listed.decode().split())

    def origin(self, reference: str) -> dict[str, Any]:
        """What made a version. A backbone's or a parent's folder is named without its path."""
        version = self._version(reference)
        run = self._client.get_run(version.run_id).data if version.run_id else RunData([], [], [])
        backbone, tags = run.params.get("model.backbone"), version.tags
        return {
            "model": f"{version.name}/{version.version}",
            "job": version.name,
            "version": int(version.version),
            "created": _created(version),
            "trained_with": tags.get(RELEASE),
            "run_id": version.run_id,
            "seed": int(tags["seed"]) if "seed" in tags else None,
            "arm": tags.get("arm"),
            "backbone": None if PARENT in tags else _without_path(backbone),
            "backbone_revision": None if PARENT in tags else run.params.get("model.revision"),
            "started_from": _without_path(tags.get(PARENT)),
            "dev": {name.removeprefix("dev_"): each for name, each in run.metrics.items() if name.startswith("dev_")}
            | ({"f1": float(tags["dev_f1"])} if "dev_f1" in tags else {}),
        }

    def sweep(self, dry_run: bool = False) -> dict[str, int]:
        """Removes the copies of models that a killed `register` has left, and gives their sizes."""
        workspace = self._tracker.workspace
        if not (root := workspace.root) or not any(self._leftovers(root)):
            return {}
        with workspace.try_lock("registry") as nothing_is_being_registered:
            names = [path.relative_to(root).as_posix() for path in self._leftovers(root) if nothing_is_being_registered]
            sizes = {name: sum(workspace.storage.sizes(name).values()) for name in names}
            for name in () if dry_run else names:
                shutil.rmtree(root / name)
        return sizes

    def _leftovers(self, root: Path) -> Iterator[Path]:
        """Drafts, and models that got no version. A run that this store does not know may be another's."""
        yield from root.glob(f"{_DRAFT}*/")
        registered = {version.run_id for version in pages(self._client.search_model_versions)}
        for folder in root.glob("mlflow/artifacts/*/artifacts/model"):
            if (run_id := folder.parents[1].name) not in registered:
                with suppress(MlflowException):
                    if "model" not in self._client.get_run(run_id).data.tags:
                        yield folder

    def _move(
        self, model: RegisteredModel, champions: list[str], check: Callable[[Path], object]
    ) -> tuple[str | None, str]:
        with self.model_folder(champion := f"{model.name}/{champions[-1]}") as folder:
            check(folder)  # a version can point at nothing
        previous = self.holder(model.name, CHAMPION)
        if previous not in (None, champion):  # or the next retraining would undo this move
            self.record_decision(str(previous), "replaced", f"{champion} was put in its place by hand.")
        self._set_champion(model, champions)
        return previous, champion

    def _set_champion(self, model: RegisteredModel, champions: list[str]) -> None:
        self._client.set_registered_model_alias(model.name, CHAMPION, champions[-1])
        history = [version for version, _ in groupby(champions)][-_CHAMPIONS_KEPT:]
        self._client.set_registered_model_tag(model.name, _CHAMPIONS, " ".join(history))
        if _aliases(model).get(CHALLENGER) == champions[-1]:
            self._client.delete_registered_model_alias(model.name, CHALLENGER)

    def _search_versions(self, name: str) -> list[ModelVersion]:
        return pages(partial(self._client.search_model_versions, f"name = {name!r}"))

    def _version(self, reference: str, default_alias: str = CHAMPION) -> ModelVersion:
        parts = re.fullmatch(r"([^@/]+)(?:@([^@/]+)|/([0-9]{1,9}))?", reference)
        if parts is None:
            raise InputError(
                f"{reference!r} is not NAME, NAME@ALIAS or NAME/VERSION. A model folder starts with ./ or /."
            )
        name, alias, number = parts[1], parts[2] or default_alias, parts[3]
        model = self._known(name)
        if number is None and alias not in model.aliases:
            raise InputError(f"The model {name!r} has no alias {alias!r}. {suggest(alias, model.aliases)}")
        try:
            return self._client.get_model_version(name, number or model.aliases[alias])
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            latest = max((int(version.version) for version in model.latest_versions), default="none")
            raise InputError(f"The model {name!r} has no version {number}. The latest is {latest}.") from None

    def _known(self, name: str) -> RegisteredModel:
        if (model := self._registered(name)) is None:
            names = [each.name for each in pages(self._client.search_registered_models)]
            raise InputError(f"No model is registered as {name!r}. {suggest(name, names)}")
        return model

    def _registered(self, name: str) -> RegisteredModel | None:
        try:
            return self._client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None


def model_checksum(folder: Path) -> str:
    """Beside the model's own files, a user may have left a note."""
    files = checksums_in(folder).items()
    return combined({name: each for name, each in files if name in _MODEL_FILES or name.startswith(_MODEL_FOLDERS)})


def _created(version: ModelVersion) -> str:
    return datetime.fromtimestamp(version.creation_timestamp // 1000, UTC).isoformat()


def _without_path(name: str | None) -> str | None:
    return Path(name).name if name and Path(name).is_absolute() else name


def _by_runtime(version: ModelVersion) -> dict[str, float] | None:
    tags = version.tags.items()
    return {name.removeprefix(BY_RUNTIME): float(f1) for name, f1 in tags if name.startswith(BY_RUNTIME)} or None


def _aliases(model: RegisteredModel) -> dict[str, str]:
    return {alias: str(version) for alias, version in model.aliases.items()}


def _champions(model: RegisteredModel) -> list[str]:
    """Its champions, the present one last, even if that was chosen in MLflow's own interface."""
    current = _aliases(model).get(CHAMPION)
    return [*model.tags.get(_CHAMPIONS, "").split(), *([current] if current else [])]


def _package(folder: Path, scratch: Path) -> Path:
    """The model as a pyfunc. It carries the package's code, which is on no index that pip could ask."""
    import mlflow.pyfunc  # with pandas, which reading the registry does without
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    copy_folder(folder, scratch / "model")  # MLflow keeps permissions, and a stage's files are kept from other users
    text = ColSpec("string", "text")
    outputs = Schema([text, ColSpec(AnyType(), "mentions"), ColSpec(AnyType(), "relations", required=False)])
    pins = [f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in _NEEDED_TO_PREDICT]
    with warnings.catch_warnings(), environment(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"):
        # Given one, MLflow would load the model a second time to try it.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(scratch / "pyfunc"),
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": (scratch / "model").as_uri()},
            code_paths=[str(copy_package(scratch))],
            signature=ModelSignature(Schema([text]), outputs),
            pip_requirements=pins,
        )
    return scratch / "pyfunc"
