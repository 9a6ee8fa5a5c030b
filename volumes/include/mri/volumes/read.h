#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mri/volumes/volume.h"

// Finding and reading DICOM, NIfTI, NRRD, MetaImage and .npy, also in zip archives. Every function may run on many
// threads at once.

namespace mri {

class StackSource;

/// A stack as its headers describe it. It holds no patient's name, identifier or birth date.
struct StackInfo {
  int number = 1;             ///< its place in the listing, from 1
  std::string description;    ///< DICOM's series description, else the file's name without its extension
  std::optional<int> series;  ///< DICOM's series number
  std::string image_type;     ///< such as ORIGINAL/PRIMARY/M/ND
  int echo = 1;               ///< from 1, by echo time
  int volume = 1;             ///< from 1: by b-value and then by time, or the index along a fourth axis
  Plane plane = Plane::unknown;
  bool localiser = false;
  Grid grid;
  std::string scanner;  ///< make and model
  std::string study;    ///< a hash that the stacks of one study share; empty if unknown
  std::string patient;  ///< likewise for one patient
  std::vector<std::filesystem::path> files;
  std::vector<std::string> warnings;
  std::string problem;  ///< why it cannot be read, naming the file; empty if its headers are sound
  std::shared_ptr<const StackSource> source;
  std::optional<double> b_value = {};   ///< in s/mm², from DICOM or from a .bval file
  std::string frame_of_reference = {};  ///< a hash that DICOM files with the same coordinates share; empty if unknown
  BodySide side = BodySide::unknown;
  std::string modality = {};  ///< DICOM's, such as MR or CT
};

struct Listing {
  std::filesystem::path path;
  std::vector<StackInfo> stacks;      ///< in an order that depends on the files alone
  std::vector<std::string> problems;  ///< files that look like scans, but are too damaged to give a stack
  std::vector<std::string> notes;     ///< what was passed over
  std::vector<std::filesystem::path> annotations = {};  ///< DICOM SEG and RTSTRUCT files, which are masks and no stacks
};

/// Chooses among the stacks of a path. Every field that is set must match.
struct Selector {
  std::optional<std::string> description;  ///< a pattern with * and ?, in any case
  std::optional<std::string> type;         ///< likewise, for the whole image type or any one of its parts
  std::optional<Plane> plane;
  std::optional<int> series;
  std::optional<int> echo;
  std::optional<int> volume;
  std::optional<int> stack;            ///< StackInfo::number, for stacks that nothing else tells apart
  std::optional<double> b_value = {};  ///< matches within 2%, since scanners state what each direction really got

  /// From text such as "description=*t2*,echo=2". Empty text matches every stack. Throws an Error.
  static Selector parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool matches(const StackInfo& info) const;
  bool operator==(const Selector&) const = default;
};

/// The stacks in a file, or in a folder and all below it, from headers alone. Damage is reported in the result; this
/// throws only if `path` itself is missing or cannot be opened.
Listing list_stacks(const std::filesystem::path& path, int threads = 1);

/// The one stack that `selector` matches, leaving localisers out unless it matches nothing else. Otherwise throws an
/// Error that lists the stacks and shows how to choose. What was left out is added to `notes`.
const StackInfo& choose_stack(const Listing& listing, const Selector& selector, std::vector<std::string>& notes);

/// A short selector with which choose_stack() gives `stack`. Empty if none is needed.
Selector selector_for(const Listing& listing, const StackInfo& stack);

/// One line, such as: "t2_tse" series 4, sagittal, 320 x 320 x 25, 0.5 x 0.5 x 3.3 mm
std::string describe(const StackInfo& stack);

/// Reads the voxels, on the calling thread. Throws an Error that names the file.
Volume read_stack(const StackInfo& stack);

/// Lists, chooses and reads.
Volume read_volume(const std::filesystem::path& path, const Selector& selector = {});

}  // namespace mri
