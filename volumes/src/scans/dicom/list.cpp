// From DICOM files to a listing.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/src/scans/dicom/stacking.h"
#include "volumes/src/scans/dicom/toolkit.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace dicom {
namespace {

namespace fs = std::filesystem;

class DicomSource : public StackSource {
 public:
  explicit DicomSource(const Images& images) {
    for (const Image* image : images) {
      slices_.push_back(image->slice);
      positions_.push_back(image->position);
    }
  }
  void read(Volume& volume) const override { read_slices(slices_, volume); }
  [[nodiscard]] std::optional<DicomFile> dicom_file() const override {
    return DicomFile{slices_.front().file->path, slices_.front().file->packing};
  }
  [[nodiscard]] std::vector<DicomFrame> dicom_frames() const override {
    std::vector<DicomFrame> frames;
    frames.reserve(slices_.size());
    for (const auto& [file, frame, rescale] : slices_)
      frames.push_back({{file->path, file->packing}, frame, file->mosaic != nullptr, positions_[frames.size()]});
    return frames;
  }

 private:
  std::vector<Slice> slices_;
  std::vector<std::optional<Vector3>> positions_;
};

std::vector<Header> read_headers(const std::vector<DicomFile>& files, int threads, Log* progress) {
  std::vector<Header> headers(files.size());
  if (progress != nullptr) {
    run_jobs(files.size(), threads, {"Reading the headers of", "files"}, *progress,
             [&](size_t i) { headers[i] = read_header(files[i]); });
    return headers;
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < files.size(); i = next++) headers[i] = read_header(files[i]);
  };
  constexpr int64_t files_worth_a_thread = 16;
  std::vector<std::future<void>> helpers;
  for (int started = 1; started < std::min<int64_t>(threads, std::ssize(files) / files_worth_a_thread); ++started) {
    // Where no thread can be started, the work is left to this one.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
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
  info.plane = stack.grid.plane(2);
  info.scanner = series.scanner;
  info.side = series.side;
  info.modality = series.modality;
  info.study = series.study;
  info.patient = series.patient;
  info.frame_of_reference = series.frame_of_reference;
  info.b_value = stack.b_value;
  info.acquisition = series.acquisition;
  info.acquisition.echo_time = first.echo_time;
  info.acquisition.inversion_time = first.inversion_time;
  info.acquisition.flip_angle = first.flip_angle;
  info.series_key = hashed(fmt::format("{} {} {} {} {}", series.patient, series.study, series.number.value_or(0),
                                       series.description, series.uid));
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
  std::map<std::string, Acquisition> by_type;
  std::set<Plane> planes;
  for (const StackInfo& stack : stacks) {
    planes.insert(stack.plane);
    Acquisition& all = by_type[stack.image_type];
    all.echoes = std::max(all.echoes, stack.echo);
    all.volumes = std::max(all.volumes, stack.volume);
    all.highest_b_value = std::max(all.highest_b_value, stack.b_value.value_or(0));
  }
  for (StackInfo& stack : stacks) {
    const Acquisition& all = by_type[stack.image_type];
    std::tie(stack.acquisition.echoes, stack.acquisition.volumes, stack.acquisition.highest_b_value) =
        std::tie(all.echoes, all.volumes, all.highest_b_value);
    stack.acquisition.planes = static_cast<int>(planes.size());
  }
  return stacks;
}

// Anonymisers may give many series one UID, or none, so all that names a series must agree: the patient, the study,
// the number, the description and the UID.
using SeriesKey = std::tuple<std::string, std::string, std::optional<int>, std::string, std::string>;
using BySeries = std::map<SeriesKey, std::vector<const Header*>>;

// Other anonymisers draw new UIDs for every file. Such files are one series if all else agrees and they form stacks.
void join_lone_slices(BySeries& by_series, std::vector<std::string>& notes) {
  std::map<SeriesKey, std::vector<BySeries::iterator>> alike;
  for (auto entry = by_series.begin(); entry != by_series.end(); ++entry) {
    const Header& header = *entry->second.front();
    if (entry->second.size() > 1 || header.images.size() > 1) continue;
    const Series& series = header.series;
    const std::string folder = header.images.front().slice.file->path.parent_path();
    alike[{series.patient, series.modality, series.number, series.description, folder}].push_back(entry);
  }
  for (const auto& [key, entries] : alike) {
    if (entries.size() < 2) continue;
    std::vector<const Header*> joined;
    for (const auto& entry : entries) joined.push_back(entry->second.front());
    const std::vector<StackInfo> stacks = stacks_of(joined);
    const auto fault = std::ranges::find_if(stacks, [](const StackInfo& stack) { return !stack.problem.empty(); });
    // Any two parallel slices form a stack, even those of two visits.
    const int least_depth = joined.front()->series.study == joined.back()->series.study ? 2 : 3;
    const auto is_deep = [&](const StackInfo& stack) { return stack.grid.shape[2] >= least_depth; };
    if (fault == stacks.end() && !std::ranges::all_of(stacks, is_deep)) continue;
    notes.push_back(fmt::format(
        "{} slices in {} each have a SeriesInstanceUID of their own, {}", joined.size(), std::get<4>(key),
        fault == stacks.end() ? "and are read as one series." : "and would form no stack together. " + fault->problem));
    if (fault != stacks.end()) continue;
    for (size_t other = 1; other < entries.size(); ++other) by_series.erase(entries[other]);
    entries.front()->second = std::move(joined);
  }
}

// A damaged file may be the first or last slice of a stack, and would then leave no gap to show for it.
class Damage {
 public:
  Damage(const std::vector<DicomFile>& files, const std::vector<Header>& headers) {
    std::vector<size_t> nameless;
    for (size_t i = 0; i < files.size(); ++i) {
      const Header& header = headers[i];
      if (header.damage.empty()) continue;
      if (header.series.uid.empty()) {
        nameless.push_back(i);
        continue;
      }
      by_series_.emplace(header.series.uid, header.damage);
      by_name_.emplace(std::tuple(files[i].path.parent_path(), header.series.number, header.series.description),
                       header.damage);
    }
    if (!nameless.empty()) blame_neighbours(nameless, files, headers);
  }

