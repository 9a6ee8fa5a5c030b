// The library's side of scans. tests/cli/test_convert_*.py holds the readers against other libraries' files.

#include <gmock/gmock.h>

#include <future>

#include "base/internal/files.h"
#include "mri/volumes/read.h"
#include "mri/volumes/write.h"
#include "tests/support/scratch.h"
#include "tests/volumes/scan_samples.h"
#include "volumes/src/scans/sources.h"

namespace mri::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

TEST(Grid, FindsTheSliceAxisAndThePlane) {
  Grid grid = sample_stack().grid;
  EXPECT_THAT(grid.spacing(), ElementsAre(0.5, 0.75, 3));
  EXPECT_EQ(grid.plane(0), Plane::coronal);
  EXPECT_EQ(grid.plane(1), Plane::axial);
  EXPECT_EQ(grid.plane(2), Plane::sagittal);
  grid.affine[1][0] = 3.3;
  EXPECT_EQ(grid.likely_slice_axis(), 2);
  grid.affine[1][0] = 5;
  EXPECT_EQ(grid.likely_slice_axis(), 0);
  grid.has_orientation = false;
  EXPECT_EQ(grid.plane(2), Plane::unknown);
}

TEST(Volume, RescalesAlongAxisTwoInEitherOrder) {
  Volume volume = sample_stack({2, 1, 2});
  volume.rescales = {{1, 20}, {-1, 0}};
  EXPECT_THAT(volume.values(), ElementsAre(0, 1, 18, 17));
  volume.last_axis_fastest = true;
  EXPECT_THAT(volume.values(), ElementsAre(0, 19, 2, 17));
}

TEST(Writers, NpyAndNiftiReadBack) {
  const Scratch scratch;
  Volume volume = sample_stack();
  for (const char* name : {"a.nii", "a.nii.gz"}) {
    write_nifti(scratch / name, volume);
    const Volume back = read_volume(scratch / name);
    EXPECT_TRUE(back.voxels == volume.voxels);
    EXPECT_EQ(back.grid.affine, volume.grid.affine);
    EXPECT_TRUE(back.warnings.empty());
  }
  volume.rescales = {{2, 1}};
  for (const bool c_order : {false, true}) {
    volume.last_axis_fastest = c_order;
    write_npy(scratch / "a.npy", volume);
    const Volume back = read_volume(scratch / "a.npy");
    EXPECT_EQ(back.values(), volume.values());
    EXPECT_EQ(back.strides(), volume.strides());
    EXPECT_EQ(back.grid.slice_axis, 0);
  }
  volume.grid.shape[0] = 6;
  EXPECT_THAT(error_of([&] { write_npy(scratch / "b.npy", volume); }), HasSubstr("60 voxels"));
}

TEST(SourceFiles, IncludeDetachedData) {
  const Scratch scratch;
  write_file(scratch / "a.mhd", {"NDims = 3\nElementDataFile = voxels of a.raw\n"});
  write_file(scratch / "b.nhdr", {"NRRD0004\ndata file: b.raw\n"});
  for (const char* name : {"voxels of a.raw", "b.raw", "c.hdr", "c.img.gz"}) write_file(scratch / name, {});
  EXPECT_THAT(source_files(scratch / "a.mhd"), ElementsAre(scratch / "a.mhd", scratch / "voxels of a.raw"));
  EXPECT_THAT(source_files(scratch / "b.nhdr"), ElementsAre(scratch / "b.nhdr", scratch / "b.raw"));
  EXPECT_THAT(source_files(scratch / "c.img.gz"), ElementsAre(scratch / "c.hdr", scratch / "c.img.gz"));
  EXPECT_EQ(source_files(scratch.path()).size(), 6);
  EXPECT_THAT(error_of([&] { source_files(scratch / "d.nii"); }), HasSubstr("d.nii does not exist"));
}

TEST(Selector, ParsesAndPrints) {
  EXPECT_EQ(Selector::parse(" Echo = 2, description=*T2 [x]*,plane=Axial,").text(),
            "description=*T2 [x]*,plane=axial,echo=2");
  EXPECT_TRUE(Selector::parse("") == Selector{});
  for (const char* text : {"t2", "echo=0", "echo=1x", "plane=oblique", "colour=red"}) {
    EXPECT_THAT(error_of([&] { Selector::parse(text); }), HasSubstr(std::string("by \"") + text));
  }
}

TEST(Selector, MatchesPatternsInAnyCase) {
  StackInfo stack;
  stack.description = "T2 [tse] t2_fs";
  stack.image_type = "ORIGINAL/PRIMARY/M";
  for (const char* text :
       {"description=*t2*", "description=t2 [tse]*", "description=*t2?FS", "type=m", "type=orig*/m"}) {
    EXPECT_TRUE(Selector::parse(text).matches(stack)) << text;
  }
  for (const char* text : {"description=t2", "description=*t2", "type=p", "series=1", "echo=2", "plane=axial"}) {
    EXPECT_FALSE(Selector::parse(text).matches(stack)) << text;
  }
}

