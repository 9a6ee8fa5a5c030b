"""Transfer syntaxes and the meaning of stored values."""

import struct

import numpy as np
import pytest
import SimpleITK
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate, generate_frames
from scan_files import affine, converter, enhanced, image, noise, save, series

CODECS = {uid.JPEGLosslessSV1: "JPEG", uid.JPEG2000Lossless: "JPEG2000"}
COMPRESSED = [uid.RLELossless, *CODECS]


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


def keyword(syntax):
    return syntax.keyword


def compress(each, frames, syntax, folder, fragments=1):
    """Encodes with pydicom's RLE or with the codecs of SimpleITK's GDCM."""
    if syntax == uid.RLELossless:
        return each.compress(syntax, encoding_plugin="pydicom")
    encoded = []
    for frame in frames:
        writer = SimpleITK.ImageFileWriter()
        writer.SetFileName(folder / "frame.dcm")
        writer.SetUseCompression(True)
        writer.SetCompressor(CODECS[syntax])
        writer.Execute(SimpleITK.GetImageFromArray(frame))
        written = dcmread(folder / "frame.dcm")
        assert written.file_meta.TransferSyntaxUID == syntax
        encoded.append(next(generate_frames(written.PixelData, number_of_frames=1)))
    each.PixelData = encapsulate(encoded, fragments_per_frame=fragments, has_bot=False)
    each["PixelData"].VR = "OB"
    each.file_meta.TransferSyntaxUID = syntax


def encoded_series(voxels, syntax, folder):
    images = series(voxels.byteswap() if syntax == uid.ExplicitVRBigEndian else voxels)
    for each, pixels in zip(images, voxels, strict=True):
        if syntax in COMPRESSED:
            compress(each, [pixels], syntax, folder)
        else:
            each.file_meta.TransferSyntaxUID = syntax
    return images


@pytest.mark.long
@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, *COMPRESSED], ids=keyword)
def test_reads_each_syntax_and_refuses_it_cut(convert, tmp_path, syntax):
    voxels = noise((3, 40, 44), np.int16, -2000, 2000)
    files = save(tmp_path / "in", encoded_series(voxels, syntax, tmp_path))
    result = convert(tmp_path / "in")
    result.assert_slices(voxels)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
    assert result.stderr == ""

    # The last slice, whose loss would leave no gap.
    whole = files[-1].read_bytes()
    before_pixels = max(whole.find(b"\xe0\x7f\x10\x00"), 400)
    for size in (60, 200, 500, before_pixels, len(whole) // 2, len(whole) - 12):
        files[-1].write_bytes(whole[:size])
        result = convert(tmp_path / "in", status=1)
        assert f"{files[-1]} is truncated" in result.stderr and not result.files, size
        assert len(result.stderr.splitlines()) == 1


def jpeg_ls_of_zeros(rows, columns):
    """Every line is one run that reaches its end, which JPEG-LS codes as ones alone."""
    orders = [0] * 4 + [1] * 4 + [2] * 4 + [3] * 4 + [4, 4, 5, 5, 6, 6, 7, 7]
    index = ones = 0
    for _ in range(rows):
        left = columns
        while left >= 1 << orders[index]:
            left, index, ones = left - (1 << orders[index]), index + 1, ones + 1
        ones += left > 0
    bits = "".join("01" if i % 15 == 8 else "1" for i in range(ones))  # a zero is stuffed after each 0xFF
    scan = int(bits + "0" * (-len(bits) % 8), 2).to_bytes((len(bits) + 7) // 8)
    frame = struct.pack(">HHBHHBBBB", 0xFFF7, 11, 16, rows, columns, 1, 1, 0x11, 0)
    return b"\xff\xd8" + frame + b"\xff\xda\x00\x08\x01\x01\x00\x00\x00\x00" + scan + b"\xff\xd9"


def test_reads_jpeg_ls(convert, tmp_path):
    each = image(noise((6, 10)), RescaleSlope=1, RescaleIntercept=7)
    each.PixelData = encapsulate([jpeg_ls_of_zeros(6, 10)])
    each.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    convert(save(tmp_path, [each])[0]).assert_slices(np.full((1, 6, 10), 7))


@pytest.mark.parametrize("syntax", CODECS, ids=keyword)
@pytest.mark.parametrize("coded_as", [np.uint8, np.uint16])
def test_frames_may_span_fragments_and_have_fewer_bits(convert, tmp_path, syntax, coded_as):
    voxels = noise((3, 40, 44), high=256)
    each = enhanced(voxels[::-1], [(index, {}) for index in (2, 1, 0)])
    compress(each, voxels[::-1].astype(coded_as), syntax, tmp_path, fragments=3)
    convert(save(tmp_path / "in", [each])[0]).assert_slices(voxels)


@pytest.mark.parametrize("syntax", COMPRESSED, ids=keyword)
@pytest.mark.parametrize("fault", ["cut", "cut late", "more rows", "fewer rows"])
def test_refuses_a_faulty_frame_in_a_whole_file(convert, tmp_path, syntax, fault):
    (each,) = encoded_series(noise((1, 40, 44)), syntax, tmp_path)
    if "cut" in fault:
        frame = next(generate_frames(each.PixelData, number_of_frames=1))
        each.PixelData = encapsulate([frame[: 1000 if fault == "cut" else -100]])
    else:
        each.Rows = 50 if fault == "more rows" else 30
    (file,) = save(tmp_path / "in", [each])
    assert str(file) in convert(file, status=1).stderr


@pytest.mark.parametrize("implicit", [True, False])
def test_needs_no_preamble(convert, tmp_path, implicit):
    for index, each in enumerate(series(noise())):
        del each.file_meta
        dcmwrite(tmp_path / str(index), each, implicit_vr=implicit, little_endian=True)
    convert(tmp_path).assert_slices(noise())


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32])
def test_reads_each_word_size(convert, tmp_path, dtype):
    voxels = noise((2, 35, 37), dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)
    save(tmp_path, series(voxels))
    convert(tmp_path).assert_slices(voxels)


