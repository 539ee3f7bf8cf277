"""A real file from the model hub. It needs a network, and `transformers`."""

import numpy as np
import onnxruntime
import pytest

import thnn
from examples import embed_sentences as example

pytestmark = pytest.mark.slow


def test_minilm_embeds_like_onnx_runtime():
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(
        example.REPOSITORY
    )
    path = pytest.importorskip("huggingface_hub").hf_hub_download(
        example.REPOSITORY, "onnx/model.onnx"
    )
    session = onnxruntime.InferenceSession(path)
    sentences = ["A cat sat on the mat.", "The kitten is on a rug.", "Interest rates rose. " * 40]
    vectors = example.embed(thnn.onnx.load(path), tokenizer, sentences)
    expected = example.embed(lambda **inputs: session.run(None, inputs)[0], tokenizer, sentences)
    assert np.abs(vectors - expected).max() <= 1e-4 * np.abs(expected).max()
    assert vectors[0] @ vectors[1] > 0.4 > vectors[0] @ vectors[2]
