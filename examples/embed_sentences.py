"""Embeds sentences with MiniLM, from its ONNX file, and prints how alike they are.

    pip install onnx transformers  # for its tokenizer, which needs no PyTorch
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


def embed(model: Callable[..., Any], tokenizer: Any, sentences: Sequence[str]) -> NDArray[Any]:
    """Return a unit vector for each sentence: the direction of the sum of its tokens' vectors."""
    # Each new length is planned for once, so there should be few.
    inputs = tokenizer(
        sentences, padding=True, pad_to_multiple_of=8, truncation=True, return_tensors="np"
    )
    sums: NDArray[Any] = (model(**inputs) * inputs["attention_mask"][..., None]).sum(axis=1)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the cosines between sentences.")
    parser.add_argument("sentences", nargs="+", metavar="SENTENCE")
    sentences = parser.parse_args().sentences

    download = importlib.import_module("huggingface_hub").hf_hub_download
    model = thnn.onnx.load(download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = importlib.import_module("transformers").AutoTokenizer.from_pretrained(REPOSITORY)
    vectors = embed(model, tokenizer, sentences)
    for sentence, cosines in zip(sentences, vectors @ vectors.T, strict=True):
        print(*(f"{cosine:5.2f}" for cosine in cosines), sentence)


if __name__ == "__main__":
    main()
