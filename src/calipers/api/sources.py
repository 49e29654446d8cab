"""From the arguments of an entry point to the engine that gives its rows."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from calipers.errors import InputError, listed, quoted
from calipers.execution.engine import Engine, Local
from calipers.formulas import with_metrics
from calipers.inputs.arrays import column_names
from calipers.inputs.crossing import CROSS
from calipers.inputs.features import is_auto
from calipers.inputs.files import FileOptions, file_for_each_model, open_files, open_model_files
from calipers.inputs.files.options import READING_OPTIONS
from calipers.inputs.memory import InMemory, arrays_by_name, from_arrays, from_table, named_arrays
from calipers.inputs.named import NAMED_COLUMNS, PREDICTIONS
from calipers.inputs.operating import cost_columns
from calipers.inputs.options import OPTIONS, Options
from calipers.inputs.raw import Names, Request
from calipers.inputs.streams import is_stream, open_stream
from calipers.inputs.tasks import VALUES

Models = Mapping[str, Mapping[str, Any]]
Arguments = Mapping[str, Any]


def stated(arguments: Arguments, names: Mapping[str, object]) -> dict[str, Any]:
    """Those of the arguments that have one of the names and are not None, in the order of the names."""
    return {name: arguments[name] for name in names if name in arguments and arguments[name] is not None}


def options_of(arguments: Arguments, gated: Iterable[str] = ()) -> Options:
    """`gated` names the metrics that gates will check."""
    settings = {name: value for name, value in arguments.items() if name in OPTIONS}
    if arguments.get("values") is not None:
        if settings.get("task") not in (None, VALUES):
            raise InputError(f"`values=` is a task of its own. Leave out `task={quoted(settings['task'])}`.")
        settings["task"] = VALUES.name
    settings.pop("metrics", None)
    return with_metrics(Options.parse(**settings), arguments.get("metrics"), gated)


def predictions_of(pred: Any, arguments: Arguments) -> dict[str, Any]:
    others = stated(arguments, PREDICTIONS)
    return others if pred is None else {"pred": pred, **others}


def models_of(roles: Mapping[str, Any], data: Any, stacked: bool = False) -> Models:
    """Each model's predictions by role. The lone model "" stands for `stacked` ones, or for a file for each."""
    if stacked:
        if role := next((role for role, raw in roles.items() if isinstance(raw, Mapping)), None):
            raise InputError(f"With `model=`, `{role}=` holds the predictions of all the models. Give it no mapping.")
        return {"": roles}
    if len(file_for_each_model(_paths(data) or ())) > 1 and all(_is_one_model(raw) for raw in roles.values()):
        return {"": {role: raw if isinstance(raw, str) else raw[0] for role, raw in roles.items()}}
    if "proxy" in roles and "values" not in roles:  # it stands in for the truth, which the models share
        proxy = roles["proxy"]
        if isinstance(proxy, Mapping) or (data is not None and not _is_one_model(proxy)):
            raise InputError("The models share the truth, and so its `proxy=`. Pass one column.")
        proxy = proxy if data is None or isinstance(proxy, str) else proxy[0]
        others = models_of({role: raw for role, raw in roles.items() if role != "proxy"}, data)
        return {name: {**model, "proxy": proxy} for name, model in others.items()}
    models: dict[str, dict[str, Any]] = {}
    for role, raw in roles.items():
        if data is not None and not isinstance(raw, Mapping):
            columns = [raw] if isinstance(raw, str) else [_names(column, role) for column in raw]
            names = [column if isinstance(column, str) else ",".join(column) for column in columns]
            if len(set(names)) < len(names):
                raise InputError(f"`{role}=` lists a column twice: {listed(names)}. Give each model its own.")
            # A second role, such as confidence beside pred, belongs to the same models in the same order.
            raw = dict(zip(list(models) if len(models) == len(names) > 1 else names, columns, strict=True))
        elif column_names(raw) is None and not isinstance(raw, list | tuple):
            raise InputError(
                f'`{role}=` must map each model\'s name to its predictions, such as {{"old": a, "new": b}}.'
            )
        for name, values in arrays_by_name(raw, "model").items():
            models.setdefault(name, {})[role] = values
    if len(models) < 2 or "" in models:
        raise InputError(
            "A comparison needs two or more named models: give `pred=`, `proba=`, `score=` or `values=` for each, "
            "or a file for each. Commas in one name list a single model's columns."
        )
    return models


