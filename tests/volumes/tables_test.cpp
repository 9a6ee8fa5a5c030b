#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/internal/files.h"
#include "tests/support/scratch.h"
#include "tests/volumes/file_bytes.h"
#include "tests/volumes/mutation.h"
#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/table.h"

namespace mri {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

class Tables : public ::testing::Test {
 protected:
  Roster read(const std::string& text) {
    std::ofstream(scratch / "table.csv", std::ios::binary) << text;
    return read_roster(scratch / "table.csv", request, log);
  }

  std::set<std::string> held_out(const std::vector<std::string>& rows) {
    std::string text = "id,path,patient,rare,common\n";
    for (const std::string& row : rows) text += row;
    std::set<std::string> ids;
    for (const RosterEntry& entry : read(text).entries) {
      if (entry.exam.split == Split::valid) ids.insert(entry.exam.id);
    }
    return ids;
  }

  testing::Scratch scratch;
  testing::RecordingLog log;
  DatasetRequest request;
};

TEST(CsvCell, KeepsFormulasFromSpreadsheets) {
  EXPECT_EQ(csv_cell("0007"), "0007");
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("@SUM(A1,A2)"), "\"'@SUM(A1,A2)\"");
  EXPECT_EQ(csv_cell("\t-2"), "\"'\t-2\"");
  EXPECT_EQ(csv_cell("say \"no\""), "\"say \"\"no\"\"\"");
}

TEST(CsvCell, ReadsBackAsItWas) {
  constexpr std::string_view letters = "a1 '\"=+-@,;\t\r\n";
  for (uint64_t round = 0; round < testing::mutation_rounds * 5; ++round) {
    Random random{round};
    std::string text(random.below(6), ' ');
    for (char& letter : text) letter = letters[random.below(letters.size())];
    const auto rows = parse_csv(fmt::format("id,x,y\nk,{},end\n", csv_cell(text)),
                                [](const CsvRow& row) { return row.cells[0] == "id"; });
    ASSERT_EQ(rows.size(), 2U) << text;
    ASSERT_THAT(rows[1].cells, ElementsAre("k", text, "end"));
  }
}

TEST_F(Tables, LimitsAreRefusedByName) {
  EXPECT_THAT(error_of([&] { read("id,path\n1" + std::string(max_table_columns, ',')); }),
              HasSubstr("table.csv, row 2: more than 16384 columns"));
  const auto any_row = [](const CsvRow&) { return true; };
  EXPECT_THAT(error_of([&] { parse_csv("id" + std::string(max_table_cells + 1, '\n'), any_row); }),
              HasSubstr("cells in all"));
  resize_file(scratch / "table.csv", max_table_bytes + 1);
  EXPECT_THAT(error_of([&] { read_roster(scratch / "table.csv", request, log); }),
              HasSubstr("table.csv is larger than the 256 MiB"));
}

TEST_F(Tables, HoldOutIsAStratifiedFifthOfPatientsInAnyRowOrder) {
  // Patient p has exams 2p and 2p + 1. One patient in ten has the rare label.
  std::vector<std::string> rows;
  rows.reserve(200);
  for (int exam = 0; exam < 200; ++exam) {
    rows.push_back(fmt::format("{},x.npy,p{},{:d},{}\n", exam, exam / 2, exam / 2 % 10 == 0, exam / 20 % 2));
  }
  const std::set<std::string> valid = held_out(rows);
  EXPECT_THAT(log.notes, HasSubstr("40 of 200 exams"));
  int rare = 0;
  int common = 0;
  for (const std::string& id : valid) {
    EXPECT_TRUE(valid.contains(std::to_string(std::stoi(id) ^ 1)));
    rare += std::stoi(id) / 2 % 10 == 0 ? 1 : 0;
    common += std::stoi(id) / 20 % 2;
  }
  EXPECT_EQ(valid.size(), 40U);
  EXPECT_EQ(rare, 4);
  EXPECT_EQ(common, 20);

  Random{1}.shuffle(rows);
  request.data.labels = {"common", "rare"};
  EXPECT_EQ(held_out(rows), valid);
  request.purpose = Purpose::predict;
  EXPECT_TRUE(held_out(rows).empty());
  request.splits = {Split::valid};
  EXPECT_EQ(held_out(rows), valid);
}

