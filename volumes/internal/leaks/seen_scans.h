#pragma once

// Which scans helped to make a model's weights. A scan is known by a hash of its prepared voxels, and by nothing else.

#include <map>
#include <set>

#include "mri/volumes/dataset.h"

namespace mri {

using OpenDataset = std::function<Dataset(const DatasetRequest&, Log&)>;

struct SeenScans {
  std::string preparation;  ///< the PrepareOptions, as TOML
  std::set<uint64_t> trained = {};
  std::set<uint64_t> validated = {};
  bool validation_steered = true;  ///< it chose the epoch or the rate, so it shaped the weights too
};

/// Those of a model's own run come first, and then those of the runs that its first weights came from.
using ScanHistory = std::vector<SeenScans>;

/// Of a weight file's metadata.
inline constexpr const char* scan_history_key = "seen_scans";

/// The exams in `train` and `valid`.
SeenScans scans_seen_in(const Dataset& dataset, PrepareOptions prepare, bool validation_steered);

std::string format_history(const ScanHistory& history);
/// `origin` is for the message if it is damaged.
ScanHistory parse_history(const std::string& text, const std::filesystem::path& origin);

/// From a weight file, or from the run folder around one that does not say. Empty for weights that no run wrote, and
/// nothing where there is no telling.
std::optional<ScanHistory> history_of_weights(const std::filesystem::path& file);

/// What an encoder takes along: without the validation exams that only watched.
ScanHistory inherited(ScanHistory history);

/// How a model has met an exam, in rising order of harm.
enum class Exposure { validated, patient_trained, trained };

/// By id, those exams of the data that `history` holds. The data is opened again for each preparation in it, except
/// that of `request` if `opened` gives that one.
std::map<std::string, Exposure> find_seen_exams(const ScanHistory& history, const OpenDataset& open,
                                                DatasetRequest request, const Dataset* opened, Log& log);

/// What to tell the user about the exams that first weights have seen, and that `fit` would hold out.
std::vector<std::string> describe_leaks(const std::map<std::string, Exposure>& seen, const std::vector<Exam>& exams,
                                        bool in_folds);

inline constexpr std::string_view no_history_warning =
    "--weights comes from a run that left no list of its scans, so make sure that it never saw the exams held out "
    "here.";

}  // namespace mri
