"""`embedding MODEL TEXTS OUT` writes a unit vector for each of a JSON list of texts."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Padding, Tokenizer, Truncation

_BATCH, _MOST_TOKENS = 16, 256


def _file(model: str, name: str) -> str:
    if (folder := Path(model).expanduser()).is_dir():
        return str(folder / name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # So that a stored vector stays comparable, a model that is here is never updated.
    known = try_to_load_from_cache(model, name)
    return known if isinstance(known, str) else hf_hub_download(model, name)


def _embed(model: str, texts: list[str], out: Path) -> None:
    tokenizer = Tokenizer.from_file(_file(model, "tokenizer.json")).compile()
    onnxruntime.disable_telemetry_events()
    network = onnxruntime.InferenceSession(_file(model, "onnx/model.onnx"))
    by_length = sorted(range(len(texts)), key=lambda at: len(texts[at]))
    vectors = dict[int, object]()
    for first in range(0, len(texts), _BATCH):
        batch = by_length[first : first + _BATCH]
        encoded = tokenizer.encode_batch(
            [texts[at] for at in batch], padding=Padding(), truncation=Truncation(_MOST_TOKENS)
        )
        mask = np.array([one.attention_mask for one in encoded])
        given = {"input_ids": np.array([one.ids for one in encoded]), "attention_mask": mask}
        given["token_type_ids"] = np.zeros_like(mask)
        tokens = network.run(None, {one.name: given[one.name] for one in network.get_inputs()})[0]
        summed = (tokens * mask[:, :, None]).sum(axis=1)
        vectors |= dict(zip(batch, summed / np.linalg.norm(summed, axis=1)[:, None], strict=True))
    np.save(out, np.array([vectors[at] for at in range(len(texts))], dtype="<f4"))


if __name__ == "__main__":
    _embed(sys.argv[1], json.loads(Path(sys.argv[2]).read_bytes()), Path(sys.argv[3]))
