"""Train and run models that find flat, nested and discontinuous entities, and coreference.

The names in `__all__` are the public API. Every submodule is private and may change in any release.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rerankner._errors import InputError, RerankNERError
    from rerankner.backends.locations import read
    from rerankner.corpus.document import Document, Mention, Reading, Relation
    from rerankner.model.loading import Model, load
    from rerankner.pipeline.results import JobResult, RetrainResult, RunResult
    from rerankner.pipeline.retraining import retrain
    from rerankner.pipeline.running import run
    from rerankner.predict.frames import to_frame, write_table
    from rerankner.review.audit import AuditResult, audit
    from rerankner.review.evaluation import EvaluationResult, evaluate
    from rerankner.review.suggestion import suggest

__all__ = [
    "AuditResult",
    "Document",
    "EvaluationResult",
    "InputError",
    "JobResult",
    "Mention",
    "Model",
    "Reading",
    "Relation",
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
    "to_frame",
    "write_table",
]

# Imported on first use, so that commands which need no torch start at once.
_HOMES = {
    "AuditResult": "review.audit",
    "Document": "corpus.document",
    "EvaluationResult": "review.evaluation",
    "InputError": "_errors",
    "JobResult": "pipeline.results",
    "Mention": "corpus.document",
    "Model": "model.loading",
    "Reading": "corpus.document",
    "Relation": "corpus.document",
    "RerankNERError": "_errors",
    "RetrainResult": "pipeline.results",
    "RunResult": "pipeline.results",
    "audit": "review.audit",
    "evaluate": "review.evaluation",
    "load": "model.loading",
    "read": "backends.locations",
    "retrain": "pipeline.retraining",
    "run": "pipeline.running",
    "suggest": "review.suggestion",
    "to_frame": "predict.frames",
    "write_table": "predict.frames",
}

# These libraries read the switches as they are imported, which makes this the one place early enough.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")  # on macOS, Faiss and torch each bring an OpenMP of their own
# By default oneDNN and torch each keep 1,024 compiled kernels, and memory grows for as long as training lasts.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
