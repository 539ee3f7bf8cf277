"""`thnn run` on images."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support import assert_close
from thnn import nn, t7


@pytest.fixture
def pixels(command):
    """The planes of x.png. same.t7 passes its input on."""
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(pixels).save("x.png")
    t7.save("same.t7", nn.Identity())
    return pixels.transpose(2, 0, 1).astype(float)


def seen(command, rest):
    command(f"run same.t7 {rest} -o y.npy")
    return np.load("y.npy")


def test_pixels_run_from_0_to_1_in_rgb(command, pixels):
    assert_close(seen(command, "x.png"), pixels / 255)


@pytest.mark.parametrize("suffix", ["png", "bmp", "ppm", "TIFF"])
def test_the_coding_is_undone_for_an_output_image(command, pixels, suffix):
    coding = "--channels bgr --scale 255 --mean 104,117,123 --std 2"
    expected = (pixels[::-1] - np.reshape([104, 117, 123], (3, 1, 1))) / 2
    assert_close(seen(command, f"x.png {coding}"), expected)
    command(f"run same.t7 x.png {coding} -o y.{suffix}")
    assert_close(seen(command, f"y.{suffix}"), pixels / 255)


def test_an_output_image_saturates(command, pixels):
    np.save("x.npy", [[-1, 0.5, np.inf]])
    command("run same.t7 x.npy -o out/ --format png")
    with Image.open("out/x.png") as image:
        assert np.asarray(image).tolist() == [[0, 128, 255]]


def test_a_classifier_gets_a_batch_of_one(command, net, pixels):
    image = seen(command, "x.png --resize 8,8").astype(np.float32)
    command("run net.t7 x.png --resize 8,8 -o y.npy")
    assert_close(np.load("y.npy"), net.forward(image[np.newaxis])[0])
    assert "the output is 5," in command.error("run net.t7 x.png --resize 8,8 -o y.png")


def test_resize_and_no_batch(command, pixels):
    t7.save("first.t7", nn.Select(0, 0))
    command("run first.t7 x.png --no-batch --resize 10,4 -o y.npy")
    assert np.load("y.npy").shape == (10, 4)


def test_resample_torch_averages_areas_and_aligns_corners(command, pixels):
    resized = seen(command, "x.png --resize 9,1 --resample torch")
    assert_close(resized[:, ::2, 0].astype(np.float32), np.float32(pixels.mean(2) / 255))
    default = seen(command, "x.png --resize 9,3")
    with Image.open("x.png") as image:
        expected = np.asarray(image.resize((3, 9), Image.Resampling.BILINEAR))
    assert_close(default, expected.transpose(2, 0, 1) / 255)
    assert "needs --resize" in command.error("run same.t7 x.png --resample torch -o y.npy")


def test_a_model_of_one_plane_gets_gray(command, pixels):
    layer = nn.SpatialConvolution(1, 1, 1, 1).noBias()
    layer.weight.fill(255)
    t7.save("gray.t7", layer)
    command("run gray.t7 x.png -o y.npy")
    luma = np.tensordot([0.299, 0.587, 0.114], pixels, 1)
    assert np.abs(np.load("y.npy") - luma).max() < 0.51
    assert "is gray" in command.error("run gray.t7 x.png -o y.npy --mean 1,2,3")


def test_16_bits_palettes_and_alpha(command, pixels):
    Image.fromarray(np.array([[0, 300, 65535]], np.uint16)).save("deep.png")
    assert_close(seen(command, "deep.png"), np.tile([0, 300 / 65535, 1], (3, 1, 1)))
    palette = Image.new("P", (1, 1), 1)
    palette.putpalette([0, 0, 0, 255, 0, 51])
    palette.save("palette.png", transparency=b"\x00\x80")
    Image.new("RGBA", (1, 1), (255, 0, 51, 128)).save("alpha.png")
    for name in "palette.png", "alpha.png":
        assert_close(seen(command, name).ravel(), [1, 0, 0.2])


def test_a_photo_is_turned_upright(command, pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    with Image.open("x.png") as image:
        image.save("turned.png", exif=exif)
    assert_close(seen(command, "turned.png"), np.rot90(pixels, -1, (1, 2)) / 255)


def test_what_is_no_image(command, pixels):
    Path("text.jpg").write_text("<html>")
    Path("cut.png").write_bytes(Path("x.png").read_bytes()[:80])
    np.save("nan.npy", [[np.nan]])
    assert command.error("run same.t7 text.jpg -o y.png") == "text.jpg: it is not an image"
    assert "cannot be read" in command.error("run same.t7 cut.png -o y.png")
    assert "NaN" in command.error("run same.t7 nan.npy -o y.png")
    assert not Path("y.png").exists()


def test_without_pillow(command, pixels, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert "pip install 'thnn[images]'" in command.error("run same.t7 x.png -o y.npy")


def test_a_picture_of_unknown_range_is_refused(command, pixels):
    Image.fromarray(pixels[0].astype(np.int32)).save("x.tiff")
    assert "32-bit integers (mode I)" in command.error("run same.t7 x.tiff -o y.npy")


def test_deep_gray_whose_zero_is_white(command, pixels):
    deep = Image.fromarray(257 * pixels[0].astype(np.uint16))
    deep.save("x.tiff", tiffinfo={ExifTags.Base.PhotometricInterpretation: 0})
    assert_close(seen(command, "x.tiff --channels gray"), 1 - pixels[:1] / 255)


def test_a_mistyped_tag_does_not_stop_a_turn(command, pixels):
    half_turn, resolution_as_text = (274, 3, 1, b"\3"), (282, 2, 3, b"72")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (half_turn, resolution_as_text))
    Image.open("x.png").save("turned.png", exif=b"II*\0\x08\0\0\0\2\0" + tags + bytes(4))
    assert_close(seen(command, "turned.png"), pixels[:, ::-1, ::-1] / 255)
