"""The Triton kernels without a GPU: run by Triton's interpreter, and compiled for Hopper."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

triton = pytest.importorskip("triton")

FLOAT_ARGUMENTS = {"eps": "fp32", "scale": "fp32", "partial": "*fp32", "log_sums": "*fp32", "position": "*i32"}
PROJECT = {"OUTPUTS": 18944, "INPUTS": 3584, "ROWS": 2, "COLUMNS": 1024}
ATTEND = {"GROUP": 7, "PADDED_GROUP": 16, "KV_HEADS": 4, "SIZE": 128, "CAPACITY": 32768, "SPLITS": 32, "BLOCK": 64}


def test_the_fused_step_gives_the_torch_steps_logits_and_cache():
    script = Path(__file__).with_name("interpreted_step.py")
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": str(script.parents[2])}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    errors = [float(line) for line in done.stdout.split()]
    assert len(errors) == 8 and all(error < 1e-3 for error in errors), done.stderr


@pytest.mark.parametrize(
    ("name", "constants"),
    [
        ("project_kernel", PROJECT | {"NORMED": True, "GATED": True, "ADDS": False}),
        ("project_kernel", PROJECT | {"NORMED": False, "GATED": False, "ADDS": True}),
        ("attend_kernel", ATTEND),
        ("join_kernel", {"SIZE": 128, "SPLITS": 32}),
    ],
)
def test_each_kernel_compiles_for_hopper_in_bfloat16(name, constants):
    from triton.backends.compiler import GPUTarget

    from vlm_inspector.inference.nvila import kernels

    kernel = kernels.project_kernel.fn if name == "project_kernel" else getattr(kernels, name)
    signature = {
        argument: "constexpr" if argument in constants else FLOAT_ARGUMENTS.get(argument, "*bf16")
        for argument in kernel.arg_names
    }
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
