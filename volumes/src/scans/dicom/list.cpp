// From DICOM files to a listing.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "mri/volumes/error.h"
#include "volumes/src/scans/dicom/stacking.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace dicom {
namespace {

namespace fs = std::filesystem;

class DicomSource : public StackSource {
 public:
  explicit DicomSource(const Images& images) {
    for (const Image* image : images) slices_.push_back(image->slice);
  }
  void read(Volume& volume) const override { read_slices(slices_, volume); }

 private:
  std::vector<Slice> slices_;
};

std::vector<Header> read_headers(const std::vector<fs::path>& files, int threads) {
  std::vector<Header> headers(files.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < files.size(); i = next++) headers[i] = read_header(files[i]);
  };
  constexpr int64_t files_worth_a_thread = 16;
  std::vector<std::future<void>> helpers;
  for (int started = 1; started < std::min<int64_t>(threads, std::ssize(files) / files_worth_a_thread); ++started) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return headers;
}

bool is_localiser(const Series& series, const Image& image) {
  std::string words = " " + lower_case(series.description) + " ";
  std::ranges::replace_if(words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  constexpr std::array signs{"localizer", "localiser", "locator", "scout", " survey ", " loc ", " scano"};
  return image.type.find("LOCALIZER") != std::string::npos ||
         std::ranges::any_of(signs, [&](const char* sign) { return words.find(sign) != std::string::npos; });
}

StackInfo info_of(const Stack& stack, const std::vector<const Header*>& headers) {
  const Series& series = headers.front()->series;
  const Image& first = *stack.images.front();
  StackInfo info;
  info.description = series.description;
  info.series = series.number;
  info.image_type = first.type;
  info.echo = stack.echo;
  info.volume = stack.volume;
  info.localiser = is_localiser(series, first);
  info.grid = stack.grid;
  info.scanner = series.scanner;
  info.study = series.study;
  info.patient = series.patient;
  std::set<const PixelFile*> seen;
  for (const Image* image : stack.images) {
    if (seen.insert(image->slice.file.get()).second) info.files.push_back(image->slice.file->path);
  }
  info.source = std::make_shared<DicomSource>(stack.images);

  const std::string subject = fmt::format(
      "{}: series {}\"{}\"{}{} ", (seen.size() == 1 ? info.files.front() : info.files.front().parent_path()).string(),
      series.number ? fmt::format("{} ", *series.number) : "", series.description,
      stack.echo > 1 ? fmt::format(" echo {}", stack.echo) : "",
      stack.volume > 1 ? fmt::format(" volume {}", stack.volume) : "");
  if (!stack.problem.empty()) info.problem = subject + stack.problem;
  for (const std::string& warning : stack.warnings) info.warnings.push_back(subject + warning);
  if (first.slice.file->inverted) info.warnings.push_back(subject + "is MONOCHROME1, so its values were inverted.");
  const auto warner = std::ranges::find_if(headers, [](const Header* header) { return !header->warning.empty(); });
  if (warner != headers.end()) info.warnings.push_back((*warner)->warning);
  for (const Header* header : headers) {
    if (header->declined.empty() || !seen.contains(header->images.front().slice.file.get())) continue;
    info.problem = subject + header->declined;
    break;
  }
  try {
    check_shape(info.files.front(), info.grid.shape);
  } catch (const Error& error) {
    info.problem = error.what();
  }
  return info;
}

std::vector<StackInfo> stacks_of(const std::vector<const Header*>& headers) {
  Images images;
  for (const Header* header : headers) {
    for (const Image& image : header->images) images.push_back(&image);
  }
  std::vector<StackInfo> stacks;
  for (const Stack& stack : form_stacks(images)) {
    if (stack.problem.empty() || !is_localiser(headers.front()->series, *stack.images.front())) {
      stacks.push_back(info_of(stack, headers));
      continue;
    }
    // A localiser's slices are often placed freely, and each is then a stack of its own.
    for (const Image* image : stack.images) stacks.push_back(info_of(form_stacks({image}).front(), headers));
  }
  return stacks;
}

// A damaged file may be the first or last slice of a stack, and would then leave no gap to show for it.
class Damage {
 public:
  void add(const fs::path& file, const Header& header) {
    if (header.series.uid.empty()) {
      by_folder_.emplace(file.parent_path(), header.damage);
    } else {
      by_series_.emplace(header.series.uid, header.damage);
    }
  }

  void mark(StackInfo& stack, const Series& series) const {
    if (const auto found = by_series_.find(series.uid); found != by_series_.end()) stack.problem = found->second;
    for (size_t i = 0; i < stack.files.size() && !by_folder_.empty(); ++i) {
      const auto found = by_folder_.find(stack.files[i].parent_path());
      if (found != by_folder_.end()) stack.problem = found->second;
    }
  }

 private:
  std::map<std::string, std::string> by_series_;
  std::map<fs::path, std::string> by_folder_;
};

}  // namespace
}  // namespace dicom

void list_dicom(const std::vector<std::filesystem::path>& files, int threads, Listing& listing) {
  using namespace dicom;
  const std::vector<Header> headers = read_headers(files, threads);
  // Anonymisers may give many series one UID, or none, so all that names a series must agree.
  using Key = std::tuple<std::string, std::string, std::optional<int>, std::string, std::string>;
  std::map<Key, std::vector<const Header*>> by_series;
  std::map<std::string, std::vector<size_t>> passed_over;
  Damage damage;
  for (size_t i = 0; i < files.size(); ++i) {
    const Header& header = headers[i];
    const Series& series = header.series;
    if (!header.damage.empty()) {
      listing.problems.push_back(header.damage);
      damage.add(files[i], header);
    } else if (header.images.empty()) {
      passed_over[header.passed_over].push_back(i);
    } else {
      const std::string uid = series.uid.empty() ? files[i].parent_path().string() : series.uid;
      by_series[{series.patient, series.study, series.number, series.description, uid}].push_back(&header);
    }
  }
  for (const auto& [kind, indices] : passed_over) {
    listing.notes.push_back(fmt::format("Passed over {} DICOM file(s) {}, such as {}.", indices.size(), kind,
                                        files[indices.front()].string()));
  }

  // Exports often bring CT and screenshots along, whose faults should not hold up the MRI.
  const auto is_mri = [](const Series& series) { return series.modality == "MR" && !series.screenshot; };
  const bool has_mri =
      std::ranges::any_of(by_series, [&](const auto& entry) { return is_mri(entry.second[0]->series); });
  for (const auto& [key, members] : by_series) {
    const Series& series = members.front()->series;
    for (StackInfo& stack : stacks_of(members)) {
      if (has_mri && !is_mri(series) && !series.modality.empty() && !stack.problem.empty()) {
        listing.notes.push_back(
            fmt::format("Passed over a {} stack. {}", series.screenshot ? "captured" : series.modality, stack.problem));
        continue;
      }
      damage.mark(stack, series);
      listing.stacks.push_back(std::move(stack));
    }
  }
}

}  // namespace mri::scans
