#include <algorithm>
#include <fstream>
#include <numeric>

#include "base/internal/files.h"
#include "mri/volumes/dataset.h"
#include "mri/volumes/write.h"
#include "tests/support/scratch.h"
#include "tests/volumes/mutation.h"
#include "volumes/internal/cache/entry.h"

namespace mri {
namespace {

namespace fs = std::filesystem;
using testing::error_of;
using ::testing::HasSubstr;

// Counts up from 0, except at one voxel.
Volume marked(size_t mark, int64_t depth = 2) {
  std::vector<uint8_t> voxels(64 * depth);
  std::iota(voxels.begin(), voxels.end(), 0);
  voxels.at(mark) = 255;
  return {{{8, 8, depth}, {{{-1, 0, 0, 0}, {0, -1, 0, 0}, {0, 0, 4, 0}}}, true, true, 2}, voxels, false, {}, {}, {}};
}

std::string voxels_of(const CachedStack& stack) {
  const MappedStack mapped(stack);
  return {reinterpret_cast<const char*>(mapped.voxels().data()), mapped.voxels().size()};
}

size_t mark_of(const CachedStack& stack) { return voxels_of(stack).find('\xFF'); }

class Cache : public ::testing::Test {
 protected:
  Cache() {
    request.purpose = Purpose::predict;
    request.prepare.size = 8;
    request.prepare.intensity = {Intensity::Kind::percentile};  // which leaves a mark as it is
    request.cache = scratch / "cache";
  }

  CachedStack open(const std::string& scan) { return open_dataset(scratch / scan, request, log).stacks.at(0).at(0); }