TEST_F(Tables, ScoringTakesDataWithoutTheModelsLabelOrSeriesName) {
  request.data.labels = {"acl", "tear"};
  request.data.series = {"sagittal"};
  EXPECT_THAT(error_of([&] { read("id,path,tear\na,a.npy,1\n"); }), HasSubstr("no series \"sagittal\""));
  request.purpose = Purpose::predict;
  const Roster roster = read("id,path,tear\na,a.npy,1\n");
  EXPECT_THAT(roster.series, ElementsAre("sagittal"));
  EXPECT_THAT(roster.entries.at(0).exam.labels, ElementsAre(::testing::IsNan(), 1));
  EXPECT_EQ(roster.entries[0].scans.at(0).path, scratch / "a.npy");
  EXPECT_THAT(error_of([&] { read("id,path_axial\na,a.npy\n"); }), HasSubstr("It has: axial"));
}

TEST_F(Tables, OneScanIsAnExamNamedAfterIt) {
  request.purpose = Purpose::predict;
  create_directory(scratch / "study.7");
  for (const char* name : {"knee.v2.nii.gz", "1.2.840"}) write_file(scratch / name, {"x"});
  for (const auto& [name, id] : std::map<std::string, std::string>{
           {"knee.v2.nii.gz", "knee.v2"}, {"1.2.840", "1.2.840"}, {"study.7/", "study.7"}}) {
    EXPECT_EQ(read_roster(scratch / name, request, log).entries.at(0).exam.id, id);
  }
  request.data.series = {"t1", "t2"};
  EXPECT_THAT(error_of([&] { read_roster(scratch / "study.7", request, log); }), HasSubstr("2 series are needed"));
  request.data.select = {"plane=axial", "t1:echo=1", "t2:echo=2", "volume=3"};
  const Roster roster = read_roster(scratch / "study.7", request, log);
  EXPECT_EQ(roster.entries.at(0).scans.at(0).selector.text(), "plane=axial,echo=1");
  EXPECT_EQ(roster.entries.at(0).scans.at(1).selector.text(), "plane=axial,echo=2,volume=3");
}

TEST_F(Tables, OnlyTheSplitsAskedForAreKeptWithRowsThatMayBelongToThem) {
  request.splits = {Split::valid};
  const Roster roster = read("id,path,split,y\na,a,train,maybe\nb,b,valid,1\nc,c,vallid,0\nd,d,test,1\n");
  ASSERT_EQ(roster.entries.size(), 2U);
  EXPECT_EQ(roster.entries[0].exam.id, "b");
  EXPECT_THAT(roster.entries[1].problems.at(0).text, HasSubstr("row 4: exam c has \"vallid\""));
  request.splits = {Split::test};
  EXPECT_THAT(error_of([&] { read("id,path,split,y\na,a,train,0\nb,b,valid,1\n"); }), HasSubstr("No exam is in test"));
}

