// Finds the files under a path, tells their formats, and hands each to its reader.

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "mri/base/error.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/contrast.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/pictures.h"
#include "volumes/src/scans/scalars.h"
#include "volumes/src/scans/sources.h"
#include "volumes/src/scans/text_header.h"
#include "volumes/src/scans/walk.h"

namespace mri {

namespace fs = std::filesystem;

namespace scans {
namespace {

enum class Format { npy, nifti, pair_header, pair_data, text_header, mgh, other };

struct Named {
  Format format;
  std::string stem;
};

Named by_name(const fs::path& file) {
  using enum Format;
  constexpr std::array<std::pair<std::string_view, Format>, 14> endings{{{".npy", npy},
                                                                         {".mgz", mgh},
                                                                         {".mgh", mgh},
                                                                         {".mgh.gz", mgh},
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

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension())) > 0;
}

bool has_dicom_extension(const fs::path& file) {
  return has_extension(file, {".dcm", ".ima", ".dicom"}) ||
         (has_extension(file, {".gz"}) && has_extension(file.stem(), {".dcm", ".ima", ".dicom"}));
}

// An .img stands for its header.
std::vector<fs::path> files_to_list(const fs::path& path, std::vector<std::string>& problems) {
  std::vector<fs::path> files = files_under(path, problems);
  std::error_code ignored;
  if (files == std::vector{path} && by_name(path).format == Format::pair_data &&
      fs::exists(other_of_pair(path), ignored))
    return {other_of_pair(path)};
  return files;
}

// The other files that reading `file` would look at. They need not exist.
std::vector<fs::path> companions_of(const fs::path& file) {
  const Format format = by_name(file).format;
  if (format == Format::nifti) return {bval_file_of(file)};
  if (format == Format::pair_header) return {other_of_pair(file), bval_file_of(file)};
  if (format != Format::text_header) return {};
  try {
    return {TextHeader(file).data_file};
  } catch (const Error&) {
    // Reading will say what is wrong with it.
    return {};
  }
}

void add_named(const fs::path& file, const Named& named, Listing& listing) {
  const auto list = named.format == Format::npy           ? list_npy
                    : named.format == Format::text_header ? list_with_itk
                    : named.format == Format::mgh         ? list_mgh
                                                          : list_nifti;
  for (StackInfo& stack : list(file)) {
    stack.description = named.stem;
    listing.stacks.push_back(std::move(stack));
  }
}

// Lists the files that are known by their names, and sorts the others by how they start.
class FileSorter {
 public:
  explicit FileSorter(Listing& listing) : listing_(listing) {}

  void add(const std::vector<fs::path>& files, Packing packing) {
    for (const fs::path& file : files) {
      const Named named = by_name(file);
      try {
        if (named.format == Format::other || named.format == Format::pair_data) {
          sort(file, packing);
        } else {
          add_named(file, named, listing_);
        }
      } catch (const Error& error) {
        // The DICOM reader reports what cannot be opened, since it may be a slice of a stack beside it.
        if (named.format == Format::other && file != listing_.path) {
          dicom_.push_back({file, packing});
        } else {
          listing_.problems.emplace_back(error.what());
        }
      }
    }
  }

  // Beside other scans, an archive is most often what they were unpacked from.
  void open_zips_if_alone() {
    if (!dicom_.empty() || !listing_.stacks.empty() || !listing_.problems.empty()) return;
    for (const fs::path& archive : std::exchange(zips_, {})) {
      try {
        add(files_in_zip(archive), Packing::zip);
      } catch (const Error& error) {
        listing_.problems.emplace_back(error.what());
      }
    }
  }

  void finish(int threads, Log* progress) {
    adopt_stumps();
    std::set<fs::path> used;
    for (const StackInfo& stack : listing_.stacks) {
      used.insert(stack.files.begin(), stack.files.end());
      if (stack.b_value) used.insert(bval_file_of(stack.files.front()));
    }
    std::erase_if(dicom_, [&](const DicomFile& file) { return used.contains(file.path); });
    if (!dicom_.empty()) list_dicom(dicom_, threads, progress, listing_);
    // Beside other scans, a picture is most often a preview.
    if (dicom_.empty() && listing_.stacks.empty() && listing_.problems.empty())
      list_pictures(std::exchange(pictures_, {}), listing_);
    strays_.insert(strays_.end(), pictures_.begin(), pictures_.end());
    const auto pass_over = [&](std::vector<fs::path> files, std::string_view kind, std::string_view remedy) {
      std::erase_if(files, [&](const fs::path& file) { return used.contains(file); });
      if (files.empty()) return;
      listing_.notes.push_back(
          fmt::format("Passed over {} {}, such as {}.{}", files.size(), kind, files.front().string(), remedy));
    };
    pass_over(zips_, "archive(s) beside other scans", " Name one by its own path, or unpack it.");
    pass_over(packed_, "archive(s) or compressed file(s) that cannot be read in place", " Unpack them first.");
    pass_over(hdf5_, "HDF5 file(s)",
              " Convert the dataset that holds the stack, as with numpy.save('scan.npy', "
              "h5py.File(path)['reconstruction_rss']).");
    pass_over(strays_, "file(s) in no format of scans", "");
  }

