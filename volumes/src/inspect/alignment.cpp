#include "volumes/src/inspect/alignment.h"

#include <fmt/format.h>

#include "base/internal/random.h"
#include "volumes/src/prepare/nearest.h"

namespace mri {
namespace {

constexpr size_t grey_bins = 12;

// A prepared stack, looked at by places in the patient.
class PlacedGreys {
 public:
  explicit PlacedGreys(const CacheEntry& entry)
      : to_patient(matrix_of(entry.provenance.source.affine) * matrix_of(entry.provenance.to_source)),
        stack_(entry.stack),
        mapped_(entry.stack),
        to_index_(to_patient.inverse()) {}

  [[nodiscard]] std::optional<size_t> bin_at(const Eigen::Vector4d& place) const {
    const Eigen::Vector4d index = (to_index_ * place).array().round();
    if (index.minCoeff() < 0 || std::max(index[0], index[1]) >= stack_.size || index[2] >= stack_.depth)
      return std::nullopt;
    const auto stored =
        static_cast<float>(mapped_.stored(std::llround((index[2] * stack_.size + index[1]) * stack_.size + index[0])));
    return static_cast<size_t>(std::clamp(stored * stack_.scale + stack_.offset, 0.0F, 0.999F) * grey_bins);
  }

  Eigen::Matrix4d to_patient;

 private:
  const CachedStack& stack_;
  MappedStack mapped_;
  Eigen::Matrix4d to_index_;
};

double mutual_information(const std::array<double, grey_bins * grey_bins>& joint) {
  std::array<double, grey_bins> rows{}, columns{};
  for (size_t cell = 0; cell < joint.size(); ++cell) {
    rows.at(cell / grey_bins) += joint.at(cell);
    columns.at(cell % grey_bins) += joint.at(cell);
  }
  const double all = std::reduce(rows.begin(), rows.end());
  double sum = 0;
  for (size_t cell = 0; cell < joint.size(); ++cell) {
    if (joint.at(cell) > 0)
      sum += joint.at(cell) / all *
             std::log(joint.at(cell) * all / rows.at(cell / grey_bins) / columns.at(cell % grey_bins));
  }
  return sum;
}

// In mm, of shifts within the first one's slices. 0 if none is clearly better than none.
double better_shift(const CacheEntry& first, const CacheEntry& other) {
  constexpr int samples = 6000;
  const PlacedGreys fixed(first), moving(other);
  const double step = std::max({3.0F, 1.5F * first.stack.pixel_mm, 1.5F * other.stack.pixel_mm});
  std::vector<Eigen::Vector4d> shifts = {Eigen::Vector4d::Zero()};
  for (const int axis : {0, 1}) {
    for (const int steps : {-3, -2, -1, 1, 2, 3})
      shifts.emplace_back(fixed.to_patient.col(axis).normalized() * step * steps);
  }
  std::vector<std::array<double, grey_bins * grey_bins>> joints(shifts.size());
  std::vector<std::optional<size_t>> bins(shifts.size());
  Random random{0};
  int used = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const auto within = [&](int count) { return random.uniform(-0.49, count - 0.51); };
    const Eigen::Vector4d place = fixed.to_patient * Eigen::Vector4d{within(first.stack.size), within(first.stack.size),
                                                                     within(first.stack.depth), 1};
    std::ranges::transform(shifts, bins.begin(),
                           [&](const Eigen::Vector4d& shift) { return moving.bin_at(place + shift); });
    if (std::ranges::count(bins, std::optional<size_t>()) > 0) continue;
    ++used;
    for (size_t shift = 0; shift < shifts.size(); ++shift)
      ++joints[shift].at(fixed.bin_at(place).value_or(0) * grey_bins + *bins[shift]);
  }
  if (4 * used < samples) return 0;
  const auto best = std::ranges::max_element(joints, {}, mutual_information);
  return mutual_information(*best) > 1.08 * mutual_information(joints.front()) + 0.02
             ? shifts[best - joints.begin()].norm()
             : 0;
}

}  // namespace

std::vector<std::pair<size_t, std::string>> find_misaligned_series(const Survey& survey) {
  std::vector<std::pair<size_t, std::string>> found;
  const auto is_placed = [](const CacheEntry& entry) {
    return entry.stack.depth > 0 && entry.provenance.source.has_orientation;
  };
  // Series with masks of their own are not meant to line up.
  for (size_t exam = 0; exam < survey.stacks.size() && survey.roster.mask_series.empty(); ++exam) {
    const std::vector<CacheEntry>& stacks = survey.stacks[exam];
    for (size_t series = 1; series < stacks.size() && is_placed(stacks[0]); ++series) {
      const double shift = is_placed(stacks[series]) && stacks[series].stack.plane == stacks[0].stack.plane
                               ? better_shift(stacks[0], stacks[series])
                               : 0;
      if (shift == 0) continue;
      found.emplace_back(
          exam, fmt::format(
                    "Exam {}: series {} seems not to line up with {}, by about {:.0f} mm. --register aligns them.",
                    survey.roster.entries[exam].exam.id, survey.roster.series[series], survey.roster.series[0], shift));
    }
  }
  return found;
}

}  // namespace mri