TEST_F(Tables, FuzzedWorkbooksAndUnicodeTextGiveRowsOrAnError) {
  const testing::NamedFiles parts = {
      {"xl/_rels/workbook.xml.rels",
       R"(<R><R Id="a" Type="/worksheet" Target="a.xml"/><R Type="/sharedStrings" Target="s.xml"/>)"
       R"(<R Type="/styles" Target="f.xml"/></R>)"},
      {"xl/workbook.xml", R"(<w><workbookPr date1904="1"/><sheet name="exams" id="a"/></w>)"},
      {"xl/s.xml", "<s><si><t>id</t></si><si><r><t>d_x0061_</t></r><r><t>y</t></r></si></s>"},
      {"xl/f.xml", R"(<s><numFmt numFmtId="164" formatCode="0000"/><cellXfs><xf numFmtId="164"/><xf numFmtId="14"/>)"
                   "</cellXfs></s>"},
      {"xl/a.xml", R"(<s><row r="1"><c r="A1" t="s"><v>0</v></c><c t="s"><v>1</v></c></row><row r="2">)"
                   R"(<c r="A2" s="0"><v>7</v></c><c r="B2" s="1"><v>31</v></c></row>)"
                   R"(<row><c t="inlineStr"><is><t>x</t></is></c></row><mergeCell ref="B2:B3"/></s>)"}};
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string("id\tday\r\n0007\t1904-02-01\r\nx\t1904-02-01\r\n")) utf16 += {letter, '\0'};
  std::vector<CsvRow> rows;
  const auto failure_with = [&](const std::string& bytes) {
    testing::replace_file(scratch / "exams", bytes);
    return testing::error_of([&] { rows = Table(scratch / "exams", "id").rows(); });
  };
  for (const std::string& sound : {utf16, testing::zip_archive(parts)}) {
    const std::string failure = failure_with(sound);
    if (failure.find("-DMRI_WITH_") != std::string::npos) GTEST_SKIP() << failure;
    ASSERT_EQ(failure, "no error");
    EXPECT_THAT(rows.at(0).cells, ::testing::ElementsAre("0007", "1904-02-01"));
    EXPECT_THAT(rows.at(1).cells, ::testing::ElementsAre("x", "1904-02-01"));
  }
  for (uint64_t round = 0; round < testing::mutation_rounds; ++round) {
    Random random{round};
    const auto damaged = [&](const std::string& bytes) { return testing::mutated(bytes, "0123456789AZ-e.", random); };
    // Most damage goes inside the archive, whose checksums would otherwise keep it from the XML.
    testing::NamedFiles changed = parts;
    std::string& part = changed[round % parts.size()].second;
    part = damaged(part);
    const std::string failure = failure_with(round % 8 == 0   ? damaged(utf16)
                                             : round % 8 == 1 ? damaged(testing::zip_archive(parts))
                                                              : testing::zip_archive(changed));
    if (failure != "no error") {
      ASSERT_THAT(failure, HasSubstr(scratch.path().string())) << round;
    }
  }
}

// Any other exception, or a sanitizer's report, fails the test.
TEST_F(Tables, FuzzedTablesGiveASoundRosterOrAnError) {
  struct Sample {
    std::string file, text, data;
    DataOptions options = {};
  };
  const std::string labels = "id,site,y\n7,a,1\n8,b,0\n9,a,NA\n";
  const std::string series = "id,series,n\n7,t1,1\n7,t2,2\n08,t1,3\n9,\"t2\",4\n";
  const DataOptions joined{.path_pattern = "{site}/{id}/{n}", .series_table = "series.csv"};
  const std::vector<Sample> samples{{"m.csv",
                                     "\xEF\xBB\xBFTitle\r\nID;Path_A;path_b;select;Patient;split;y\r\n1;a\\1;;echo=2;p;"
                                     "train;1,0\r\n'=2;\"b;\"\"\";3;;q;valid;no\r\n",
                                     "m.csv"},
                                    {"train-acl.csv", "7,1\n0008,0\n0009,\n", ""},
                                    {"labels.csv", labels, "labels.csv", joined},
                                    {"series.csv", series, "labels.csv", joined}};
  create_directories(scratch / "train/axial");
  write_file(scratch / "train/axial/0007.npy", {"x"});

  uint64_t accepted = 0;
  for (uint64_t round = 0; round < testing::mutation_rounds; ++round) {
    Random random{round};
    const Sample& sample = samples[round % samples.size()];
    if (sample.file == "series.csv") testing::replace_file(scratch / "labels.csv", labels);
    if (sample.file == "labels.csv") testing::replace_file(scratch / "series.csv", series);
    testing::replace_file(scratch / sample.file, testing::mutated(sample.text, ",;\t\r\n\"' 01{}=_", random));
    request.data = sample.options;
    request.purpose = random.below(2) == 0 ? Purpose::fit : Purpose::predict;
    try {
      Log silent;
      const Roster roster = read_roster(scratch / sample.data, request, silent);
      ++accepted;
      for (const RosterEntry& entry : roster.entries) {
        ASSERT_EQ(entry.scans.size(), roster.series.size()) << round;
        ASSERT_EQ(entry.exam.labels.size(), roster.labels.size()) << round;
        ASSERT_TRUE(!entry.problems.empty() || !entry.exam.id.empty()) << round;
        for (const float label : entry.exam.labels) ASSERT_FALSE(label < 0 || label > 1) << round;
      }
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr(scratch.path().string())) << round;
    }
  }
  EXPECT_GT(accepted, testing::mutation_rounds / 5);
}

}  // namespace
}  // namespace mri
