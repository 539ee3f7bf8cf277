"""thnn.image, against what Torch7's image package gave."""

import copy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import thnn
from tests.support import ROOT
from thnn import image, t7

CALLS = t7.load(ROOT / "tests/recorded/image.t7")
LEVELS = np.random.default_rng(0).integers(0, 256, (4, 5, 7), np.uint8)
RGB = LEVELS[:3] / 255


def same(got, expected, tolerance=0):
    np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call["name"])
def test_gives_torch7s_numbers(call):
    # Torch passes even float64 pixels through float32.
    same(getattr(image, call["name"])(*copy.deepcopy(call["args"])), call["result"], 1e-6)


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("scale", {"width": 7, "height": 5}),
        ("scale", {"size": "^9", "mode": "bicubic"}),
        ("crop", {"x1": 0, "y1": 0, "x2": 7, "y2": 5}),
        ("crop", {"format": "br", "width": 3, "height": 2}),
        ("hflip", {}),
        ("vflip", {}),
        ("translate", {"x": 1, "y": 2}),
        ("rotate", {"theta": 1, "mode": "bilinear"}),
        ("rgb2y", {}),
        ("rgb2yuv", {}),
        ("yuv2rgb", {}),
        ("convolve", {"kernel": [[1, -2]], "mode": None}),
        ("minmax", {"min": 0, "max": 1}),
        ("toDisplayTensor", {"padding": 1}),
    ],
)
def test_takes_keywords_and_any_strides_and_returns_a_new_array(name, named):
    function, view = getattr(image, name), np.asfortranarray(RGB[:, ::-1])[:, ::-1]
    view.flags.writeable = False
    result = function(view, **named)
    same(result, function(RGB, *named.values()), 1e-15)
    assert not np.shares_memory(result, view)


def test_a_destination_is_filled_and_may_be_the_source_or_a_tensor():
    pixels, tensor = RGB.copy(), thnn.Tensor(dtype=np.float64)
    assert image.hflip(pixels, pixels) is pixels
    same(pixels, RGB[..., ::-1])
    image.rgb2y(RGB, dst=tensor)
    same(np.asarray(tensor), image.rgb2y(RGB))
    image.minmax(pixels, 0, 2, inplace=True)
    same(pixels, RGB[..., ::-1] / 2)


def test_labels_of_any_type_can_be_moved():
    labels = np.array([[1, 2**40 + 1]])
    assert image.scale(labels, 4, 1, "simple").tolist() == labels.repeat(2, 1).tolist()
    assert image.rotate(labels, np.pi).tolist() == [[2**40 + 1, 1]]


def test_where_torch7_goes_wrong():
    same(image.scale([[0.5]], 3, 2, "bicubic"), np.full((2, 3), 0.5))
    same(image.yuv2rgb(image.rgb2yuv(LEVELS / 255))[3], LEVELS[3] / 255)
    identity = np.zeros((3, 3, 1, 5))
    identity[:, :, 0, 2] = np.eye(3)
    same(image.convolve(RGB, identity, "same"), RGB)


def test_a_nan_stays_where_it_is_when_shrinking():
    row = np.ones((1, 10))
    row[0, 4] = np.nan
    assert np.isnan(image.scale(row, 4, 1)).tolist() == [[False, True, False, False]]


