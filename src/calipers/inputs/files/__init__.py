"""Reading predictions from files. pyarrow is imported only when one is opened."""

from collections.abc import Callable, Sequence

from calipers.inputs.files.options import FileOptions, Location
from calipers.inputs.given import Request, Source

__all__ = ["FileOptions", "open_files", "open_model_files"]


def open_files(
    paths: Sequence[Location], request: Request, options: FileOptions, progress: Callable[[float], None] | None = None
) -> Source:
    """One table in any number of files, or truth and predictions in two. `progress` gets the fraction read."""
    from calipers.inputs.files.arrangement import plan_files
    from calipers.inputs.files.source import FileSource

    return FileSource(plan_files(paths, request, options), request, options, progress)


def open_model_files(
    paths: Sequence[Location], request: Request, options: FileOptions, progress: Callable[[float], None] | None = None
) -> Source:
    """A model in each file, named by the file's stem."""
    from calipers.inputs.files.arrangement import plan_model_files
    from calipers.inputs.files.source import FileSource

    return FileSource(plan_model_files(paths, request, options), request, options, progress)
