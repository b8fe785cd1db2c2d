"""The command of a script that trains, with its arguments as a YAML config would give them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.kit.scripts.shell import Command, Shell
from vlm_inspector.recipes.kit.scripts.surroundings import Surroundings
from vlm_inspector.recipes.kit.scripts.words import is_integer, unknowns_in

LLAMAFACTORY = "llamafactory-cli train"
_LAUNCHER = re.compile(
    r"python[\d.]*|torchrun|accelerate|deepspeed|nohup|setsid|env|exec|time|timeout|nice|stdbuf|unbuffer|taskset"
    r"|numactl|sudo|srun|mpirun|uv|poetry|pixi|conda|mamba|micromamba|ray|.*\0"
).fullmatch
# A program, a module or a file, with dots for its slashes, and the word after it.
_SWIFT = re.compile(
    r"(?:^|\.)(?:(swift|megatron) |swift\.cli\.(?:(_megatron)\.)?(?:main(?:\.py)? )?)(sft|rlhf|pt)(?:\.py)?( .*)?$",
    re.DOTALL,
).search
_LLAMAFACTORY = re.compile(r"(^|\.)(llamafactory-cli|lmf|llamafactory\.cli) train$").search
_LLAMAFACTORY_FILE = re.compile(r"(^|/)(src/train|llamafactory/launcher)\.py$").search
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")

# Settings that change neither rows nor tokens. Any other must be known.
_HARMLESS = re.compile(
    r"(^|_)(output|save|logging|log|report|run_name|wandb|swanlab|tensorboard|hub|lr|learning_rate|warmup|decay|grad"
    r"|gradient|lora|freeze|optim|adam|deepspeed|fsdp|ddp|dtype|bf16|fp16|workers|proc|epochs|steps|iters|interval"
    r"|resume|beta|rank|port|host|timeout|vllm|tuner_type|train_type|finetuning_type|cache_dir)(_|$)"
).search
_is_media_variable = re.compile(
    r"PIXELS|TOKEN|FPS|FRAME|^(ROOT_)?IMAGE_|^VIDEO_|AUDIO|MAX_RATIO|(MERGE|INPUT|PATCH)_SIZE|MAX_NUM$|_NUMS$|BBOX"
    r"|SEQ_LEN|SAMPLING_RATE|QWENVL"
).search
_SECRET = re.compile(r"(^|_)TOKEN$").search
_TEXT_KEYS = ("system", "default_system", "response_prefix", "model", "model_name_or_path", "run_name", "output_dir")
_is_fraction = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?", re.IGNORECASE).fullmatch


@dataclass
class Training:
    command: str  # swift or megatron with sft, rlhf or pt; or LLAMAFACTORY
    values: dict[str, Any]
    environment: dict[str, str]
    folder: Path | None
    unset: list[str]


def training_in(settings: Surroundings) -> Training:
    shell = Shell(settings)
    try:
        shell.follow_file(settings.path)
        trainings = [found for at in range(len(shell.commands)) if (found := _training(settings, shell.commands, at))]
    except InspectorError as error:
        raise settings.error(str(error).removeprefix(f"{settings.path.name}: ")) from None
    except RecursionError:
        raise settings.error("It is nested too deeply, or calls itself. Keep only the training command.") from None
    if not trainings:
        raise settings.error(
            "It has no swift sft, swift rlhf, swift pt, megatron sft or llamafactory-cli train. Give the script that "
            "has, or its YAML. For a Python script of your own, run: vlm-inspector preflight -- python train.py"
        )
    first, *others = map(_what_matters, trainings)
    if differing := sorted({key for other in others for key in first | other if first.get(key) != other.get(key)}):
        raise settings.error(
            f"It has {len(trainings)} training commands, which differ in {', '.join(differing[:8])}. Put each in a "
            "script of its own."
        )
    model = "model_name_or_path" if trainings[0].command == LLAMAFACTORY else "model"
    if model not in trainings[0].values:
        raise settings.error(f"It names no model. Add --{model} with the checkpoint's folder or its name on the Hub.")
    if inherited := sorted(shell.inherited - {"HOME", "PATH", "PYTHONPATH", "LD_LIBRARY_PATH"}):
        settings.notes.append(f"The script takes {', '.join(inherited)} from the environment.")
    settings.notes[:] = dict.fromkeys(settings.notes)
    return trainings[0]


def _what_matters(training: Training) -> dict[str, object]:
    values = {key: value for key, value in training.values.items() if not _HARMLESS(key)}
    variables = {name: value for name, value in training.environment.items() if _matters(name)}
    return {"the command": training.command, "the folder": training.folder, **values, **variables}


def _matters(variable: str) -> bool:
    return bool(_is_media_variable(variable) and not _SECRET(variable))


def _training(settings: Surroundings, commands: list[Command], at: int) -> Training | None:
    command = commands[at]
    if not (entry := _entry(command.words)):
        return None
    name, start = entry
    if at + 1 < len(commands) and (stray := commands[at + 1].words[0]).startswith("--"):
        raise InspectorError(
            f"The command ends before {stray}, so the trainer does not get that or what follows. End each line with a "
            "backslash and nothing after it, and take comments and empty lines out of the command."
        )
    given = dict(word.split("=", 1) for word in command.words[:start] if re.match(r"[A-Z_][A-Z_\d]*=", word))  # to env
    environment = {}
    for variable, value in (command.environment | given).items():
        if not unknowns_in(value):
            environment[variable] = value
        elif _matters(variable):
            raise _unresolved(variable, value)
    if lost := [variable for variable in command.unexported if _matters(variable) and variable not in given]:
        settings.notes.append(f"The script sets {', '.join(lost)} without export, so the trainer does not see that.")
    values = _values(settings, name, command.words[start:], command.folder)
    return Training(name, values, environment, command.folder, command.unset)


def _entry(words: list[str]) -> tuple[str, int] | None:
    """The trainer's command, and where its arguments start."""
    for at, word in enumerate(words if _LAUNCHER(PurePosixPath(words[0]).name) else words[:1]):
        pair = " ".join([word.replace("/", "."), *words[at + 1 : at + 2]])
        if found := _SWIFT(pair):
            program = "megatron" if found[2] else found[1] or "swift"
            return f"{program} {found[3]}", at + (1 if found[4] is not None else 2)
        if _LLAMAFACTORY(pair):
            return LLAMAFACTORY, at + 2
        if _LLAMAFACTORY_FILE(word) and (pair.endswith(_CONFIG_SUFFIXES) or "--template" in words):
            return LLAMAFACTORY, at + 1
    return None


