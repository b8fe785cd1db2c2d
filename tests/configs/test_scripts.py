import json
import random
import shutil
import subprocess

import pytest

from tests.support import write_image
from vlm_inspector import audit
from vlm_inspector.configs import read_config
from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.kit.scripts.shell import Shell
from vlm_inspector.recipes.kit.settings import Settings

MODEL = "Qwen/Qwen3-VL-4B-Instruct"
SFT = f"swift sft --model {MODEL}"
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="Bash is the judge")


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAX_PIXELS", "DATA", "A", "B", "C", "U"):
        monkeypatch.delenv(name, raising=False)

    def write(text, name="train.sh"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def write_rows(folder):
    folder.mkdir(exist_ok=True)
    write_image(folder / "cat.jpg")
    turns = [{"role": "user", "content": "<image>What?"}, {"role": "assistant", "content": "A cat."}]
    (folder / "train.jsonl").write_text(json.dumps({"messages": turns, "images": ["cat.jpg"]}))


def assert_read_as_by_bash(script, text):
    """`show` is a program that prints what it was given."""
    path = script(text)
    script('#!/bin/sh\nprintf "%s\\0" "$MAX_PIXELS" "$@"\n', "show").chmod(0o755)
    printed = subprocess.run(["bash", path], env={"PATH": f"{path.parent}:/usr/bin:/bin"}, capture_output=True).stdout
    settings = Settings(script(SFT, "other.sh"), None)
    settings.path = path
    shell = Shell(settings)
    shell.follow_file(path)
    shown = [command for command in shell.commands if command.words[0] == "show"]
    read = [word for command in shown for word in (command.environment.get("MAX_PIXELS", ""), *command.words[1:])]
    assert printed
    assert read == printed.decode().split("\0")[:-1]


@needs_bash
@pytest.mark.parametrize(
    "text",
    [
        "MAX_PIXELS=1 \\\nB=2 \\\nshow --a 1 \\\n  --b a\\\nb\nshow",
        "MAX_PIXELS=1\nshow\nexport MAX_PIXELS\nshow\nunset MAX_PIXELS\nshow",
        "A=1 MAX_PIXELS=2\nif true; then show $A; fi",
        "MAX_PIXELS=1 \\\n# why\nB=2 \\\nshow",
        "set -ea\nMAX_PIXELS=$((1280 * 28 * (20 + 8)))\nshow",
        "A=a; B=b; C=$A/$B-c; show $A/$B-c $A/x/$B.json $C ${A}_x \"$A $B\" '$A' \\$A a#1 $A#2",
        'show ${U:-a b} "${U:-a b}" "${U-"x y"}" ${U:+x} "${U:-}" ${B:=3} $B ${B:+--b $B} ${1:-d} "$@"',
        ': "${A:=3}"; show "$A" "" " " "a\n $A b" "\\"q\\" \\n $" $\'a\\n\' 猫 " $A  $A "',
        'A=(--a "x y" # why\n  --b 2)\nA+=(z)\nB=()\nshow "${A[@]}" ${A[@]} "${A[*]}" ${A[1]} $A "${B[@]}"',
        'A="--a 1 \\\n  --b 2"\nA+=" --c"\nshow $A "$A"',
        "A=x/y/z.tar.gz; show ${A##*/} ${A#*/} ${A%.*} ${A%%.*} ${A/y/q} ${A//z/} ${A^^} $(basename $A .gz)",
        "A=2; show $(expr 16 / $A) `expr 1 + 2` $(dirname a/b) $(echo a b) $((A + 1))",
        'A="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"; show "$A" $PWD',
        "show --a 1 `# why` \\\n --b '{\"a\": 1}' > /dev/stdout 2>&1 --c 3 | cat",
        'if [ -z "$U" ]; then A=1; else A=2; fi; [[ $A == 2 || $A -gt 5 ]] && B=x || B=y; show $A $B',
        'A=b; if [ "$A" = a ]; then B=1; elif [ "$A" != c ]; then B=2; else B=3; fi; show $B',
        "A=b; case $A in a) B=1;; b|c) B=2;; *) B=3;; esac; show $B; for C in 1 2; do show $C; done",
        'run() { local A=$1; show "$A" "$@"; }\nrun a "b c"\n(B=1); show ${B:-none}\nexit 0\nshow late',
        'C="MAX_PIXELS=3 show --a 1"\nC+=" --b \'x y\'"\neval "$C"',
        "cat > /dev/null <<E\nit's $A\nE\n# don't\nA=1; show $A/$A-x *.sh '*.sh' *.none",
    ],
)
def test_commands_get_the_words_that_bash_gives_them(script, text):
    script(SFT, "other.sh")
    assert_read_as_by_bash(script, text)


@needs_bash
def test_random_words_are_split_as_by_bash(script):
    pieces = ["$A", "${B}", '"$A"', "'$B'", "/", "-", ".", "=", ":", "\\ ", '"q r"', "${U:-$B}", " ", " ", " \\\n"]
    draw = random.Random(0)
    lines = ["show x" + "".join(draw.choices(pieces, k=8)) + " end" for _ in range(200)]
    assert_read_as_by_bash(script, "\n".join(["A='a  b' B=c", *lines]))


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_script_is_audited_with_its_variables(script, tmp_path, saved):
    write_rows(tmp_path)
    path = script(saved(f"MAX_PIXELS=1003520 \\\n{SFT} \\\n  --dataset train.jsonl \\\n  --max_length 2048\n"))
    config = read_config(path)
    assert (config.options["image_max_token_num"], config.options["max_length"], config.notes) == (980, 2048, [])
    assert audit(path).rows == 1


@pytest.mark.parametrize(
    ("start", "command"),
    [
        ("nohup swift rlhf", "swift rlhf"),
        ("/opt/env/bin/megatron sft", "megatron sft"),
        ("torchrun --nproc_per_node $(nproc) swift/cli/sft.py", "swift sft"),
        ("python3 -m swift.cli.main pt", "swift pt"),
        ("$PYTHON -m swift.cli._megatron.rlhf", "megatron rlhf"),
        ("echo swift rlhf; srun env A=1 swift sft", "swift sft"),
    ],
)
def test_the_command_is_found_behind_a_launcher(script, start, command):
    flags = "--model m --dataset a b --max-length=9 --lr 1e-4 --packing --strict False"
    flags += " --system 007 --columns '{\"a\":1}'"
    settings = Settings(script(f"{start} {flags} 2>&1 | tee log &"), None)
    assert settings.command == command
    assert settings.values == {
        "model": "m",
        "dataset": ["a", "b"],
        "max_length": 9,
        "lr": 1e-4,
        "packing": True,
        "strict": False,
        "system": "007",
        "columns": {"a": 1},
    }


def test_overrides_win_over_the_yaml(script):
    script("model_name_or_path: m\ncutoff_len: 1\ntemplate: t", "lf.yaml")
    values = Settings(script("llamafactory-cli train lf.yaml cutoff_len=2 dataset=a,b packing=true"), None).values
    assert values == {"model_name_or_path": "m", "cutoff_len": 2, "template": "t", "dataset": "a,b", "packing": True}
    script(f"model: {MODEL}\nmax_length: 1\nENV: {{FPS: 1, MAX_PIXELS: 1024}}", "swift.yaml")
    script("export FPS=3", "common.sh")
    options = read_config(
        script("source common.sh\nmegatron sft swift.yaml --max_length 200 --micro_batch_size 1")
    ).options
    assert [options[name] for name in ("max_length", "fps", "padding_free")] == [200, "3", True]


def test_paths_start_where_the_script_goes(script, tmp_path):
    write_rows(tmp_path)
    write_rows(tmp_path / "run")
    [entry] = read_config(script(f"cd run && {SFT} --dataset train.jsonl")).datasets.entries
    assert (entry.file, entry.trainer_folders) == (str(tmp_path / "run/train.jsonl"), (str(tmp_path / "run"),))


def test_only_the_operator_lends_the_environment(script, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "secret")
    monkeypatch.setenv("MAX_PIXELS", "4096")
    path = script(f"unset MAX_PIXELS\n{SFT} --dataset $DATA")
    assert Settings(path, None).values["dataset"] == "secret"
    assert "image_max_token_num" not in read_config(path).options
    with pytest.raises(InspectorError, match=r"dataset needs \$DATA"):
        Settings(path, [tmp_path])


def test_a_visitor_reads_nothing_outside_the_allowed_folders(script, tmp_path):
    (tmp_path / "upload").mkdir()
    script("A=secret", "private.sh")
    path = script(f"cd ..; source ../private.sh\n{SFT} --dataset ${{A:-none}} ../*.sh", "upload/train.sh")
    assert Settings(path, [tmp_path / "upload"]).values["dataset"] == ["none", "../*.sh"]


def test_nothing_is_run_and_what_changes_no_token_is_a_note(script, tmp_path):
    config = read_config(script(f"touch ran\nMAX_PIXELS=4096\n{SFT} --output_dir out/$(touch ran)"))
    assert not (tmp_path / "ran").exists()
    assert "image_max_token_num" not in config.options
    assert "MAX_PIXELS without export" in config.notes[0]
    assert "output_dir is left out, since $(touch ran)" in config.notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{SFT} --dataset $DATA/a.jsonl", r"dataset needs \$DATA.*DATA=\.\.\. vlm-inspector"),
        (f"{SFT} --dataset $1", r"dataset needs \$1.*default"),
        (f"{SFT} --learning_rate 1 $U", r"needs \$U"),
        (f"MAX_PIXELS=$(cat size) {SFT}", r"MAX_PIXELS needs \$\(cat size\)"),
        (f"A=1; if [ -f x ]; then A=2; fi; {SFT} --max_length $A", r"\$A, which depends on `if \[ -f x"),
        (f"{SFT} \\\n # --packing true \\\n --max_length 9", "ends before --max_length"),
        (f"{SFT} \\ \n --max_length 9", "ends before --max_length"),
        (f"for A in a b; do {SFT} --dataset $A; done", "2 training commands, which differ in dataset"),
        (f"swift rlhf --rlhf_type ppo --model {MODEL}", "rlhf_type: 'ppo'.*--trainer-python PATH"),
        (f"swift pt --model {MODEL}", "use_chat_template.*--trainer-python PATH"),
        ("swift sft --model google/gemma-3-4b-it", "--trainer-python PATH"),
        ("megatron sft --load converted", "Add --model"),
        ("lmf train none.yaml", "^train.sh: The command needs none.yaml"),
        ("python train.py", "preflight"),
        (f'{SFT} --system "open', "bash -n"),
        ("f() { f; }; f", "calls itself"),
        ("A=x\n" + "A=$A$A\n" * 40, "grow past"),
        ("A='1 2 3 4 5 6 7 8 9'\n" + "for B in $A; do " * 9 + "C=1" + "; done" * 9, "10,000 steps"),
    ],
)
def test_a_refusal_names_the_cause(script, text, cause):
    with pytest.raises(InspectorError, match=cause):
        read_config(script(text))


def test_without_the_parser_the_message_has_its_install_line(script, monkeypatch):
    monkeypatch.setattr("vlm_inspector.errors.find_spec", lambda module: None)
    with pytest.raises(InspectorError, match="pip install tree-sitter tree-sitter-bash"):
        read_config(script(SFT))
