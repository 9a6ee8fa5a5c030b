// Damages sound files at random. Each must then read as a well-formed volume, or be refused with an Error.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/internal/files.h"
#include "base/internal/random.h"
#include "mri/volumes/read.h"
#include "mri/volumes/write.h"
#include "tests/support/scratch.h"
#include "tests/volumes/file_bytes.h"
#include "tests/volumes/scan_samples.h"
#include "volumes/src/prepare/mask.h"

namespace mri::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

#ifdef __SANITIZE_ADDRESS__
constexpr uint64_t rounds = 3000;
#else
constexpr uint64_t rounds = 200;
#endif

constexpr const char* axial = R"(1\0\0\0\1\0)";

std::string mutated(std::string bytes, Random& random) {
  // clang-format off
  static const std::vector<std::string> extremes{
      "\0\0\0\0"s, "\xff\xff\xff\xff", "\xff\xff\xff\x7f", "\0\0\0\x80"s, "\0\0\xc0\x7f"s, "\0\0\x80\x7f"s, "\x01\0"s,
      "-1", "0", "1e308", "nan", "99999999999999999999", "\n", "\\", ",", "(", ")", " "};
  // clang-format on
  for (int64_t edits = 1 + random.below(3); edits > 0 && !bytes.empty(); --edits) {
    const int64_t at = random.below(std::ssize(bytes));
    const std::string& extreme = extremes[random.below(std::ssize(extremes))];
    const int64_t kind = random.below(16);
    if (kind < 5) bytes[at] = static_cast<char>(random.bits());
    if (kind >= 5 && kind < 8) bytes[at] = static_cast<char>(bytes[at] ^ (1 << random.below(8)));
    if (kind >= 8 && kind < 13) bytes.replace(at, extreme.size(), extreme);
    if (kind == 13) bytes.insert(at, extreme);
    if (kind == 14) bytes.erase(at, 1 + random.below(4));
    if (kind == 15) bytes.resize(at);
  }
  return bytes;
}

// Returns whether a stack was read.
bool reads(const fs::path& path) {
  bool any = false;
  for (const StackInfo& stack : list_stacks(path).stacks) {
    error_of([&] {
      const Volume volume = read_stack(stack);
      const std::vector<float> values = volume.values();
      EXPECT_EQ(std::ssize(values), volume.grid.voxel_count());
      EXPECT_TRUE(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }));
      EXPECT_TRUE(std::ranges::all_of(volume.grid.spacing(), [](double step) { return std::isnormal(step); }));
      any = true;
    });
  }
  return any;
}