def _is_one_model(raw: Any) -> bool:
    return isinstance(raw, str) or (isinstance(raw, list | tuple) and len(raw) == 1)


def _paths(data: Any) -> Sequence[str | os.PathLike[str]] | None:
    if isinstance(data, str | os.PathLike):
        return [data]
    is_list = isinstance(data, list | tuple) and all(isinstance(path, str | os.PathLike) for path in data)
    return data if is_list else None


def is_crossed_names(raw: Any) -> bool:
    return isinstance(raw, tuple) and all(isinstance(name, str | int) for name in raw)


def _names(raw: Any, role: str) -> Names:
    if isinstance(raw, str | int | os.PathLike):  # a path is that of a .npy file
        return str(raw)
    if role == "by" and isinstance(raw, list | tuple):
        raw = [CROSS.join(map(str, each)) if is_crossed_names(each) else each for each in raw]
    listable = isinstance(raw, list | tuple) or type(raw).__name__ == "Index"
    if listable and all(isinstance(name, str | int) for name in raw):
        return [str(name) for name in raw]
    raise InputError(f"With `data=`, `{role}=` must name columns, but is a {type(raw).__name__}. Add it as a column.")


def named_columns(arguments: Arguments) -> dict[str, Any]:
    """The named columns to read. An id that only joins files is not among them, so no result can show it."""
    costs = {f"cost_{kind}": raw for kind, raw in cost_columns(arguments.get("costs")).items()}
    return {
        role: raw
        for role, raw in stated({**arguments, **costs}, NAMED_COLUMNS).items()
        if not (users := NAMED_COLUMNS[role].read_for) or any(_is_given(arguments.get(name)) for name in users)
    }


def _is_given(raw: Any) -> bool:
    """`worst=0` asks for nothing."""
    return raw is not None and not (isinstance(raw, int) and raw == 0)


def column_names_of(arguments: Arguments) -> dict[str, Names]:
    """The named columns among the arguments, where those hold names and not values."""
    columns: dict[str, Names] = {}
    for role, raw in named_columns(arguments).items():
        names = _names(raw, role)
        if not NAMED_COLUMNS[role].several:
            if not isinstance(names, str):
                raise InputError(f"`{role}=` must name one column, not {quoted(raw)}.")
            columns[role] = names
        elif isinstance(names, str) or names:
            columns[role] = (names,) if isinstance(names, str) else tuple(names)
    return columns


def require_roles(truth: Any, models: Models, options: Options) -> None:
    """Values stand alone, in place of a truth and predictions."""
    if options.needs_truth:
        if options.lower_is_better:
            raise InputError("`lower_is_better=` is for `values=`. Every other metric knows its own direction.")
        if any("values" in model for model in models.values()):
            raise InputError("These rows are judged against a truth, so `values=` cannot join them. Keep them apart.")
        return
    if truth is not None:
        raise InputError("The values task has no truth: the examples are already scored. Leave out `truth=`.")
    if options.ignore or options.class_axis:
        name = "ignore" if options.ignore else "class_axis"
        raise InputError(f'`{name}=` needs a truth. Make such values missing, and pass `missing="drop"`.')
    if any("proxy" in model for model in models.values()) and any(len(model) < 2 for model in models.values()):
        raise InputError("Each model needs `values=` and a `proxy=` of its own, under the same name or in one order.")
    for model in models.values():
        if other := next((role for role in model if role not in ("values", "proxy")), None):
            raise InputError(f"The values task takes only `values=`, a score for each example. Leave out `{other}=`.")
        if "values" not in model:
            raise InputError("Pass each example's score as `values=`.")