TEST(Choosing, EveryStackHasASelector) {
  Listing listing;
  listing.stacks.resize(9);
  for (int i = 0; i < 9; ++i) {
    listing.stacks[i].number = i + 1;
    listing.stacks[i].description = "t2, fs=1";
  }
  listing.stacks[0].echo = 2;
  listing.stacks[1].volume = 2;
  listing.stacks[2].plane = Plane::axial;
  listing.stacks[3].image_type = "ORIGINAL/P";
  listing.stacks[4].series = 7;
  listing.stacks[5].description = "it's t1, fs=1";
  listing.stacks[6].localiser = true;
  std::vector<std::string> texts;
  std::vector<std::string> notes;
  for (const StackInfo& stack : listing.stacks) {
    texts.push_back(selector_for(listing, stack).text());
    EXPECT_EQ(&choose_stack(listing, Selector::parse(texts.back()), notes), &stack);
  }
  EXPECT_THAT(texts, ElementsAre("echo=2", "volume=2", "plane=axial", "type=ORIGINAL", "series=7",
                                 "description=it?s t1? fs?1", "stack=7", "stack=8", "stack=9"));
}

TEST(Choosing, ADamagedFileMayBeTheOneThatWasMeant) {
  const Scratch scratch;
  write_nifti(scratch / "t1.nii", sample_stack());
  write_file(scratch / "t2.nii", {"x"});
  EXPECT_THAT(error_of([&] { read_volume(scratch.path()); }), HasSubstr("t2.nii is truncated"));
  EXPECT_EQ(read_volume(scratch.path(), Selector::parse("description=t1")).grid.shape, sample_stack().grid.shape);
}

class Dicom : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string failure = error_of([&] { write_dicom(scratch / "t2", sample_stack(), t2); });
    if (failure.find("-DMRI_WITH_DCMTK=ON") != std::string::npos) GTEST_SKIP() << failure;
    ASSERT_EQ(failure, "no error");
  }

  Scratch scratch;
  DicomSeries t2{.patient = "MRN884211", .description = "t2", .number = 2};
};

TEST_F(Dicom, ReadsBackAndIsAlwaysTheSameBytes) {
  const std::string first = read_file(scratch / "t2/0001.dcm");
  write_dicom(scratch / "t2", sample_stack(), t2);
  EXPECT_EQ(read_file(scratch / "t2/0001.dcm"), first);

  Volume volume = sample_stack();
  volume.grid.affine[0][2] = 3;
  volume.voxels = volume.values();
  volume.rescales = {{0.37, 5}};
  write_dicom(scratch / "float", volume);
  const Volume back = read_volume(scratch / "float");
  EXPECT_EQ(back.grid.affine, volume.grid.affine);
  EXPECT_THAT(back.values(), Pointwise(FloatNear(2e-4), volume.values()));
}

TEST_F(Dicom, LeavesLocalisersOutAndNeverGuesses) {
  write_dicom(scratch / "scout", sample_stack({4, 4, 1}), {.patient = t2.patient, .description = "AAHead_Scout"});
  const Volume volume = read_volume(scratch.path());
  EXPECT_TRUE(volume.voxels == sample_stack().voxels);
  EXPECT_THAT(volume.notes, ElementsAre(HasSubstr("left out 1 localiser")));

  write_dicom(scratch / "t1", sample_stack({6, 4, 2}), {.patient = t2.patient, .description = "t1", .number = 3});
  EXPECT_THAT(error_of([&] { read_volume(scratch.path()); }),
              AllOf(HasSubstr("holds 2 stacks"), HasSubstr("6 x 4 x 2"), HasSubstr("--select 'description=t1'")));
  EXPECT_THAT(error_of([&] { read_volume(scratch.path(), Selector::parse("echo=2")); }),
              AllOf(HasSubstr("no stack with echo=2"), HasSubstr("AAHead_Scout")));
  EXPECT_EQ(read_volume(scratch.path(), Selector::parse("description=T1")).grid.shape[0], 6);
}

TEST_F(Dicom, GroupsByPatientAndStudyWithoutNamingThem) {
  write_dicom(scratch / "later", sample_stack(), {.patient = t2.patient, .study = "2", .description = "later"});
  const std::vector<StackInfo> stacks = list_stacks(scratch.path()).stacks;
  ASSERT_EQ(stacks.size(), 2);
  EXPECT_EQ(stacks[0].patient, stacks[1].patient);
  EXPECT_NE(stacks[0].study, stacks[1].study);
  EXPECT_THAT(stacks[0].patient, AllOf(Not(""), Not(HasSubstr("884211"))));
}

TEST_F(Dicom, ThreadsChangeNothing) {
  const Volume volume = sample_stack({32, 32, 40});
  write_dicom(scratch / "deep", volume);
  std::vector<std::future<Volume>> reads(4);
  for (auto& read : reads) {
    read = std::async(std::launch::async, [&] { return read_stack(list_stacks(scratch / "deep", 2).stacks.at(0)); });
  }
  for (auto& read : reads) EXPECT_TRUE(read.get().voxels == volume.voxels);
}

}  // namespace
}  // namespace mri::testing
