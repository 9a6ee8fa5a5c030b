#pragma once

// PrepareOptions::crop_to: where in each exam the organ is.

#include "mri/train/score.h"
#include "train/src/planning/planning.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// Opens data with its scans centred as each request asks. It looks for the organs once.
class Centring : public DataSource {
 public:
  /// `open` reads `data`. Unless `instead` is empty, that is used for every request that is centred at all.
  Centring(OpenDataset open, std::filesystem::path data, RuntimeOptions runtime, at::Device device,
           std::string instead = {});

  /// A centred stack gets the fingerprint that it has under probe_of(), so that it is known again
  /// wherever its centre falls.
  Dataset open(DatasetRequest request, Log& log) override;
  /// A program's own manifest keeps its splits.
  Outline outline(const DatasetRequest& request) override {
    return data_.empty() ? Outline{} : outline_of(data_, request);
  }
  /// From the training exams: in folds, no larger than any fold's own would give.
  Organ organ(const DatasetRequest& request, Log& log) override;
  /// Adds the caveats that centring gives the exams which were opened for `request`.
  void add_caveats(const DatasetRequest& request, ExamNotes& notes) const;

 private:
  struct Region {
    std::array<double, 3> centre;
    double side;  // of the cube around it that holds the organ; 0 if none was found
    bool has_sizes, trains, helped_centre = false;
    std::optional<int> fold = {};
  };
  using Regions = std::map<std::string, Region>;  // by id

  const Regions& regions(const DatasetRequest& request, Log& log);
  Regions from_masks(DatasetRequest request, Log& log) const;
  Regions from_run(const std::string& run, const DatasetRequest& request, Log& log) const;
  [[nodiscard]] const std::string& source_for(const DatasetRequest& request) const {
    return instead_.empty() ? request.prepare.crop_to : instead_;
  }

  OpenDataset open_;
  std::filesystem::path data_;
  RuntimeOptions runtime_;
  std::string instead_;
  std::map<std::string, Regions> found_;  // by source
};

}  // namespace mri