 private:
  static constexpr int64_t signature_end = 132;

  void sort(const fs::path& file, Packing packing) {
    const std::string start = ByteStream(file).read_up_to(signature_end);
    const bool gzip = start.starts_with("\x1f\x8b\x08") && !looks_like_dicom(start);
    if (looks_like_dicom(start) || (!gzip && !starts_as_zip(start) && has_dicom_extension(file))) {
      dicom_.push_back({file, packing});
    } else if (gzip && packing == Packing::none && holds_dicom(file)) {
      dicom_.push_back({file, Packing::gzip});
    } else if (packing == Packing::none &&
               (has_extension(file, {".zip", ".npz"}) ||
                (starts_as_zip(start) && (file == listing_.path || has_dicom_extension(file))))) {
      zips_.push_back(file);
    } else if (gzip || has_extension(file, {".zip", ".npz", ".tar", ".tgz", ".gz", ".bz2", ".tbz2", ".xz", ".txz",
                                            ".zst", ".7z", ".rar", ".iso"})) {
      packed_.push_back(file);
    } else if (is_picture(file)) {
      pictures_.push_back(file);
    } else if (start.starts_with("\x89HDF")) {
      hdf5_.push_back(file);
    } else if (std::ssize(start) < signature_end) {
      short_files_.push_back({file, packing});
    } else {
      strays_.push_back(file);
    }
  }

  static bool holds_dicom(const fs::path& gzipped) {
    try {
      return has_dicom_extension(gzipped) || looks_like_dicom(ByteStream(gzipped, true).read_up_to(signature_end));
    } catch (const Error&) {
      // It is passed over with a note, like any other compressed file.
      return false;
    }
  }

  // A file that ends before the place of DICOM's signature, and is named like a DICOM file beside it, is a lost slice.
  void adopt_stumps() {
    const auto without_digits = [](const fs::path& file) {
      std::string name = file.filename();
      std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
      return file.parent_path().string() + '/' + name;
    };
    if (short_files_.empty()) return;
    std::set<std::string> kinds;
    for (const DicomFile& file : dicom_) kinds.insert(without_digits(file.path));
    for (const DicomFile& file : short_files_) {
      if (kinds.contains(without_digits(file.path))) {
        dicom_.push_back(file);
      } else {
        strays_.push_back(file.path);
      }
    }
  }

  Listing& listing_;
  std::vector<DicomFile> dicom_;
  std::vector<DicomFile> short_files_;
  std::vector<fs::path> zips_;
  std::vector<fs::path> packed_;
  std::vector<fs::path> strays_, pictures_, hdf5_;
};

}  // namespace
}  // namespace scans

Listing list_stacks(const fs::path& path, int threads, Log* progress) {
  using namespace scans;
  Listing listing;
  listing.path = path;
  FileSorter sorter(listing);
  sorter.add(files_to_list(path, listing.problems), zip_around(path) ? Packing::zip : Packing::none);
  sorter.open_zips_if_alone();
  sorter.finish(threads, progress);
  int number = 0;
  for (StackInfo& stack : listing.stacks) {
    stack.number = ++number;
    stack.plane = stack.grid.plane(stack.grid.likely_slice_axis());
    stack.contrast = stack.series_key.empty() ? "" : tell_contrast(stack).contrast;
  }
  return listing;
}

Volume read_stack(const StackInfo& stack) {
  if (!stack.problem.empty()) throw Error(stack.problem);
  if (!stack.source) throw Error("read_stack() needs a stack that list_stacks() gave.");
  Volume volume;
  volume.grid = stack.grid;
  volume.warnings = stack.warnings;
  volume.side = stack.side;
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
  if (const std::optional<fs::path> archive = zip_around(path)) return {*archive};
  std::vector<std::string> ignored;
  std::vector<fs::path> files = scans::files_to_list(path, ignored);
  for (size_t i = 0, found = files.size(); i < found; ++i) {
    std::error_code failure;
    for (const fs::path& companion : scans::companions_of(files[i])) {
      if (fs::exists(companion, failure)) files.push_back(companion);
    }
  }
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

}  // namespace mri