def engine_of(
    data: Any,
    truth: Any,
    models: Models,
    arguments: Arguments,
    options: Options,
    split: bool = False,
    progress: Callable[[float], None] | None = None,
) -> tuple[Engine, bool]:
    """Where the rows come from, and whether they are in memory, where every score is kept.

    Of `arguments`, it takes the named columns and the options for reading files. With `split`, the lone model stands
    for several: those that `model=` names, or one in each file.
    """
    stacked, drop = arguments.get("model") is not None, options.missing == "drop"
    if stacked and arguments.get("id") is None:
        raise InputError("`model=` needs `id=`, which says which rows of the models are the same example.")
    if not (stacked or has_samples(arguments)):
        return _engine_of(data, truth, models, arguments, options, split, progress)
    from calipers.execution.unstacking import Unstacking, unstacked

    parts = {"": data}
    if split and not stacked:
        from calipers.inputs.files.arrangement import run_names

        if arguments.get("truth_file") is not None:
            raise InputError(
                "Each model has true values of its own. Put them in its file, and leave out `truth_file=`."
            )
        paths = file_for_each_model(_paths(data) or ())
        parts = dict(zip(run_names(paths), paths, strict=True))
    sources = {}
    for name, part in parts.items():
        engine, in_memory = _engine_of(part, truth, models, arguments, options, False, progress)
        if not isinstance(engine, Local):
            return Unstacking.of(engine, split, drop), False  # type: ignore[arg-type]
        sources[name] = engine.source
    return unstacked(sources, split, drop, is_auto(arguments.get("features"))), in_memory


def has_samples(arguments: Arguments) -> bool:
    """Whether rows with the same id are samples of one example."""
    return arguments.get("id") is not None and arguments.get("values") is not None


def _engine_of(
    data: Any,
    truth: Any,
    models: Models,
    arguments: Arguments,
    options: Options,
    file_each: bool = False,
    progress: Callable[[float], None] | None = None,
) -> tuple[Engine, bool]:
    reading, paths = stated(arguments, READING_OPTIONS), _paths(data)
    for name in reading:
        if paths is None:
            raise InputError(f"`{name}=` is for reading files. Leave it out, or pass paths as `data=`.")
    if (row_id := arguments.get("id")) is not None:
        if paths is not None:
            reading["id"] = _names(row_id, "id")
            if not isinstance(reading["id"], str):
                raise InputError(f"`id=` must name one column, not {quoted(row_id)}.")
        elif "id" not in named_columns(arguments):
            users = " or ".join(f"`{name}=`" for name in NAMED_COLUMNS["id"].read_for)
            raise InputError(f"`id=` is for reading files, or goes with {users}. Leave it out, or add that.")
    require_roles(truth, models, options)
    for kind, name in cost_columns(arguments.get("costs")).items():
        if isinstance(name, str) != (data is not None):
            fix = "name a column of it" if data is not None else f"be a number or an array, not {quoted(name)}"
            raise InputError(f"With{'out' * (data is None)} `data=`, the {kind} cost in `costs=` must {fix}.")
    features = arguments.get("features")
    if data is None and is_auto(features):
        raise InputError('`features="auto"` takes the other columns of `data=`. Pass that, or a frame as `features=`.')
    if column_names(features) is not None and data is not None and paths is None:
        engine, in_memory = _engine_of(data, truth, models, {**arguments, "features": None}, options)
        if isinstance(engine, Local) and isinstance(engine.source, InMemory):  # a frame of features beside the table
            engine.source.batch.columns = {**engine.source.batch.columns, **named_arrays({"features": features})}
            return engine, in_memory
    if data is None:
        return Local(InMemory(from_arrays(truth, models, named_columns(arguments), options.needs_truth))), True
    request = Request(
        None if truth is None else _names(truth, "truth"),
        {name: {role: _names(raw, role) for role, raw in model.items()} for name, model in models.items()},
        column_names_of(arguments),
        options.task,
        options.classes,
        options.ignore,
    )
    if paths is not None:
        source = (open_model_files if file_each else open_files)(paths, request, FileOptions(**reading), progress)
        return Local(source), False
    if type(data).__module__.partition(".")[0] in ("dask", "dask_expr", "pyspark"):
        from calipers.execution.engines import engine_for

        return engine_for(data, request), False
    if is_stream(data):
        return Local(open_stream(data, request)), False
    return Local(from_table(data, request)), True
