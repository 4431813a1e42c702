"""One forward path for every model: the stock transformers layers, over packed sequences."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D
from transformers.utils.logging import disable_progress_bar

from model_service import attention
from model_service.attention import Batch, Piece
from model_service.jobs import Trace
from model_service.kernels.attention import SCALE_SLOTS, kernel_for
from model_service.kernels.simd import GROUP
from model_service.sampling import Prediction
from model_service.sequence import Shape
from model_service.settings import MAX_CONTEXT

# Plain causal attention and a plain output matrix, each tested against transformers.
ARCHITECTURES = ("gpt2", "llama", "qwen2", "qwen3")


class Network:
    def __init__(self, folder: Path, vocabulary_size: int, *, plain: bool = False) -> None:
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        model = _load(folder).to(device).requires_grad_(False)
        config = model.config
        layers, heads, width = (
            config.num_hidden_layers,
            config.num_attention_heads,
            config.hidden_size,
        )
        kv_heads = getattr(config, "num_key_value_heads", heads)
        dim = getattr(config, "head_dim", width // heads)
        has_avx2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
        fast = device.type == "cpu" and has_avx2 and width % GROUP == dim % 16 == 0 and not plain

        self.figures = {
            "parameters": model.num_parameters(),
            "layers": layers,
            "heads": heads,
            "width": width,
            "head_width": dim,
            "inner": getattr(config, "intermediate_size", None) or config.n_inner or 4 * width,
            "positions": config.max_position_embeddings,
            "vocabulary": vocabulary_size,
        }
        self.key = str(folder)
        self.body = model.base_model
        self.final_norm = self.body.ln_f if config.model_type == "gpt2" else self.body.norm
        self.nbytes = estimate_bytes(folder)
        self.head = Head(model.lm_head.weight[:vocabulary_size], self.final_norm.weight, fast)
        self.kernel = kernel_for(heads, kv_heads, dim) if fast else None
        slots, dtype = (dim + SCALE_SLOTS, torch.int16) if fast else (dim, torch.float32)
        self.shape = Shape(layers, kv_heads, slots, width, dtype, device)
        for parent in list(self.body.modules()):
            for name, child in list(parent.named_children()):
                setattr(parent, name, _quicker(child, fast))
        if fast:  # What is left points into the weights file, and would keep all of it mapped.
            for parameter in self.body.parameters():
                parameter.data = parameter.data.clone()
        self.embeddings = model.get_input_embeddings().weight[:vocabulary_size].cpu().numpy()

    def check(self, ids: list[int]) -> None:
        """Refuse an input that would fail the whole pass that it shares with others."""
        if not 0 < len(ids) <= MAX_CONTEXT or min(ids) < 0 or max(ids) >= len(self.embeddings):
            raise ValueError(f"An input must be 1 to {MAX_CONTEXT} of the model's tokens.")

    def extend(self, pieces: list[Piece]) -> None:
        """Append each piece to its sequence, in one pass."""
        batch, device = Batch(pieces, self.kernel), self.shape.device
        output = self.body(
            input_ids=torch.tensor([[t for piece in pieces for t in piece.ids]], device=device),
            position_ids=torch.tensor(batch.rows[None, :, 2], device=device),
            use_cache=False,
            output_hidden_states=bool(batch.traced),
            batch=batch,
        )
        hidden = output.last_hidden_state[0]
        for piece, rows, positions in batch.spans:
            piece.sequence.hidden[positions] = hidden[rows]
            piece.sequence.ids += piece.ids
            if piece.traced:
                piece.states = [state[0, rows.stop - 1] for state in output.hidden_states[1:-1]]

    def trace(self, piece: Piece) -> Trace:
        last = piece.sequence.hidden[len(piece.sequence.ids) - 1]
        states = torch.stack([*map(self.final_norm, piece.states), last])
        return Trace(self.head.predict(states), torch.stack(piece.attention).cpu().numpy())


class Head:
    """The output matrix, from final hidden states to predictions.

    GPT-2's rows share a large mean, and its final norm blows a few features up. Softmax ignores
    the first and the product ignores the second, but rounding ignores neither, so both are taken
    out beforehand.
    """

    def __init__(self, weight: Tensor, gain: Tensor, fast: bool) -> None:
        self.mean = weight.mean(0)
        self.spread = gain.abs().sqrt().clamp(min=0.5)
        balanced = (weight - self.mean).mul_(self.spread)
        self.multiply = _int16_linear(balanced) if fast else lambda rows: rows @ balanced.T

    def predict(self, hidden: Tensor) -> list[Prediction]:
        logits = self.multiply((hidden / self.spread)[None])[0]
        logprobs = logits.log_softmax(-1)
        shifts = logits[:, 0] - logprobs[:, 0] + (hidden * self.mean).sum(-1)
        return list(map(Prediction, logprobs.cpu().numpy(), shifts.tolist()))


class Skipped(nn.Module):
    """Like `nn.Identity`, without the cost of looking for hooks."""

    def __call__(self, rows: Tensor) -> Tensor:
        return rows


def estimate_bytes(folder: Path) -> int:
    """The memory that a model will take: 17 bits a weight, and its embeddings again in float32."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    with torch.device("meta"):
        skeleton = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    return int(skeleton.num_parameters() * 17 / 8 + 4 * config.vocab_size * config.hidden_size)


def _load(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type not in ARCHITECTURES:
        supported = ", ".join(ARCHITECTURES)
        raise ValueError(f"its architecture is {config.model_type}, not one of {supported}")
    if config.max_position_embeddings < MAX_CONTEXT:
        raise ValueError(f"it reads fewer than {MAX_CONTEXT} tokens")
    disable_progress_bar()
    return AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation=attention.NAME,
        use_safetensors=True,
        trust_remote_code=False,
    )


def _quicker(module: nn.Module, fast: bool) -> nn.Module:
    if isinstance(module, NewGELUActivation):
        return nn.GELU("tanh")  # The same function, in one operation.
    if isinstance(module, nn.Dropout):
        return Skipped()
    if fast and isinstance(module, nn.Linear | Conv1D):
        weight = module.weight.T if isinstance(module, Conv1D) else module.weight
        if weight.shape[1] % GROUP == 0:
            return _int16_linear(weight, module.bias)
    return module


def _int16_linear(weight: Tensor, bias: Tensor | None = None) -> nn.Module:
    from model_service.kernels.linear import Int16Linear  # Importing compiles it, for x86 alone.

    return Int16Linear(weight, bias)
