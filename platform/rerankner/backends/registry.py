"""The MLflow model registry: versions, and the `champion` and `challenger` aliases."""

import importlib.metadata
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow.pyfunc
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType
from mlflow.utils.file_utils import local_file_uri_to_path

from rerankner._errors import InputError, suggest
from rerankner.backends.store import link_folder
from rerankner.backends.tracking import Run, Tracker

CHAMPION, CHALLENGER = "champion", "challenger"

_CHECKSUM = "rerankner.checksum"
_PACKAGE = Path(__file__).parents[1]
_NEEDED_TO_PREDICT = (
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


class Registry:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._client = tracker, tracker.client

    def find(self, name: str, checksum: str) -> str | None:
        """The version that holds this very model."""
        versions = self._client.search_model_versions(f"name = '{name}' and tags.`{_CHECKSUM}` = '{checksum}'")
        return str(versions[0].version) if versions else None

    def register(self, name: str, folder: Path, checksum: str, run: Run, tags: dict[str, str]) -> tuple[str, bool]:
        """The model's version, and whether it is new."""
        with self._tracker.workspace.lock("registry"):
            if version := self.find(name, checksum):
                return version, False
            with tempfile.TemporaryDirectory(dir=self._tracker.workspace.root, prefix=".draft-") as scratch:
                self._client.log_artifacts(run.id, str(_package(folder, Path(scratch))), "model")
            if self._registered(name) is None:
                self._client.create_registered_model(name)
            source = f"{run.artifact_uri}/model"
            created = self._client.create_model_version(name, source, run.id, {**tags, _CHECKSUM: checksum})
            return str(created.version), True

    def nominate(self, name: str, version: str) -> str:
        """Makes a name's first model its champion and a later one its challenger, and returns the alias."""
        with self._tracker.workspace.lock("registry"):
            aliases = {alias: str(v) for alias, v in self._client.get_registered_model(name).aliases.items()}
            alias = CHAMPION if aliases.get(CHAMPION, version) == version else CHALLENGER
            if aliases.get(alias) != version:
                self._client.set_registered_model_alias(name, alias, version)
            return alias

    @contextmanager
    def model_folder(self, reference: str) -> Iterator[Path]:
        """The files of `name`, `name@alias` or `name/version`."""
        source = f"{self._version(reference).source}/artifacts/model"
        if source.startswith("file:"):
            yield Path(local_file_uri_to_path(source))
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(download_artifacts(source, dst_path=scratch, tracking_uri=self._tracker.uri))

    def _version(self, reference: str) -> ModelVersion:
        parts = re.fullmatch(r"([^@/]+)(?:@([^@/]+)|/([0-9]{1,9}))?", reference)
        if parts is None:
            raise InputError(
                f"{reference!r} is not NAME, NAME@ALIAS or NAME/VERSION. A model folder starts with ./ or /."
            )
        name, alias, number = parts[1], parts[2] or CHAMPION, parts[3]
        if (model := self._registered(name)) is None:
            names = [each.name for each in self._client.search_registered_models(max_results=1000)]
            raise InputError(f"No model is registered as {name!r}. {suggest(name, names)}")
        if number is None and alias not in model.aliases:
            raise InputError(f"The model {name!r} has no alias {alias!r}. {suggest(alias, model.aliases)}")
        try:
            return self._client.get_model_version(name, number or model.aliases[alias])
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            latest = max((int(version.version) for version in model.latest_versions), default="none")
            raise InputError(f"The model {name!r} has no version {number}. The latest is {latest}.") from None

    def _registered(self, name: str) -> RegisteredModel | None:
        try:
            return self._client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None


def _package(folder: Path, scratch: Path) -> Path:
    """The model as a pyfunc. It carries the package's code, which is on no index that pip could ask."""
    link_folder(folder, scratch / "model")
    shutil.copytree(_PACKAGE, scratch / "rerankner", ignore=shutil.ignore_patterns("__pycache__", "_data"))
    text = ColSpec("string", "text")
    pins = [f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in _NEEDED_TO_PREDICT]
    with warnings.catch_warnings():
        # Given one, MLflow would load the model a second time to try it.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(scratch / "pyfunc"),
            python_model=str(_PACKAGE / "backends" / "pyfunc.py"),
            artifacts={"model": (scratch / "model").as_uri()},
            code_paths=[str(scratch / "rerankner")],
            signature=ModelSignature(Schema([text]), Schema([text, ColSpec(AnyType(), "mentions")])),
            pip_requirements=pins,
        )
    return scratch / "pyfunc"