  testing::Scratch scratch;
  testing::RecordingLog log;
  DatasetRequest request;
};

TEST_F(Cache, AHitWritesNothingAndRepeatsTheWarnings) {
  write_npy(scratch / "a.npy", marked(5));
  request.prepare.spacing = 1;
  const CachedStack first = open("a.npy");
  const std::string warnings = std::exchange(log.warnings, "");
  EXPECT_THAT(warnings, HasSubstr("no pixel size"));
  // A rewritten entry would be a new file, without this second name.
  create_hard_link(first.file, scratch / "link");
  EXPECT_EQ(open("./a.npy").file, first.file);
  EXPECT_EQ(hard_link_count(first.file), 2U);
  EXPECT_EQ(log.warnings, warnings);
}

TEST_F(Cache, ASourceThatChangesAtOnceIsSeenEvenWithItsOldSizeAndTime) {
  write_nifti(scratch / "a.nii", marked(1));
  const auto time = last_write_time(scratch / "a.nii");
  for (size_t mark = 1; mark < 6; ++mark) {
    write_nifti(scratch / "a.nii", marked(mark));
    last_write_time(scratch / "a.nii", time);
    EXPECT_EQ(mark_of(open("a.nii")), mark);
  }
}

TEST_F(Cache, EveryOptionGivesAnEntryOfItsOwn) {
  write_nifti(scratch / "a.nii", marked(3));
  std::vector<fs::path> files;
  for (const PrepareOptions& options : std::vector<PrepareOptions>{{8, {}, Fit::scale, {}},
                                                                   {9, {}, Fit::scale, {}},
                                                                   {8, 0.5, Fit::scale, {}},
                                                                   {8, 0.5001, Fit::scale, {}},
                                                                   {8, {}, Fit::crop, {}},
                                                                   {8, {}, Fit::scale, 0}}) {
    request.prepare = options;
    const fs::path file = open("a.nii").file;
    EXPECT_EQ(std::ranges::count(files, file), 0);
    files.push_back(file);
  }
}

TEST_F(Cache, ADamagedEntryOrOneOfAnotherVersionIsRebuilt) {
  write_nifti(scratch / "a.nii", marked(3));
  const CachedStack stack = open("a.nii");
  const std::string sound = voxels_of(stack);
  // The version, the depth, the scale, and a voxel.
  for (const int place : {8, 40, 72, 600}) {
    std::fstream(stack.file, std::ios::in | std::ios::out | std::ios::binary).seekp(place).put('\x7F');
    EXPECT_FALSE(read_entry(stack.file)) << place;
    EXPECT_EQ(open("a.nii").scale, stack.scale);
    EXPECT_EQ(voxels_of(stack), sound);
  }
  resize_file(stack.file, 550);
  EXPECT_THAT(error_of([&] { voxels_of(stack); }), HasSubstr("cut short"));
  EXPECT_EQ(voxels_of(open("a.nii")), sound);
}

TEST_F(Cache, AnUnusableFolderIsNotBlamedOnTheScans) {
  write_nifti(scratch / "a.nii", marked(3));
  const fs::path entry = open("a.nii").file;
  remove(entry);
  create_directory(entry);
  request.data.skip_bad = true;
  EXPECT_THAT(error_of([&] { open("a.nii"); }), ::testing::StartsWith("Cannot write " + entry.string()));
}

TEST_F(Cache, FuzzedEntriesAreRefusedOrUnharmed) {
  const PreparedStack stack = prepare(marked(3), request.prepare);
  const fs::path file = scratch / "entry";
  write_entry(file, stack, {"scanner", {"note"}, {"one", "two"}});
  const std::string sound = read_file(file);
  uint64_t refused = 0;
  for (uint64_t round = 0; round < testing::mutation_rounds; ++round) {
    Random random{round};
    testing::replace_file(file, testing::mutated(sound, std::string_view("\0\1\x7F\x80\xFF", 5), random));
    const std::optional<CacheEntry> entry = read_entry(file);
    refused += entry ? 0 : 1;
    if (!entry) continue;
    ASSERT_EQ(voxels_of(entry->stack), stack.voxels) << round;
    ASSERT_EQ(entry->provenance.to_source, stack.provenance.to_source) << round;
    ASSERT_THAT(entry->remarks.warnings, ::testing::ElementsAre("one", "two")) << round;
  }
  EXPECT_GT(refused, testing::mutation_rounds / 2);
  EXPECT_LT(refused, testing::mutation_rounds);
}

TEST_F(Cache, TrainingNeedsALabelWithValues) {
  write_file(scratch / "m.csv", {"id,path,label\na,a.nii,\nb,b.nii,NA\n"});
  request.purpose = Purpose::fit;
  EXPECT_THAT(error_of([&] { open("m.csv"); }), HasSubstr("no label to learn"));
  request.data.labels = {"label"};
  EXPECT_THAT(error_of([&] { open("m.csv"); }), HasSubstr("for no exam"));
}

TEST_F(Cache, OneErrorListsEveryBadRowAndSkipBadRecordsThem) {
  for (size_t mark = 0; mark < 7; ++mark)
    write_nifti(scratch / (std::to_string(mark) + ".nii"), marked(mark, 1 + mark % 3));
  resize_file(scratch / "2.nii", 400);
  write_file(scratch / "m.csv", {"id,path_b,path_a,patient,split,y,z\n"
                                 "good,0.nii,,,train,1,0\ngone,none.nii,,,train,1,0\ncut,2.nii,,,train,0,0\n"
                                 "maybe,3.nii,,,train,maybe,0\nleft,4.nii,,p,train,0,0\nright,5.nii,,p,valid,0,0\n"
                                 "copy,6.nii,,,train,0,0\ncopied,,6.nii,,valid,0,0\nfine,,1.nii,,valid,0,1\n"});
  request.purpose = Purpose::fit;
  const std::vector<std::string> bad{"gone", "cut", "maybe", "left", "right", "copy", "copied"};
  const std::string message = error_of([&] { open("m.csv"); });
  EXPECT_THAT(message, HasSubstr("7 of 9 exams"));
  for (size_t row = 0; row < bad.size(); ++row) {
    EXPECT_THAT(message, HasSubstr("m.csv, row " + std::to_string(row + 3) + ": exam " + bad[row] + " "));
  }

  request.data = {.labels = {"z", "y"}, .series = {"a", "b"}, .skip_bad = true};
  const Dataset dataset = open_dataset(scratch / "m.csv", request, log);
  ASSERT_EQ(dataset.skipped.size(), bad.size());
  for (size_t row = 0; row < bad.size(); ++row) EXPECT_EQ(dataset.skipped[row].id, bad[row]);
  ASSERT_EQ(dataset.manifest.exams.size(), 2U);
  EXPECT_THAT(dataset.manifest.exams[1].labels, ::testing::ElementsAre(1, 0));
  EXPECT_EQ(mark_of(dataset.stacks[1][0]), 1U);
  EXPECT_EQ(dataset.stacks[1][1].depth, 0);
  EXPECT_TRUE(voxels_of(dataset.stacks[1][1]).empty());
}

}  // namespace
}  // namespace mri