def _values(settings: Surroundings, command: str, arguments: list[str], folder: Path | None) -> dict[str, Any]:
    if "--config" in arguments[:-1] and command != LLAMAFACTORY:  # as ms-swift 3 has it, and its Ray runs
        at = arguments.index("--config")
        arguments = [arguments[at + 1], *arguments[:at], *arguments[at + 2 :]]
    values: dict[str, Any] = {}
    if has_file := bool(arguments) and not arguments[0].startswith("--"):
        name, *arguments = arguments
        if unknowns_in(name):
            raise _unresolved("Its config", name)
        if not name.endswith(_CONFIG_SUFFIXES):
            raise InspectorError(f"{command} takes a YAML file or --settings, not {name!r}. Correct that.")
        values = settings.mapping_in(settings.require("The command", name, folder))
    are_overrides = has_file and command == LLAMAFACTORY
    for key, words in (_overrides(arguments) if are_overrides else _flags(arguments)).items():
        if any(map(unknowns_in, words)):
            if not _HARMLESS(key) or len(words) > 1:  # a second word may hold any setting
                raise _unresolved(key, "".join(words))
            values.pop(key, None)
            settings.notes.append(f"{key} is left out, since {unknowns_in(words[0])[0]} is not known.")
        elif are_overrides:
            values[key] = _override(key, words[0])
        elif not words and key.startswith("no_") and key != "no_cuda" and not command.startswith("megatron"):
            values[key.removeprefix("no_")] = False
        else:
            typed = [word if key in _TEXT_KEYS else _typed(word) for word in words] or [True]
            values[key] = typed if len(typed) > 1 else typed[0]
    return values


def _flags(arguments: list[str]) -> dict[str, list[str]]:
    """As argparse reads them: the last of two wins."""
    flags: dict[str, list[str]] = {}
    words: list[str] = []
    for word in arguments:
        if flag := re.fullmatch(r"--([\w.-]+)(?:=(.*))?", word, re.DOTALL):
            words = flags[flag[1].replace("-", "_")] = [] if flag[2] is None else [flag[2]]
        elif flags:
            words.append(word)
        else:
            raise InspectorError(f"{word.replace(chr(0), '')!r} belongs to no setting. Write --name value.")
    return flags


def _overrides(arguments: list[str]) -> dict[str, list[str]]:
    overrides = {}
    for word in arguments:
        key, sign, value = word.partition("=")
        if unknowns_in(key):
            raise _unresolved("The command", key)
        if not sign or key.startswith("-"):
            raise InspectorError(f"After a YAML file, LLaMA-Factory takes no {word!r}. Write name=value.")
        overrides[key] = [value]
    return overrides


def _override(key: str, text: str) -> object:
    try:
        return float(text) if _is_fraction(text) else yaml.safe_load(text)
    except (yaml.YAMLError, ValueError):
        raise InspectorError(f"The value of {key} is not YAML. Put it in quotes that the shell keeps.") from None


def _typed(word: str) -> object:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    if is_integer(word) or _is_fraction(word):
        return int(word) if is_integer(word) else float(word)
    try:
        return json.loads(word) if word.startswith("{") else word
    except ValueError:
        return word


def _unresolved(what: str, text: str) -> InspectorError:
    needed = unknowns_in(text)[0]
    remedy = "Write its value into the script"
    if variable := re.fullmatch(r"\$([A-Za-z_]\w*)", needed):
        remedy += f", or set it first: {variable[1]}=... vlm-inspector ..."
    elif re.fullmatch(r"\$\d", needed):
        remedy += f", or give it a default: ${{{needed[1]}:-...}}"
    else:
        remedy += "."
    return InspectorError(f"{what} needs {needed}, which cannot be told without running the script. {remedy}")
