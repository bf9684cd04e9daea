"""Train and run models that find flat, nested and discontinuous entities, and coreference.

The names in `__all__` are the public API. Every submodule is private and may change in any release.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rerankner._errors import InputError, RerankNERError
    from rerankner.annotation.audit_output import AuditResult
    from rerankner.annotation.evaluation import EvaluationResult, evaluate
    from rerankner.annotation.suggestion import suggest
    from rerankner.corpus.document import Document, Mention, Reading
    from rerankner.inference.locations import read
    from rerankner.inference.model import Model, load
    from rerankner.runs.auditing import audit
    from rerankner.runs.results import JobResult, RetrainResult, RunResult
    from rerankner.runs.retraining import retrain
    from rerankner.runs.running import run

__all__ = [
    "AuditResult",
    "Document",
    "EvaluationResult",
    "InputError",
    "JobResult",
    "Mention",
    "Model",
    "Reading",
    "RerankNERError",
    "RetrainResult",
    "RunResult",
    "audit",
    "evaluate",
    "load",
    "read",
    "retrain",
    "run",
    "suggest",
]

# Imported on first use, so that commands which need no torch start at once.
_HOMES = {
    "AuditResult": "annotation.audit_output",
    "Document": "corpus.document",
    "EvaluationResult": "annotation.evaluation",
    "InputError": "_errors",
    "JobResult": "runs.results",
    "Mention": "corpus.document",
    "Model": "inference.model",
    "Reading": "corpus.document",
    "RerankNERError": "_errors",
    "RetrainResult": "runs.results",
    "RunResult": "runs.results",
    "audit": "runs.auditing",
    "evaluate": "annotation.evaluation",
    "load": "inference.model",
    "read": "inference.locations",
    "retrain": "runs.retraining",
    "run": "runs.running",
    "suggest": "annotation.suggestion",
}

# These libraries read the switches as they are imported, which makes this the one place early enough.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