  void mark(StackInfo& stack, const std::vector<const Header*>& headers) const {
    const Series& series = headers.front()->series;
    // Where each slice has a UID of its own, so has the damaged one.
    const auto namesake = by_name_.find({stack.files.front().parent_path(), series.number, series.description});
    if (series.uid != headers.back()->series.uid && namesake != by_name_.end()) stack.problem = namesake->second;
    if (const auto found = by_series_.find(series.uid); found != by_series_.end()) stack.problem = found->second;
    for (size_t i = 0; i < stack.files.size() && !by_folder_.empty(); ++i) {
      const auto found = by_folder_.find(stack.files[i].parent_path());
      if (found != by_folder_.end()) stack.problem = found->second;
    }
  }

 private:
  // All in such a file's folder, but in a folder of several studies only the series of the files beside it.
  void blame_neighbours(const std::vector<size_t>& nameless, const std::vector<DicomFile>& files,
                        const std::vector<Header>& headers) {
    std::map<fs::path, std::map<std::string, std::set<std::string>>> series_by_study;
    std::map<fs::path, std::string> series_of;
    for (size_t i = 0; i < files.size(); ++i) {
      if (headers[i].images.empty()) continue;
      series_by_study[files[i].path.parent_path()][headers[i].series.study].insert(headers[i].series.uid);
      series_of[files[i].path] = headers[i].series.uid;
    }
    for (const size_t i : nameless) {
      const auto& studies = series_by_study[files[i].path.parent_path()];
      // An anonymiser may have given every slice a study of its own.
      if (std::ranges::count_if(studies, [](const auto& study) { return study.second.size() > 1; }) < 2) {
        by_folder_.emplace(files[i].path.parent_path(), headers[i].damage);
        continue;
      }
      const auto next = series_of.lower_bound(files[i].path);
      if (next != series_of.end()) by_series_.emplace(next->second, headers[i].damage);
      if (next != series_of.begin()) by_series_.emplace(std::prev(next)->second, headers[i].damage);
    }
  }

  std::map<std::string, std::string> by_series_;
  std::map<fs::path, std::string> by_folder_;
  std::map<std::tuple<fs::path, std::optional<int>, std::string>, std::string> by_name_;
};

}  // namespace
}  // namespace dicom

void list_dicom(const std::vector<DicomFile>& files, int threads, Log* progress, Listing& listing) {
  using namespace dicom;
  const std::vector<Header> headers = read_headers(files, threads, progress);
  BySeries by_series;
  std::map<std::string, std::vector<size_t>> passed_over;
  const Damage damage(files, headers);
  for (size_t i = 0; i < files.size(); ++i) {
    const Header& header = headers[i];
    const Series& series = header.series;
    if (!header.damage.empty()) {
      listing.problems.push_back(header.damage);
    } else if (header.images.empty()) {
      passed_over[header.passed_over].push_back(i);
      if (header.annotation) listing.annotations.push_back(files[i].path);
    } else {
      const std::string uid = series.uid.empty() ? files[i].path.parent_path().string() : series.uid;
      by_series[{series.patient, series.study, series.number, series.description, uid}].push_back(&header);
    }
  }
  for (const auto& [kind, indices] : passed_over) {
    listing.notes.push_back(fmt::format("Passed over {} DICOM file(s) {}, such as {}.", indices.size(), kind,
                                        files[indices.front()].path.string()));
  }

  join_lone_slices(by_series, listing.notes);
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
      damage.mark(stack, members);
      listing.stacks.push_back(std::move(stack));
    }
  }
}

}  // namespace mri::scans