@pytest.mark.parametrize(
    ("name", "args", "error", "cause"),
    [
        ("scale", (RGB, "big"), ValueError, "size is 'big'"),
        ("scale", (RGB, "*1/0"), ValueError, "size is"),
        ("scale", (RGB, -2, 2), ValueError, "width is -2"),
        ("scale", (RGB, 2, 2, "area"), ValueError, "mode is 'area'"),
        ("scale", (RGB[np.newaxis], 2), ValueError, "src has shape"),
        ("scale", (LEVELS.astype(int), 2), TypeError, "int64"),
        ("crop", (RGB, 5, 0, 8, 2), ValueError, "outside an image of 7x5"),
        ("crop", (RGB, "c", 8, 2), ValueError, "outside"),
        ("crop", (RGB, "mid", 2, 2), ValueError, "format is 'mid'"),
        ("crop", (RGB, 1, 1), TypeError, "x2 is None"),
        ("rotate", (RGB, np.nan), ValueError, "theta is nan"),
        ("hflip", (np.zeros((3, 5, 6)), RGB), ValueError, r"dst has shape \(3, 5, 6\)"),
        ("hflip", (LEVELS[:3], RGB), TypeError, "dst is uint8"),
        ("rgb2y", (RGB[:1],), ValueError, "src has shape"),
        ("rgb2yuv", (LEVELS,), TypeError, "uint8"),
        ("convolve", (RGB, np.ones((6, 1))), ValueError, "does not fit"),
        ("convolve", (RGB, np.ones((2, 1, 1))), ValueError, "kernel has shape"),
        ("gaussian", (3, 0), ValueError, "sigma is 0"),
        ("toDisplayTensor", (np.ones((2, 2, 2, 2)),), ValueError, "input has shape"),
        ("load", ("x.png", 2), ValueError, "depth is 2"),
        ("load", ("x.png",), FileNotFoundError, "x.png"),
        ("save", ("x.gif", RGB), ValueError, "suffix is '.gif'"),
        ("save", ("x.jpg", LEVELS), ValueError, "planes for .jpg is 4"),
        ("save", ("x.png", RGB * np.nan), ValueError, "NaN"),
    ],
)
def test_bad_arguments_are_named(name, args, error, cause):
    with pytest.raises(error, match=cause):
        getattr(image, name)(*args)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("tensortype", ["byte", "float", "double"])
@pytest.mark.parametrize(
    ("name", "planes"), [*(("x.png", n) for n in (1, 2, 3, 4)), ("x.pgm", 1), ("x.PPM", 3)]
)
def test_every_level_survives_loading_and_saving(name, planes, tensortype):
    levels = np.random.default_rng(0).permutation(256 * planes).astype(np.uint8)
    image.save(name, levels := levels.reshape(planes, 8, 32))
    image.save(name, image.load(name, None, tensortype))
    same(image.load(name), levels / 255)


def test_saving_clips_and_rounds_down():
    image.save("x.png", [[-1, 0.5, 0.999, np.inf]])
    with Image.open("x.png") as saved:
        assert np.asarray(saved).tolist() == [[0, 127, 254, 255]]


def test_depths():
    Image.fromarray(LEVELS.transpose(1, 2, 0)).save("rgba.png")
    Image.fromarray(LEVELS[0]).save("gray.png")
    same(image.load("rgba.png", 3, "float"), RGB.astype(np.float32))
    same(image.load("rgba.png", 1), np.tensordot([0.299, 0.587, 0.114], RGB, 1), 1e-15)
    same(image.load("gray.png", 1), RGB[:1])
    same(image.load("gray.png", 3, "byte"), LEVELS[[0, 0, 0]])


def test_files_as_people_save_them():
    Image.fromarray(np.array([[255, 256, 65535]], np.uint16)).save("deep.png")
    same(image.load("deep.png"), np.array([[[255, 256, 65535]]]) / 65535)
    assert image.load("deep.png", 1, "byte").tolist() == [[[0, 1, 255]]]
    palette = Image.new("P", (1, 1), 1)
    palette.putpalette([0, 0, 0, 255, 0, 51])
    palette.save("palette.png")
    palette.save("clear.png", transparency=1)
    assert image.load("palette.png").ravel().tolist() == [1, 0, 0.2]
    assert image.load("clear.png").ravel().tolist() == [1, 0, 0.2, 0]
    Image.new("1", (1, 1), 1).save("misnamed.jpg", "PNG")
    assert image.load("misnamed.jpg").tolist() == [[[1]]]
    Image.new("CMYK", (1, 1), (0, 255, 255, 0)).save("print.jpg", quality=100)
    assert image.load("print.jpg").ravel().tolist() == [1, 0, 0]
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(LEVELS[0]).save("turned.png", exif=exif)
    same(image.load("turned.png"), np.rot90(RGB[:1], -1, (1, 2)))


def test_what_is_no_image():
    Path("x.png").write_text("<html>")
    with pytest.raises(ValueError, match=r"x\.png: it is not an image"):
        image.load("x.png")


def test_only_files_need_pillow(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match=r"thnn\[images\]"):
        image.save("x.png", image.scale(RGB, 3))
