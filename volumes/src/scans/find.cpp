// Finds the files under a path, tells their formats, and hands each to its reader.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "mri/volumes/error.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"
#include "volumes/src/scans/sources.h"
#include "volumes/src/scans/text_header.h"

namespace mri {

namespace fs = std::filesystem;

namespace scans {
namespace {

enum class Format { npy, nifti, pair_header, pair_data, text_header, other };

struct Named {
  Format format;
  std::string stem;
};

Named by_name(const fs::path& file) {
  using enum Format;
  constexpr std::array<std::pair<std::string_view, Format>, 11> endings{{{".npy", npy},
                                                                         {".nii", nifti},
                                                                         {".nii.gz", nifti},
                                                                         {".hdr", pair_header},
                                                                         {".hdr.gz", pair_header},
                                                                         {".img", pair_data},
                                                                         {".img.gz", pair_data},
                                                                         {".nrrd", text_header},
                                                                         {".nhdr", text_header},
                                                                         {".mha", text_header},
                                                                         {".mhd", text_header}}};
  const std::string name = file.filename();
  const std::string lower = lower_case(name);
  for (const auto& [ending, format] : endings) {
    if (lower.ends_with(ending)) return {format, name.substr(0, name.size() - ending.size())};
  }
  return {other, name};
}

bool looks_like_dicom(std::string_view start) {
  if (start.size() >= 132 && start.substr(128, 4) == "DICM") return true;
  if (start.size() < 8) return false;
  // Without a preamble, a file opens with an early element of group 2 or 8, which is short.
  const bool big_endian = start[0] == 0;
  const auto group = load<uint16_t>(&start.front(), big_endian);
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  return (group == 2 || group == 8) && load<uint16_t>(start.data() + 2, big_endian) <= 0x70 &&
         ((is_capital(start[4]) && is_capital(start[5])) || load<uint32_t>(start.data() + 4, big_endian) <= 256);
}

bool has_dicom_extension(const fs::path& file) {
  const std::string extension = lower_case(file.extension());
  return extension == ".dcm" || extension == ".ima" || extension == ".dicom";
}

// A file that ends before the place of DICOM's signature, and is named like a DICOM file beside it, is a lost slice.
void adopt_stumps(const std::vector<fs::path>& short_files, std::vector<fs::path>& dicom,
                  std::vector<fs::path>& strays) {
  const auto without_digits = [](const fs::path& file) {
    std::string name = file.filename();
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    return file.parent_path().string() + '/' + name;
  };
  if (short_files.empty()) return;
  std::set<std::string> kinds;
  for (const fs::path& file : dicom) kinds.insert(without_digits(file));
  for (const fs::path& file : short_files) (kinds.contains(without_digits(file)) ? dicom : strays).push_back(file);
}

void walk(const fs::path& folder, std::set<fs::path>& entered, std::vector<fs::path>& files,
          std::vector<std::string>& problems) {
  std::error_code failure;
  // Links may form a loop.
  if (!entered.insert(fs::canonical(folder, failure)).second && !failure) return;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator next(folder, failure), end; !failure && next != end; next.increment(failure)) {
    if (!next->path().filename().native().starts_with('.')) entries.push_back(*next);
  }
  if (failure) problems.push_back(fmt::format("{} cannot be read: {}.", folder.string(), failure.message()));
  std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) -> auto& { return entry.path().native(); });
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(failure)) {
      walk(entry.path(), entered, files, problems);
    } else if (!entry.is_other(failure)) {
      files.push_back(entry.path());
    }
  }
}

std::vector<fs::path> files_under(const fs::path& path, std::vector<std::string>& problems) {
  std::error_code failure;
  const fs::file_status status = fs::status(path, failure);
  if (status.type() == fs::file_type::not_found) refuse(path, "does not exist. Check the path.");
  if (failure) refuse(path, fmt::format("cannot be read: {}.", failure.message()));
  if (!fs::is_directory(status)) {
    const bool has_header = by_name(path).format == Format::pair_data && fs::exists(other_of_pair(path), failure);
    return {has_header ? other_of_pair(path) : path};
  }
  std::set<fs::path> entered;
  std::vector<fs::path> files;
  walk(path, entered, files, problems);
  return files;
}

