"""Embeds sentences with MiniLM, from its ONNX file, and prints how alike they are.

    pip install onnx tokenizers huggingface_hub
    python examples/embed_sentences.py "A cat sat on the mat." "The kitten is on a rug."

The model is sentence-transformers' `all-MiniLM-L6-v2`, as Xenova exported it.
"""

import argparse
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import thnn

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256


def embed(model: Callable[..., Any], tokenizer: Any, sentences: Sequence[str]) -> NDArray[Any]:
    """Return a unit vector for each sentence: the direction of the sum of its tokens' vectors."""
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding(pad_to_multiple_of=8)  # each new length is planned for once
    encoded = tokenizer.encode_batch(sentences)
    mask = np.array([each.attention_mask for each in encoded])
    tokens = model(
        input_ids=[each.ids for each in encoded],
        attention_mask=mask,
        token_type_ids=[each.type_ids for each in encoded],
    )
    sums: NDArray[Any] = (tokens * mask[..., None]).sum(axis=1)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the cosines between sentences.")
    parser.add_argument("sentences", nargs="+", metavar="SENTENCE")
    sentences = parser.parse_args().sentences

    download = importlib.import_module("huggingface_hub").hf_hub_download
    model = thnn.onnx.load(download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(
        download(REPOSITORY, "tokenizer.json")
    )
    vectors = embed(model, tokenizer, sentences)
    for sentence, cosines in zip(sentences, vectors @ vectors.T, strict=True):
        print(*(f"{cosine:5.2f}" for cosine in cosines), sentence)


if __name__ == "__main__":
    main()
