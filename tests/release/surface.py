"""How to observe fairrec's public surface. `0.1.0.json` holds what release 0.1.0 gave, and is never regenerated."""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import pandas as pd

import fairrec_cli as fr
from fairrec_cli.cli.main import fairrec as program

JSON_COMMANDS = [
    "prepare ratings.csv --sensitive gender --name shop",
    "run shop --method baseline --method mean-matching --method ldt --epochs 3 --predictions held-out.csv",
    "run shop --method shared --tune --factors 2 --reg 1 --epochs 3",
    "train shop --method quantile --epochs 3 --output model.npz",
    "predict model.npz pairs.csv --output predicted.csv",
    "rank --relevance relevance.csv --method block-ascent --keep-utility 0.95 --lists lists.csv --policy policy.csv"
    " --attributes items.csv --sensitive seller --evaluate served.csv",
    "rank --model model.npz --method sinkhorn --positions 3",
    "audit scores.csv --sensitive gender --by genre",
    "adjust scores.csv --sensitive gender --method ldt --output fair.csv",
    "report shop",
]
WRITTEN_TABLES = ["held-out.csv", "predicted.csv", "lists.csv", "policy.csv", "fair.csv", "report.csv"]


def parameters(function):
    """Each parameter's name, kind and default. The keywords that `**` stands for are spelled out."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = parameter.annotation.__args__
            found += [[name, "KEYWORD_ONLY", "optional"] for name in keywords.__annotations__]
        elif parameter.name != "self":
            default = "required" if parameter.default is parameter.empty else repr(parameter.default)
            found.append([parameter.name, parameter.kind.name, default])
    return found


def library(name):
    """The parameters of a public function or method, such as `Model.save`. A class or a property has none."""
    assert name.split(".")[0] in fr.__all__
    value = attrgetter(name)(fr)
    return parameters(value) if inspect.isfunction(value) else []


def commands():
    """Every flag and argument of every command, with how it is given."""
    return {
        name: {
            spelling: {
                "values": 0 if getattr(parameter, "is_flag", False) else parameter.nargs,
                "repeats": parameter.multiple,
                "required": parameter.required,
                "choices": list(getattr(parameter.type, "choices", [])),
            }
            for place, parameter in enumerate(command.params)
            for spelling in (parameter.opts if parameter.param_type_name == "option" else [f"argument {place + 1}"])
        }
        for name, command in {"": program, **program.commands}.items()
    }


def key_paths(value, path=""):
    """Every key of a JSON value with the type that it holds, such as `[].per_fold[].mae: number`."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in key_paths(item, f"{path}.{key}")}
    if isinstance(value, list) and value:
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    kind = {bool: ": boolean", int: ": number", float: ": number", str: ": text"}.get(type(value), "")
    return {path, path + kind}


def outputs(fairrec):
    """The JSON keys and table columns that commands and functions give on the example files."""
    keys = {line: key_paths(fairrec.json(line)) for line in JSON_COMMANDS}
    fairrec("report --format csv --output report.csv")
    columns = {name: list(pd.read_csv(name)) for name in WRITTEN_TABLES}
    task, ranking = fr.load_task("shop"), fr.rank("relevance.csv", "block-ascent")
    returned = {
        "cross_validate": fr.cross_validate(task, "ldt", epochs=3),
        "score_external": fr.score_external(task, fr.folds(task).assign(prediction=3.0), "mine"),
        "audit": fr.audit("scores.csv", "gender"),
        "Ranking.record": ranking.record,
        "Ranking.evaluate": ranking.evaluate("served.csv"),
    }
    keys |= {name: key_paths(json.loads(json.dumps(value, allow_nan=False))) for name, value in returned.items()}
    frames = {
        "Task.ratings": task.ratings(),
        "folds": fr.folds(task),
        "Model.predict": fr.load_model("model.npz").predict(Path("pairs.csv")),
        "Ranking.policy": ranking.policy(),
        "Ranking.lists": ranking.lists(),
    }
    columns |= {name: list(frame) for name, frame in frames.items()}
    return {"keys": {name: sorted(paths) for name, paths in keys.items()}, "columns": columns}
