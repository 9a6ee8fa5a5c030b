#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mri/base/log.h"
#include "mri/volumes/volume.h"

// Finding and reading DICOM, NIfTI, NRRD, MetaImage, MGH, .npy and pictures of slices, also in zip archives. Every
// function may run on many threads at once.

namespace mri {

class StackSource;

/// How an MR stack was acquired, as far as its DICOM headers say. Times are in ms, and 0 stands for not stated.
struct Acquisition {
  double repetition_time = 0, echo_time = 0, inversion_time = 0, flip_angle = 0;
  double tesla = 0;
  bool spin_echo = false, gradient_echo = false, echo_planar = false, prepared = false, spoiled = false, is_3d = false;
  bool suppresses_fat = false, has_agent = false;
  std::string sequence = {};         ///< the maker's name for it
  std::string stated_contrast = {};  ///< of enhanced files, such as T1 or PERFUSION
  double moment = 0;                 ///< only for the order within a study
  int echoes = 1, volumes = 1;       ///< that its series has of its image type
  int planes = 1;                    ///< in which its series has stacks
  double highest_b_value = 0;        ///< among those
};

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
  Acquisition acquisition = {};
  std::string series_key = {};  ///< a hash that just the stacks of one DICOM series share
  std::string contrast = {};    ///< such as t1c or t2_fs, as `gather` tells them; empty if it is none of those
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

  std::optional<std::string> uid = {};       ///< StackInfo::series_key
  std::optional<std::string> contrast = {};  ///< with it, the last whole one of several matches is chosen

  /// A term with alternatives, a negation or a comparison, such as "description!=*gd*|*km*" or "te>80".
  struct Condition {
    std::string key;
    char relation;  ///< one of = ! < >
    std::vector<std::string> values;

    bool operator==(const Condition&) const = default;
  };
  std::vector<Condition> conditions = {};
  bool excludes = false;                 ///< what it matches is left out, whatever follows
  std::vector<Selector> otherwise = {};  ///< tried in turn on a stack that the fields do not match
  bool takes_lone_stack = false;         ///< where a path holds just one, whatever its contrast
  std::string rule = {};                 ///< follows " # ": how `gather` chose the stack. It matches nothing itself.

  /// From text such as "description=*t2*,echo=2". Empty text matches every stack. Throws an Error.
  static Selector parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  /// Whether any of its groups has a `contrast`, which only DICOM tells.
  [[nodiscard]] bool goes_by_contrast() const;
  [[nodiscard]] bool matches(const StackInfo& info) const;
  bool operator==(const Selector&) const = default;
};

/// The stacks in a file, or in a folder and all below it, from headers alone. Damage is reported in the result; this
/// throws only if `path` itself is missing or cannot be opened.
Listing list_stacks(const std::filesystem::path& path, int threads = 1, Log* progress = nullptr);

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