def test_refuses_big_endian_words_of_32_bits(convert, tmp_path):
    voxels = noise((2, 20, 20), np.uint32, high=2**24)
    save(tmp_path, encoded_series(voxels, uid.ExplicitVRBigEndian, tmp_path))
    assert "ambiguous" in convert(tmp_path, status=1).stderr


def test_warns_of_bytes_after_the_pixels(convert, tmp_path):
    save(tmp_path, [image(noise()[0], PixelData=noise()[0].tobytes() + bytes(44))])
    result = convert(tmp_path)
    result.assert_slices(noise()[:1])
    assert "44 bytes after" in result.stderr


def test_reads_floating_point_maps(convert, tmp_path):
    voxels = noise(dtype=np.float32) / 7
    save(tmp_path, series(voxels, PixelData=None, FloatPixelData=lambda index: voxels[index].tobytes()))
    convert(tmp_path).assert_slices(voxels)


@pytest.mark.parametrize("high_bit", [11, 13, 15])
@pytest.mark.parametrize("signed", [0, 1])
def test_keeps_only_the_stored_bits(convert, tmp_path, signed, high_bit):
    values = noise(dtype=np.int32) - 2048 * signed
    mask = 0xFFF << (high_bit - 11)
    words = (values << (high_bit - 11)) & mask | noise(dtype=np.int32, high=65536, seed=1) & ~mask
    save(tmp_path, series(words.astype(np.uint16), BitsStored=12, HighBit=high_bit, PixelRepresentation=signed))
    convert(tmp_path).assert_slices(values)


def test_slices_may_differ_in_sign(convert, tmp_path):
    slices = [noise((22, 26), np.int16, -900, 0), noise((22, 26), np.uint16, 40000, 65536)]
    save(tmp_path, series(slices))
    convert(tmp_path).assert_slices(np.array(slices))


def test_rescales_each_slice_and_frame(convert, tmp_path):
    voxels, slopes, intercepts = noise(), [1, 0.5, 2.25, 3], [0, -10, 4, 0.5]
    expected = voxels * np.reshape(slopes, (4, 1, 1)) + np.reshape(intercepts, (4, 1, 1))
    save(tmp_path / "a", series(voxels, RescaleSlope=slopes.__getitem__, RescaleIntercept=intercepts.__getitem__))
    scales = [dict(RescaleSlope=a, RescaleIntercept=b) for a, b in zip(slopes, intercepts, strict=True)]
    groups = [(index, dict(PixelValueTransformationSequence=scale)) for index, scale in enumerate(scales)]
    save(tmp_path / "b", [enhanced(voxels, groups, SeriesNumber=5, RescaleSlope=99)])
    convert(tmp_path).assert_slices(expected, expected)


def test_inverts_monochrome1(convert, tmp_path):
    save(tmp_path, series(noise(), PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11, RescaleSlope=2))
    result = convert(tmp_path)
    result.assert_slices((4095 - noise()) * 2)
    assert "MONOCHROME1" in result.stderr


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        (dict(ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"]), ["mosaic", "dcm2niix"]),
        (dict(Rows=65535, Columns=65535), ["limit"]),
        (dict(NumberOfFrames=2_000_000_000), ["limit"]),
        (dict(Rows=23), ["truncated"]),
        (dict(Rows=11), ["calls for"]),
        (dict(ImageOrientationPatient=[1, 0, 0, 1, 0, 0]), ["ImageOrientationPatient"]),
        (dict(ImagePositionPatient=[1, 2]), ["ImagePositionPatient"]),
    ],
)
def test_refuses_by_name(convert, tmp_path, attributes, words):
    (file,) = save(tmp_path, [image(noise()[0], **attributes)])
    message = convert(file, status=1).stderr
    assert all(word in message for word in [str(file), *words]), message


def test_endless_nesting_is_refused_and_not_a_crash(convert, tmp_path):
    (file,) = save(tmp_path, [image(noise()[0], PixelData=None)])
    level = struct.pack("<HH2sHI", 0x5200, 0x9230, b"SQ", 0, 2**32 - 1) + struct.pack("<HHI", 0xFFFE, 0xE000, 2**32 - 1)
    file.write_bytes(file.read_bytes() + level * 100_000)
    assert "or nesting" in convert(file, status=1).stderr