void fuzz(const fs::path& file) {
  const std::vector<std::string> problems = list_stacks(file).problems;
  if (!problems.empty() && problems.front().find("-DMRI_WITH_") != std::string::npos) GTEST_SKIP() << problems.front();
  ASSERT_TRUE(reads(file)) << ::testing::PrintToString(problems);
  const std::string sound = read_file(file);
  uint64_t refused = 0;
  for (uint64_t round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Random random{sound.size(), round};
    fs::remove(file);
    std::ofstream(file, std::ios::binary) << mutated(sound, random);
    refused += reads(file.parent_path()) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

void fuzz(const std::string& name, const std::string& bytes) {
  const Scratch scratch;
  write_file(scratch / name, {bytes});
  fuzz(scratch / name);
}

TEST(ScanFuzz, Npy) {
  const Scratch scratch;
  write_npy(scratch / "a.npy", sample_stack({2, 2, 2}));
  fuzz(scratch / "a.npy");
}

TEST(ScanFuzz, Nifti1) {
  for (const char* name : {"a.nii", "a.nii.gz"}) {
    const Scratch scratch;
    write_nifti(scratch / name, sample_stack({2, 2, 2}));
    fuzz(scratch / name);
  }
}

TEST(ScanFuzz, Nifti2) {
  std::string bytes = bytes_of({540}) + "n+2\0\r\n\x1a\n"s + bytes_of<int16_t>({16, 32}) +
                      bytes_of<int64_t>({4, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0}) +
                      bytes_of<double>({1, 1, 2, 3, 1, 1, 1, 1}) + bytes_of<int64_t>({544}) + bytes_of<double>({2, 5});
  bytes.resize(344);
  bytes += bytes_of({1, 0}) + bytes_of({0.5, 0.5, 0.5});
  bytes.resize(544 + 16 * sizeof(float));
  fuzz("a.nii", bytes);
}

TEST(ScanFuzz, Mgh) {
  const auto big_endian = [](std::string bytes) {
    for (auto word = bytes.begin(); word != bytes.end(); word += 4) std::reverse(word, word + 4);
    return bytes;
  };
  std::string bytes = big_endian(bytes_of({1, 2, 2, 2, 1, 4, 0})) + "\0\1"s +
                      big_endian(bytes_of<float>({1, 1, 2, 1, 0, 0, 0, 1, 0, 0, 0, 1, 5, 6, 7}));
  bytes.resize(284 + 16);
  fuzz("a.mgh", bytes);
}

TEST(ScanFuzz, Nrrd) {
  fuzz("a.nrrd",
       "NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nsizes: 2 2 2\nspace directions: (1,0,0) (0,1,0) (0,0,2)\n"
       "endian: big\nencoding: raw\nline skip: 1\nbyte skip: 2\n\nskipped\n..0123456789abcdef");
}

TEST(ScanFuzz, MetaImage) {
  fuzz("a.mha",
       "ObjectType = Image\nNDims = 3\nBinaryData = True\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nElementSpacing = 1 1 2\n"
       "DimSize = 2 2 2\nElementNumberOfChannels = 1\nElementType = MET_SHORT\nElementDataFile = "
       "LOCAL\n0123456789abcdef");
}

TEST(ScanFuzz, ClassicDicom) {
  const Scratch scratch;
  const std::string failure = error_of([&] { write_dicom(scratch.path(), sample_stack()); });
  if (failure.find("-DMRI_WITH_") != std::string::npos) GTEST_SKIP() << failure;
  fuzz(scratch / "0002.dcm");
}

TEST(ScanFuzz, EnhancedDicomInRle) {
  std::vector<std::string> groups;
  std::vector<std::string> fragments{""};
  for (uint32_t frame = 0; frame < 6; ++frame) {
    groups.push_back(element(0x20, 0x9111, "SQ", {element(0x20, 0x9128, "UL", {bytes_of({frame / 3})})}) +
                     element(0x20, 0x9113, "SQ", {element(0x20, 0x32, "DS", {R"(0\0\)" + std::to_string(frame % 3)})}));
    fragments.push_back(bytes_of({1, 64}) + std::string(56, '\0') + "\xfd\x07");
  }
  fuzz("a.dcm", dicom_file(element(0x20, 0x37, "DS", {axial}) + pixel_layout(6, 2, 8) +
                               element(0x5200, 0x9230, "SQ", groups) + element(0x7fe0, 0x10, "OB", fragments),
                           "1.2.840.10008.1.2.5"));
}

std::string csa_entry(std::string name, const std::vector<std::string>& values) {
  name.resize(64);
  std::string entry = name + bytes_of({1, 0, 0, static_cast<int>(values.size()), 77});
  for (const std::string& value : values) entry.append(bytes_of({4, 4, 77, 4})).append(value).append(3, '\0');
  return entry;
}

std::string diffusion_mosaic() {
  const std::string csa = "SV10\4\3\2\1" + bytes_of({3, 77}) + csa_entry("B_value", {"5"}) +
                          csa_entry("NumberOfImagesInMosaic", {"3"}) + csa_entry("SliceNormalVector", {"0", "0", "1"});
  const std::string mapping =
      element(0x40, 0x9224, "FD", {bytes_of({1.0})}) + element(0x40, 0x9225, "FD", {bytes_of({2.0})});
  return dicom_file(element(8, 8, "CS", {R"(ORIGINAL\PRIMARY\DIFFUSION\MOSAIC)"}) + element(0x18, 0x88, "DS", {"2"}) +
                    element(0x20, 0x32, "DS", {R"(0\0\0)"}) + element(0x20, 0x37, "DS", {axial}) +
                    pixel_layout(1, 4, 8) + word(0x28, 0x120, '0') + element(0x29, 0x10, "LO", {"SIEMENS CSA HEADER"}) +
                    element(0x29, 0x1010, "OB", {csa}) + element(0x40, 0x9096, "SQ", {mapping}) +
                    element(0x7fe0, 0x10, "OB", {"0123456789abcdef"}));
}

TEST(ScanFuzz, Mosaic) { fuzz("a.dcm", diffusion_mosaic()); }

TEST(ScanFuzz, GzippedDicom) {
  const Scratch scratch;
  const std::string bytes = diffusion_mosaic();
  gzFile file = gzopen((scratch / "a.dcm.gz").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  fuzz(scratch / "a.dcm.gz");
}

TEST(ScanFuzz, ZipArchives) {
  const Scratch scratch;
  write_npy(scratch / "a.npy", sample_stack({2, 2, 2}));
  fuzz("a.npz", zip_archive({{"image.npy", read_file(scratch / "a.npy")}}));
  fuzz("a.zip", zip_archive({{"export/a.dcm", diffusion_mosaic()}, {"notes.txt", "none"}}));
}

// A mask must then fit a prepared stack, or be refused.
void fuzz_mask(const std::string& name, const std::string& sound) {
  const Scratch scratch;
  Volume scan = sample_stack({8, 8, 3});
  scan.grid.affine = {{{-1, 0, 0, 0}, {0, -1, 0, 0}, {0, 0, 2, 0}}};
  const Provenance image = prepare(scan, {.size = 8, .spacing = {}, .slice_axis = {}}).provenance;
  std::string voxels;
  const auto failure_with = [&](const std::string& bytes) {
    fs::remove(scratch / name);
    std::ofstream(scratch / name, std::ios::binary) << bytes;
    return error_of([&] {
      const PreparedStack mask = prepare_mask(read_mask(scratch / name, scan.grid, {}), image, 8);
      voxels = mask.voxels;
      EXPECT_EQ(std::ssize(voxels), 8 * 8 * 3 * mask.bytes_per_voxel);
    });
  };
  const std::string failure = failure_with(sound);
  if (failure.find("-DMRI_WITH_") != std::string::npos) GTEST_SKIP() << failure;
  ASSERT_EQ(failure, "no error");
  ASSERT_TRUE(voxels.find('\1') != std::string::npos && voxels.find('\2') != std::string::npos);
  uint64_t refused = 0;
  for (uint64_t round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Random random{sound.size(), round};
    refused += failure_with(mutated(sound, random)) == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

TEST(MaskFuzz, DicomSeg) {
  std::vector<std::string> segments;
  std::vector<std::string> frames;
  for (const uint16_t number : {1, 2}) {
    segments.push_back(word(0x62, 4, number) + element(0x62, 5, "LO", {number == 1 ? "organ" : "lesion"}));
    frames.push_back(element(0x20, 0x9113, "SQ", {element(0x20, 0x32, "DS", {number == 1 ? R"(1\1\0)" : R"(2\1\4)"})}) +
                     element(0x62, 0xa, "SQ", {word(0x62, 0xb, number)}));
  }
  for (const auto& [type, bits, pixels] : {std::tuple("BINARY", 1, "\xff\xff\x01"s),
                                           {"FRACTIONAL", 8, std::string(18, '\xc0')},
                                           {"LABELMAP", 8, std::string(9, '\1') + std::string(9, '\2')}}) {
    fuzz_mask("a.dcm",
              dicom_file(element(8, 0x16, "UI", {"1.2.840.10008.5.1.4.1.1.66.4"}) + element(0x18, 0x88, "DS", {"2"}) +
                         element(0x20, 0x37, "DS", {axial}) + pixel_layout(2, 3, bits) +
                         element(0x62, 1, "CS", {type}) + element(0x62, 2, "SQ", segments) +
                         element(0x5200, 0x9230, "SQ", frames) + element(0x7fe0, 0x10, "OB", {pixels})));
  }
}

TEST(MaskFuzz, StructureSet) {
  std::vector<std::string> names;
  std::vector<std::string> drawings;
  for (const auto& [number, points] :
       {std::pair("1", R"(0.5\0.5\0\6.5\0.5\0\6.5\5\0\1\6\0)"), {"2", R"(1\1\2\5\1\2\3\6.25\2)"}}) {
    names.push_back(element(0x3006, 0x22, "IS", {number}) + element(0x3006, 0x26, "LO", {"GTV"s + number}));
    const std::string contour = element(0x3006, 0x42, "CS", {"CLOSED_PLANAR"}) + element(0x3006, 0x50, "DS", {points});
    drawings.push_back(element(0x3006, 0x40, "SQ", {contour}) + element(0x3006, 0x84, "IS", {number}));
  }
  fuzz_mask("a.dcm", dicom_file(element(8, 0x16, "UI", {"1.2.840.10008.5.1.4.1.1.481.3"}) +
                                element(0x3006, 0x20, "SQ", names) + element(0x3006, 0x39, "SQ", drawings)));
}

TEST(MaskFuzz, LayersOfSlicer) {
  fuzz_mask("a.seg.nrrd",
            "NRRD0004\ntype: uchar\ndimension: 4\nspace: LPS\nsizes: 2 2 2 1\nkinds: list domain domain domain\n"
            "space directions: none (1,0,0) (0,1,0) (0,0,2)\nspace units: \"mm\" \"mm\" \"mm\"\nspace origin: (2,3,2)\n"
            "encoding: raw\nSegment0_Name:=organ\nSegment0_Layer:=0\nSegment0_LabelValue:=1\nSegment1_Name:=lesion\n"
            "Segment1_Layer:=1\nSegment1_LabelValue:=1\n\n\1\0\1\1\1\0\0\0"s);
}

TEST(ScanFuzz, Selectors) {
  for (uint64_t round = 0; round < rounds; ++round) {
    Random random{round};
    error_of([&] {
      const Selector selector = Selector::parse(mutated("description=*t?2*,type=M,plane=axial,echo=12,b=800", random));
      EXPECT_TRUE(Selector::parse(selector.text()) == selector) << selector.text();
    });
  }
}

}  // namespace
}  // namespace mri::testing
