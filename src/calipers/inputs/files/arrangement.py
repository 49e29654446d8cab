"""What the given files are to each other: shards, truth and predictions, or a model each."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from calipers.errors import InputError
from calipers.inputs.files.header import Recognises
from calipers.inputs.files.npy import NpyColumn
from calipers.inputs.files.options import FileOptions, Location
from calipers.inputs.files.pairs import truth_is_first
from calipers.inputs.files.plan import Joiner, Part, Plan, has_truth, id_column
from calipers.inputs.files.shards import Shards
from calipers.inputs.files.storage import uncompressed
from calipers.inputs.measures import refuse_mixed_measures
from calipers.inputs.nested import dotted_names, names_in
from calipers.inputs.raw import Request
from calipers.inputs.roles import Header, find_roles, folded, usual_role


def plan_files(paths: Sequence[Location], request: Request, options: FileOptions) -> Plan:
    arrays, open_shards = _prepared(request, options)
    if options.truth_file is not None:
        table, truth = open_shards(paths), open_shards([options.truth_file])
    elif options.id is None or len(paths) != 2:
        shards = open_shards(paths) if paths or not arrays else None
        is_alone = shards is not None and len(shards.files) == 1 and not arrays
        if is_alone and options.id is not None and "id" not in request.columns:
            raise InputError(
                "`id=` matches the rows of different files, and there is only one. Add the other or leave it out, "
                "unless it is to name a report's `worst=` rows. If rows that share an id are not independent, pass "
                "it as `cluster=`."
            )
        return _plan_together(shards, arrays, request, options)
    else:
        truth, table = (open_shards([path]) for path in paths)
        if _is_complete(truth, request, options) and _is_complete(table, request, options):
            return _plan_together(truth + table, arrays, request, options)
        if not truth_is_first(truth, table, paths, request, options.id):
            truth, table = table, truth
    models = {model: (table, named) for model, named in request.models.items()}
    return Joiner(truth, [table], arrays, request, options).plan(models)


def plan_model_files(paths: Sequence[Location], request: Request, options: FileOptions) -> Plan:
    arrays, open_shards = _prepared(request, options)
    if len(request.models) > 1:
        raise InputError("With a file for each model, name the prediction columns once: they apply to every file.")
    named = next(iter(request.models.values()), {})
    models = {name: (open_shards([path]), named) for name, path in zip(model_names(paths), paths, strict=True)}
    tables = [table for table, _ in models.values()]
    if options.truth_file is not None:
        holder: Part = open_shards([options.truth_file])
    else:
        parts: list[Part] = [*arrays, *tables]
        holder = next((part for part in parts if has_truth(part, request)), tables[0])
    return Joiner(holder, tables, arrays, request, options).plan(models)


def model_names(paths: Sequence[Location]) -> list[str]:
    """Each file's stem, with as much of its path as it takes to tell the files apart."""
    files = [Path(os.path.abspath(path)) for path in paths]
    if len(set(files)) < len(files):
        raise InputError("The same file is given twice. Each model needs its own.")
    stems = [file.name if file.is_dir() else Path(uncompressed(file.name)).stem for file in files]
    names = []
    for file, stem in zip(files, stems, strict=True):
        alike = [other for other, other_stem in zip(files, stems, strict=True) if other_stem == stem]
        path = file.relative_to(os.path.commonpath(alike))
        has_own_folder = sum(other.parent == file.parent for other in alike) == 1
        names.append((path.parent / stem if has_own_folder else path).as_posix())
    return names


def run_names(paths: Sequence[Location]) -> list[str]:
    """As `model_names`, but by their folders where the files' own names differ only in a date and time."""
    names, folders = model_names(paths), [Path(os.path.abspath(path)).parent.name for path in paths]
    undated = {re.sub(r"\d{4}-\d\d-\d\d[T_ ][\d.:+-]*", "", name) for name in names}
    return folders if len(undated) == 1 and len(set(folders)) == len(folders) else names


def _prepared(request: Request, options: FileOptions) -> tuple[list[NpyColumn], Callable[[Sequence[Location]], Shards]]:
    """The .npy files that the request names, and a way to open tables for it."""
    wanted = list(dict.fromkeys([*names_in(request), *options.conditions]))
    recognises = _recogniser([*wanted, options.id or "id"])
    arrays = [NpyColumn(name) for name in wanted if name.lower().endswith(".npy")]
    options = replace(options, dotted=dotted_names([*wanted, options.id or ""]))

    def open_shards(paths: Sequence[Location]) -> Shards:
        table = Shards.open(paths, options, recognises, request.columns.get("fold"))
        refuse_mixed_measures(Header(table.names, table.where), request, table.column, in_file=True)
        return table

    return arrays, open_shards


def _recogniser(wanted: Sequence[str]) -> Recognises:
    names = {folded(part) for name in wanted for part in (name, *name.split(","), *re.split("[,+]", name))}
    patterns = [name for name in names if "*" in name[1:]]
    return lambda cell: (
        folded(cell) in names or bool(usual_role(cell)) or any(fnmatchcase(folded(cell), p) for p in patterns)
    )


def _plan_together(table: Shards | None, arrays: list[NpyColumn], request: Request, options: FileOptions) -> Plan:
    """One table, and any .npy files beside it."""
    parts: list[Part] = [*([table] if table else []), *arrays]
    # An id that is read as a column of one table joins nothing, so the table streams and ids may repeat.
    joins = len(parts) > 1 or "id" not in request.columns
    ids = {part: id_column(part, options.id) for part in parts} if options.id is not None and joins else {}
    owners = {name: part for part in parts for name in part.names}
    asked = set(map(folded, names_in(request)))
    header_names = [name for name in owners if name not in ids.values() or folded(name) in asked]
    roles = find_roles(request, header_names, parts[0].where, lambda name: owners[name].labels(name))
    used = [*roles.needed, *ids.values()]
    columns = {part: {name: name for name in used if owners[name] is part} for part in parts}
    if table and not columns[table]:
        raise InputError(f"No column of {table.where} is used. Leave it out, or name a column of it.")
    return Plan(columns, roles, ids)


def _is_complete(table: Shards, request: Request, options: FileOptions) -> bool:
    """Whether a table has both truth and predictions, in different columns."""
    try:
        roles = _plan_together(table, [], request, options).roles
    except InputError:
        return False
    return not any(set(names) & set(roles.truth) for model in roles.models.values() for names in model.values())
