#include "volumes/src/scans/dicom/stacking.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "mri/base/error.h"
#include "volumes/src/scans/dicom/placing.h"

namespace mri::scans::dicom {
namespace {

using Groups = std::vector<Images>;

// Puts each image in the first group whose first image it is like.
Groups cluster(const Images& images, bool (*alike)(const Image&, const Image&)) {
  Groups groups;
  for (const Image* image : images) {
    const auto found = std::ranges::find_if(groups, [&](const Images& group) { return alike(*group.front(), *image); });
    (found == groups.end() ? groups.emplace_back() : *found).push_back(image);
  }
  return groups;
}

Groups by_label(const Images& images, Label label) {
  std::map<uint64_t, size_t> index;
  Groups groups;
  for (const Image* image : images) {
    const auto [entry, is_new] = index.emplace(image->labels[static_cast<size_t>(label)], groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(image);
  }
  return groups;
}

// The images at each depth, from the earliest.
Groups by_depth(Images images) {
  constexpr double same_within_mm = 0.02;
  const Vector3 normal = normal_of(*images.front());
  const auto depth = [&](const Image* image) { return depth_of(*image, normal); };
  std::ranges::stable_sort(images, {}, depth);
  Groups groups;
  for (const Image* image : images) {
    if (groups.empty() || depth(image) - depth(groups.back().front()) > same_within_mm) groups.emplace_back();
    groups.back().push_back(image);
  }
  for (Images& group : groups) std::ranges::stable_sort(group, {}, &Image::moment);
  return groups;
}

bool same_type(const Image& a, const Image& b) { return a.type == b.type; }

// Some scanners' echo times wander a little from slice to slice.
bool same_echo(const Image& a, const Image& b) {
  return a.echo_number == b.echo_number && std::abs(a.echo_time - b.echo_time) <= 0.01 * std::abs(a.echo_time);
}

bool same_lattice(const Image& a, const Image& b) {
  const PixelFile& one = *a.slice.file;
  const PixelFile& other = *b.slice.file;
  if (one.columns != other.columns || one.rows != other.rows || (one.type.kind == 'f') != (other.type.kind == 'f') ||
      (one.type.kind == 'f' && one.type != other.type) || a.is_placed() != b.is_placed() ||
      a.spacing.has_value() != b.spacing.has_value()) {
    return false;
  }
  for (int axis = 0; axis < 2; ++axis) {
    if (a.spacing && std::abs((*a.spacing)[axis] / (*b.spacing)[axis] - 1) > 1e-3) return false;
    if (a.is_placed() && length((*a.orientation)[axis] - (*b.orientation)[axis]) > 2e-3) return false;
  }
  // Without positions, frame numbers and slice locations are different measures of depth.
  return a.is_placed() || (one.frames > 1) == (other.frames > 1);
}

// Tells copies by content, since anonymisers both repeat UIDs and give copies new ones.
class CopyFinder {
 public:
  bool is_copy(const Image& a, const Image& b) {
    static_assert(static_cast<int>(Label::folder) + 1 == static_cast<int>(Label::count));
    if (a.position != b.position || !std::equal(a.labels.begin(), a.labels.end() - 1, b.labels.begin())) return false;
    const std::optional<uint64_t> content = content_of(a.slice.file);
    return content && a.slice.rescale == b.slice.rescale && content == content_of(b.slice.file);
  }

 private:
  std::optional<uint64_t> content_of(const std::shared_ptr<const PixelFile>& file) {
    const auto [entry, is_new] = contents_.try_emplace(file.get());
    try {
      if (is_new) entry->second = hash_pixels(*file);
    } catch (const Error&) {
      // The file is kept, and reading it reports the fault.
      return std::nullopt;
    }
    return entry->second;
  }

  std::map<const PixelFile*, std::optional<uint64_t>> contents_;
};

Images without_copies(const Images& images, CopyFinder& finder) {
  Images kept;
  for (const Images& at_depth : by_depth(images)) {
    size_t same_moment_from = kept.size();
    for (const Image* image : at_depth) {
      if (same_moment_from < kept.size() && kept.back()->moment != image->moment) same_moment_from = kept.size();
      const auto repeats = [&](const Image* earlier) { return finder.is_copy(*earlier, *image); };
      if (std::none_of(kept.begin() + same_moment_from, kept.end(), repeats)) kept.push_back(image);
    }
  }
  return kept;
}

void add_refused(const Groups& depths, std::string problem, std::vector<Stack>& stacks) {
  Images one_a_depth;
  for (const Images& at_depth : depths) one_a_depth.push_back(at_depth.front());
  stacks.push_back(place(one_a_depth));
  stacks.back().problem = std::move(problem);
  for (const Images& at_depth : depths) {
    stacks.back().images.insert(stacks.back().images.end(), at_depth.begin() + 1, at_depth.end());
  }
}

void split_volumes(const Images& images, std::vector<Stack>& stacks);

// Splits by the first label that parts the images into volumes which cover all depths. If `allow_short`, volumes may
// lack some, and are then refused.
bool split_by_label(const Images& images, const Groups& depths, bool allow_short, Label last,
                    std::vector<Stack>& stacks) {
  for (int label = 0; label <= static_cast<int>(last); ++label) {
    const Groups parts = by_label(images, static_cast<Label>(label));
    std::vector<size_t> covered;
    size_t in_whole_parts = 0;
    for (const Images& part : parts) {
      covered.push_back(by_depth(part).size());
      if (covered.back() == depths.size()) in_whole_parts += part.size();
    }
    const bool nearly = 2 * in_whole_parts >= images.size() || 2 * std::ranges::min(covered) > depths.size();
    // Stacks that a file itself declares need not cover each other.
    const bool declared = static_cast<Label>(label) == Label::stack;
    if (parts.size() < 2 || !(declared || in_whole_parts == images.size() || (allow_short && nearly))) continue;
    for (size_t i = 0; i < parts.size(); ++i) {
      const size_t first_new = stacks.size();
      split_volumes(parts[i], stacks);
      for (size_t made = first_new; made < stacks.size() && covered[i] < depths.size() && !declared; ++made) {
        if (!stacks[made].problem.empty()) continue;
        const Vector3 normal = normal_of(*images.front());
        const double start = depth_of(*stacks[made].images.front(), normal);
        stacks[made].problem = fmt::format(
            "has a gap: it holds {} of the {} slices of the other volumes, those from {:.1f} to {:.1f} mm along the "
            "normal. Restore the missing files.",
            covered[i], depths.size(), start, depth_of(*stacks[made].images.back(), normal));
      }
    }
    return true;
  }
  return false;
}

// Nothing names the volumes, so the nth image in time at each depth belongs to the nth.
void split_by_moment(const Groups& depths, std::vector<Stack>& stacks) {
  for (const Images& at_depth : depths) {
    const auto tie = std::ranges::adjacent_find(at_depth, {}, &Image::moment);
    if (tie == at_depth.end() || (depths.size() == 1 && at_depth.front()->is_placed())) continue;
    const std::string one = tie[0]->slice.file->path.filename();
    const std::string other = tie[1]->slice.file->path.filename();
    return add_refused(depths,
                       fmt::format("has different images at one position, {} and {}, and nothing says which volume "
                                   "each belongs to. Keep one acquisition in a folder.",
                                   one, other),
                       stacks);
  }
  for (size_t index = 0; index < depths.front().size(); ++index) {
    Images volume;
    for (const Images& at_depth : depths) volume.push_back(at_depth[index]);
    stacks.push_back(place(volume));
  }
}

// Whether these are whole stacks of one depth that lie among each other, as volumes do after motion correction.
bool are_moved_volumes(const Groups& parts) {
  const Vector3 normal = normal_of(*parts.front().front());
  const Stack first = place(parts.front());
  return std::ranges::all_of(parts, [&](const Images& part) {
    const Stack stack = place(part);
    const double shift = depth_of(*stack.images.front(), normal) - depth_of(*first.images.front(), normal);
    return stack.problem.empty() && part.size() == first.images.size() && std::abs(shift) < stack.grid.spacing()[2];
  });
}

// For images at distinct depths, which may yet be several slabs or volumes.
void split_slabs(const Images& images, std::vector<Stack>& stacks) {
  Stack whole = place(images);
  for (const Label label : {Label::time_point, Label::stack, Label::acquisition}) {
    // Stack and acquisition numbers also count the slabs and passes of one even stack.
    if (label != Label::time_point && whole.problem.empty()) break;
    const Groups parts = by_label(images, label);
    if (parts.size() < 2 || 2 * parts.size() > images.size()) continue;
    if (label == Label::acquisition && !are_moved_volumes(parts)) continue;
    for (const Images& part : parts) split_volumes(part, stacks);
    return;
  }
  stacks.push_back(std::move(whole));
}

// For images of one type, echo, size and orientation.
void split_volumes(const Images& images, std::vector<Stack>& stacks) {
  const Groups depths = by_depth(images);
  if (depths.size() == images.size()) return split_slabs(images, stacks);
  const Image& first = *images.front();
  if (!first.is_placed() && first.slice.file->frames == 1 && !first.location) {
    return add_refused(depths,
                       "has slices without ImagePositionPatient and ImageOrientationPatient, so their order is "
                       "unknown. Export it again with those kept.",
                       stacks);
  }
  const auto [fewest, most] = std::ranges::minmax_element(depths, {}, &Images::size);
  const bool even = fewest->size() == most->size();
  if (split_by_label(images, depths, false, Label::folder, stacks)) return;
  if (split_by_label(images, depths, true, even ? Label::time_point : Label::folder, stacks)) return;
  if (even) return split_by_moment(depths, stacks);
  add_refused(depths,
              fmt::format("has a gap, or an image too many: there are {} images at the position of {} ({:.1f} mm along "
                          "the normal), but {} at that of {}. Restore the missing files, or remove the odd one.",
                          fewest->size(), fewest->front()->slice.file->path.filename().string(),
                          depth_of(*fewest->front(), normal_of(first)), most->size(),
                          most->front()->slice.file->path.filename().string()),
              stacks);
}

const Moment& start_of(const Stack& stack) { return std::ranges::min(stack.images, {}, &Image::moment)->moment; }

// An image of a diffusion series that states no b-value has no weighting.
void find_b_values(std::vector<Stack>& stacks) {
  const auto is_weighted = [](const Stack& stack) { return stack.images.front()->b_value > 0; };
  const bool diffusion = std::ranges::any_of(stacks, is_weighted);
  for (Stack& stack : stacks) {
    stack.b_value = stack.images.front()->b_value;
    if (diffusion && !stack.b_value) stack.b_value = 0;
    const auto other = std::ranges::find_if(stack.images, [&](const Image* image) {
      return stack.b_value && image->b_value && !is_same_b_value(*stack.b_value, *image->b_value);
    });
    if (other == stack.images.end()) continue;
    stack.warnings.push_back(
        fmt::format("has slices of different b-values, such as {:g} and {:g}.", *stack.b_value, *(*other)->b_value));
  }
}

// By what they are before when they were made, since protocols and exporters differ in the order of the weightings.
void order_volumes(std::vector<Stack>& stacks) {
  std::map<double, double> nominal;  // for each b-value, the least of those that count as the same
  for (const Stack& stack : stacks) nominal[stack.b_value.value_or(0)];
  double least = nominal.empty() ? 0 : nominal.begin()->first;
  for (auto& [value, own] : nominal) own = least = is_same_b_value(least, value) ? least : value;
  std::ranges::stable_sort(stacks, {}, [&](const Stack& stack) {
    const Image& first = *stack.images.front();
    return std::tuple<double, double, double, double, const Moment&>(nominal.at(stack.b_value.value_or(0)),
                                                                     start_of(stack).time_point, first.inversion_time,
                                                                     first.flip_angle, start_of(stack));
  });
}

}  // namespace

std::vector<Stack> form_stacks(const Images& series) {
  std::vector<Stack> all;
  CopyFinder finder;
  for (const Images& of_type : cluster(series, same_type)) {
    Groups echoes = cluster(of_type, same_echo);
    std::ranges::sort(echoes, {},
                      [](const Images& echo) { return std::pair(echo[0]->echo_time, echo[0]->echo_number); });
    for (int echo = 0; echo < std::ssize(echoes); ++echo) {
      for (const Images& alike : cluster(echoes[echo], same_lattice)) {
        std::vector<Stack> stacks;
        split_volumes(without_copies(alike, finder), stacks);
        find_b_values(stacks);
        order_volumes(stacks);
        int volume = 0;
        for (Stack& stack : stacks) {
          stack.echo = echo + 1;
          stack.volume = ++volume;
          all.push_back(std::move(stack));
        }
      }
    }
  }
  return all;
}

}  // namespace mri::scans::dicom
