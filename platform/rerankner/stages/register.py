"""Stage 7: the selected model goes into the registry. It has no folder: the registry may be a new one."""

from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.run import Run
from rerankner.stages import select
from rerankner.stages.stage import Context


def find(context: Context, registry: Registry) -> str | None:
    return registry.find(context.job.name, select.arms(context)[select.selected(context)].checksum)


def register(context: Context, registry: Registry, parent: Run) -> tuple[str, bool]:
    """The version that holds the selected model, and whether it is new."""
    name = select.selected(context)
    arm = select.arms(context)[name]
    tags = {"arm": name, "seed": str(context.seed), "dev_f1": str(arm.dev["f1"])}
    tags |= {f"data.{split}": checksum for split, checksum in context.splits.checksums.items()}
    with parent.child("register", arm.checksum, stage="register") as run:
        version, is_new = find(context, registry), False
        if version is None:
            with context.stored["select"].open(name) as folder:
                version, is_new = registry.register(context.job.name, folder, arm.checksum, parent, tags)
        run.set_tags(model=f"{context.job.name}/{version}")
    return version, is_new