std::optional<fs::path> data_file_of(const fs::path& file) {
  const Format format = by_name(file).format;
  if (format == Format::pair_header) return other_of_pair(file);
  if (format != Format::text_header) return std::nullopt;
  try {
    return TextHeader(file).data_file;
  } catch (const Error&) {
    // Reading will say what is wrong with it.
    return std::nullopt;
  }
}

void add_named(const fs::path& file, const Named& named, Listing& listing) {
  const auto list = named.format == Format::npy           ? list_npy
                    : named.format == Format::text_header ? list_with_itk
                                                          : list_nifti;
  for (StackInfo& stack : list(file)) {
    stack.description = named.stem;
    listing.stacks.push_back(std::move(stack));
  }
}

}  // namespace
}  // namespace scans

Listing list_stacks(const fs::path& path, int threads) {
  using namespace scans;
  Listing listing;
  listing.path = path;
  std::vector<fs::path> dicom;
  std::vector<fs::path> strays;
  std::vector<fs::path> short_files;
  for (const fs::path& file : files_under(path, listing.problems)) {
    try {
      if (const Named named = by_name(file); named.format != Format::other && named.format != Format::pair_data) {
        add_named(file, named, listing);
        continue;
      }
      const std::string start = ByteStream(file).read_up_to(132);
      (looks_like_dicom(start) || has_dicom_extension(file) ? dicom
       : start.size() < 132                                 ? short_files
                                                            : strays)
          .push_back(file);
    } catch (const Error& error) {
      // The DICOM reader reports what cannot be opened, since it may be a slice of a stack beside it.
      if (by_name(file).format == Format::other && file != path) {
        dicom.push_back(file);
      } else {
        listing.problems.emplace_back(error.what());
      }
    }
  }

  adopt_stumps(short_files, dicom, strays);
  std::set<fs::path> used;
  for (const StackInfo& stack : listing.stacks) used.insert(stack.files.begin(), stack.files.end());
  for (auto* files : {&dicom, &strays})
    std::erase_if(*files, [&](const fs::path& file) { return used.contains(file); });
  if (!dicom.empty()) list_dicom(dicom, threads, listing);
  if (!strays.empty()) {
    listing.notes.push_back(fmt::format("Passed over {} file(s) in no format of scans, such as {}.", strays.size(),
                                        strays.front().string()));
  }
  int number = 0;
  for (StackInfo& stack : listing.stacks) {
    stack.number = ++number;
    stack.plane = stack.grid.plane(stack.grid.likely_slice_axis());
  }
  return listing;
}

Volume read_stack(const StackInfo& stack) {
  if (!stack.problem.empty()) throw Error(stack.problem);
  if (!stack.source) throw Error("read_stack() needs a stack that list_stacks() gave.");
  Volume volume;
  volume.grid = stack.grid;
  volume.warnings = stack.warnings;
  stack.source->read(volume);
  return volume;
}

Volume read_volume(const fs::path& path, const Selector& selector) {
  const Listing listing = list_stacks(path);
  std::vector<std::string> notes;
  Volume volume = read_stack(choose_stack(listing, selector, notes));
  volume.notes.insert(volume.notes.begin(), notes.begin(), notes.end());
  return volume;
}

std::vector<fs::path> source_files(const fs::path& path) {
  std::vector<std::string> ignored;
  std::vector<fs::path> files = scans::files_under(path, ignored);
  for (size_t i = 0, found = files.size(); i < found; ++i) {
    std::error_code failure;
    if (const auto data = scans::data_file_of(files[i]); data && fs::exists(*data, failure)) files.push_back(*data);
  }
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

}  // namespace mri
