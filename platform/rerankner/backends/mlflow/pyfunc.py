"""The script that MLflow stores with a registered model, and runs in place of unpickling anything."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import rerankner
from rerankner.corpus.formats.jsonl import to_record


class RerankNER(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._model = rerankner.load(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each `text`, with `mentions` as in the document format, and `relations` if the model has those."""
        documents = self._model.predict(list(model_input["text"]))
        columns = ["text", "mentions", *["relations"] * ("relations" in self._model.outputs)]
        return pd.DataFrame(map(to_record, documents), columns=columns, index=model_input.index)


set_model(RerankNER())
