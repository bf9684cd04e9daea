"""Settles which model a job's `model.teacher` means."""

from functools import partial

from rerankner._errors import InputError
from rerankner.backends.mlflow.registry import Registry, model_checksum
from rerankner.backends.workspace.folders import Workspace
from rerankner.model.folder import load_task, opened
from rerankner.model.loading import is_folder, model_folder
from rerankner.tasks.entities.task import NerTask
from rerankner.training.parent import Parent


def find_teacher(given: str, labels: set[str], workspace: Workspace) -> tuple[Parent, NerTask]:
    """`labels` are those of the job's annotations, if it has any."""
    try:
        reference = given if is_folder(given) else Registry.existing(workspace.location).resolve(given)
        open_model = partial(model_folder, reference, workspace.location)
        with open_model() as (_, folder), opened(folder) as description:
            checksum, task = model_checksum(folder), load_task(description, folder)
        if not isinstance(task, NerTask):
            raise InputError(f"{reference} finds coreference, and not entities.")
        if labels and labels.isdisjoint(task.labels):
            raise InputError(f"{reference} has none of the training data's labels. Its own: {', '.join(task.labels)}.")
    except InputError as error:
        raise InputError(f"model.teacher: {error}") from None
    return Parent(reference, checksum, open_model), task
