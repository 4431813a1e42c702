"""The peer: GPT-2 in F16 on llama.cpp's server."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
import numpy as np
from safetensors.numpy import load_file

from model_service.download import fetch
from model_service.library import DEFAULT_SOURCE
from tests.server import free_port, wait_for

# Each is run, and the fastest counts.
VARIANTS = ("-fa off", "-fa on", "-fa off --spec-type ngram-simple", "-fa on --spec-type ngram-mod")


def write_model(path: Path) -> Path:
    folder = fetch(DEFAULT_SOURCE)
    config = json.loads((folder / "config.json").read_bytes())
    bpe = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    writer.add_token_types(
        [gguf.TokenType.NORMAL] * (len(bpe["vocab"]) - 1) + [gguf.TokenType.CONTROL]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in bpe["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(".attn.bias"):  # The causal mask.
            continue
        if tensor.ndim == 2 and name != "wpe.weight":
            tensor = np.ascontiguousarray(tensor if name == "wte.weight" else tensor.T, np.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def serving(program: Path, model: Path, users: int, variant: str) -> Iterator[str]:
    port, threads = free_port(), len(os.sched_getaffinity(0))
    flags = f"--port {port} -t {threads} -np {users} -c {512 * users} --min-p 0 {variant}".split()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([program, "-m", model, *flags], stdout=quiet, stderr=quiet)
    url = f"http://127.0.0.1:{port}"

    def is_ready() -> bool:
        if process.poll() is not None:
            raise ChildProcessError(f"llama-server did not start with {variant}")
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success
        return False

    try:
        wait_for(is_ready, 60)
        yield url
    finally:
        process.kill()
        process.wait()
