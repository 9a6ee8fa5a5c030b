// Damages sound files at random. Each must then read as a well-formed volume, or be refused with an Error.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "mri/volumes/read.h"
#include "mri/volumes/write.h"
#include "tests/support/scratch.h"
#include "tests/volumes/scan_samples.h"
#include "volumes/src/support/files.h"
#include "volumes/src/support/random.h"

namespace mri::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

#ifdef __SANITIZE_ADDRESS__
constexpr uint64_t rounds = 3000;
#else
constexpr uint64_t rounds = 200;
#endif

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

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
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

// In explicit little endian. A sequence has one item for each of its values.
std::string element(uint16_t group, uint16_t number, const std::string& vr, const std::vector<std::string>& values) {
  const std::string start = bytes_of({group, number}) + vr;
  if (vr != "SQ" && vr != "OB") {
    const std::string padded = values[0] + std::string(values[0].size() % 2, vr == "UI" ? '\0' : ' ');
    return start + bytes_of({static_cast<uint16_t>(padded.size())}) + padded;
  }
  std::string items = start + "\0\0\xff\xff\xff\xff"s;
  for (const std::string& item : values)
    items += bytes_of<uint32_t>({0xe000fffe, static_cast<uint32_t>(item.size())}) + item;
  return items + bytes_of<uint32_t>({0xe0ddfffe, 0});
}

TEST(ScanFuzz, EnhancedDicomInRle) {
  std::vector<std::string> groups;
  std::vector<std::string> fragments{""};
  for (uint32_t frame = 0; frame < 6; ++frame) {
    groups.push_back(element(0x20, 0x9111, "SQ", {element(0x20, 0x9128, "UL", {bytes_of({frame / 3})})}) +
                     element(0x20, 0x9113, "SQ", {element(0x20, 0x32, "DS", {R"(0\0\)" + std::to_string(frame % 3)})}));
    fragments.push_back(bytes_of({1, 64}) + std::string(56, '\0') + "\xfd\x07");
  }
  const auto word = [](uint16_t number, uint16_t value) { return element(0x28, number, "US", {bytes_of({value})}); };
  fuzz("a.dcm", std::string(128, '\0') + "DICM" + element(2, 0, "UL", {bytes_of({28})}) +
                    element(2, 0x10, "UI", {"1.2.840.10008.1.2.5"}) + element(0x20, 0x37, "DS", {R"(1\0\0\0\1\0)"}) +
                    word(2, 1) + element(0x28, 4, "CS", {"MONOCHROME2"}) + element(0x28, 8, "IS", {"6"}) +
                    word(0x10, 2) + word(0x11, 2) + word(0x100, 8) + word(0x101, 6) + word(0x102, 6) + word(0x103, 1) +
                    element(0x5200, 0x9230, "SQ", groups) + element(0x7fe0, 0x10, "OB", fragments));
}

TEST(ScanFuzz, Selectors) {
  for (uint64_t round = 0; round < rounds; ++round) {
    Random random{round};
    error_of([&] {
      const Selector selector = Selector::parse(mutated("description=*t?2*,type=M,plane=axial,echo=12", random));
      EXPECT_TRUE(Selector::parse(selector.text()) == selector) << selector.text();
    });
  }
}

}  // namespace
}  // namespace mri::testing
