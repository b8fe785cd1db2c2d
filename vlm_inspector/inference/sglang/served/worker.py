# mypy: ignore-errors
"""Holds SGLang's Engine, which kills the process that calls it when a request or a start goes wrong.

It runs under any interpreter that has SGLang, so it imports nothing of this project and trades only plain values.
"""

import sys
import uuid
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

SIDE = 448
# SGLang imports these on a CPU, though plain decoding calls none of them.
CPU_KERNELS = (
    "assign_draft_cache_locs_contiguous_cpu",
    "assign_extend_cache_locs_cpu",
    "assign_req_to_token_pool_cpu",
    "build_tree_kernel_efficient_cpu",
    "copy_all_layer_kv_cache_cpu",
    "fill_accept_out_cache_loc_cpu",
    "fill_bonus_tokens_cpu",
    "verify_tree_greedy_cpu",
)


def prompt(request):
    arguments = {"input_ids": request["ids"]}
    if request["views"]:
        views = np.frombuffer(request["views"], np.uint8).reshape(-1, SIDE, SIDE, 3).transpose(0, 3, 1, 2)
        images = {"format": "processor_output", "pixel_values": views.astype(np.float32, order="C") / 127.5 - 1}
        arguments["image_data"] = [images | ({"block_sizes": request["blocks"]} if request["blocks"] else {})]
    return arguments


def generate(engine, request, connection):
    name, sent = uuid.uuid4().hex, 0
    for chunk in engine.generate(**prompt(request), sampling_params=request["sampling"], stream=True, rid=name):
        for token in chunk["output_ids"][sent:]:
            connection.send(("item", token))
            sent += 1
        if connection.poll() and connection.recv():  # only a cancellation can come now
            engine.tokenizer_manager.abort_request(name)


def predict(engine, request, connection):
    start = request["indices"][0] - 1
    found = engine.generate(
        **prompt(request),
        sampling_params={"temperature": 0, "max_new_tokens": 0},
        return_logprob=True,
        logprob_start_len=start,
        top_logprobs_num=request["top"],
    )["meta_info"]
    for index in request["indices"]:
        likeliest = found["input_top_logprobs"][index - start] if request["top"] else []
        loss = -found["input_token_logprobs"][index - start][0]
        connection.send(("item", (float(loss), [(int(token), float(log)) for log, token, _ in likeliest])))


def serve(engine, connection):
    while True:
        connection.send(("end", None))
        method = "cancel"
        while method == "cancel":  # one may cross with the end of its request
            method, request = connection.recv()
        try:
            {"generate": generate, "predict": predict}[method](engine, request, connection)
        except ValueError as error:
            connection.send(("error", str(error)))


def main():
    connection = Connection(int(sys.argv[1]))
    settings = connection.recv()
    if settings["device"] == "cpu" and find_spec("sgl_kernel") is None:
        Path(__file__).with_name("sgl_kernel.py").write_text(" = ".join([*CPU_KERNELS, "None\n"]))
    import sglang

    engine = sglang.Engine(**settings)
    try:
        serve(engine, connection)
    except (EOFError, ConnectionError):  # the app has gone
        engine.shutdown()


if __name__ == "__main__":
    main()
