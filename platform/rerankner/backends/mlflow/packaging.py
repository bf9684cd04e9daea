"""Wraps a model folder as an MLflow model."""

import importlib.metadata
import warnings
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from rerankner._files import copy_folder
from rerankner._package import copy_package
from rerankner.backends.services import environment

_NEEDED_TO_PREDICT = (
    "defusedxml",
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


def package(folder: Path, scratch: Path) -> Path:
    """The model as a pyfunc. It carries the package's code, which is on no index that pip could ask."""
    copy_folder(folder, scratch / "model")  # MLflow keeps permissions, and older weights are their owner's alone
    text = ColSpec("string", "text")
    pins = [f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in _NEEDED_TO_PREDICT]
    with warnings.catch_warnings(), environment(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"):
        # Given one, MLflow would load the model a second time to try it.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(scratch / "pyfunc"),
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": (scratch / "model").as_uri()},
            code_paths=[str(copy_package(scratch))],
            signature=ModelSignature(Schema([text]), Schema([text, ColSpec(AnyType(), "mentions")])),
            pip_requirements=pins,
        )
    return scratch / "pyfunc"
