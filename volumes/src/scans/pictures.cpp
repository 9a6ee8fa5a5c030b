#include "volumes/src/scans/pictures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/base/error.h"

namespace mri::scans {
namespace {

class PictureSource : public StackSource {
 public:
  PictureSource(std::vector<std::filesystem::path> files, PictureFile first)
      : files_(std::move(files)), first_(std::move(first)) {}

  void read(Volume& volume) const override {
    volume.last_axis_fastest = true;
    VoxelSink sink(volume, first_.type);
    for (const std::filesystem::path& file : files_) {
      const PictureFile picture = read_picture(file, true);
      if (picture.shape != first_.shape || picture.type != first_.type)
        refuse(file, fmt::format("has another size or bit depth than {}. Give each stack a folder.",
                                 files_.front().filename().string()));
      std::ranges::copy(picture.greys, sink.next(std::ssize(picture.greys) / picture.type.bytes));
      sink.commit();
    }
    sink.finish(files_.front());
  }

 private:
  std::vector<std::filesystem::path> files_;
  PictureFile first_;
};

// Text and numbers in turn, beginning and ending with text.
std::vector<std::string> text_and_numbers(const std::string& name) {
  std::vector<std::string> parts(1);
  for (const char letter : name) {
    if ((letter >= '0' && letter <= '9') == (parts.size() % 2 == 1)) parts.emplace_back();
    parts.back() += letter;
  }
  if (parts.size() % 2 == 0) parts.emplace_back();
  return parts;
}

StackInfo stack_of_pictures(const std::string& name, const std::multimap<double, std::filesystem::path>& by_number) {
  StackInfo stack;
  stack.description = name;
  std::set<double> steps;
  for (auto own = by_number.begin(); own != by_number.end(); ++own) {
    stack.files.push_back(own->second);
    if (own != by_number.begin()) steps.insert(own->first - std::prev(own)->first);
  }
  const std::filesystem::path& first = stack.files.front();
  const PictureFile picture = read_picture(first, false);
  stack.grid.shape = {picture.shape[0] * std::ssize(stack.files), picture.shape[1], picture.shape[2]};
  stack.grid.slice_axis = 0;
  check_shape(first, stack.grid.shape);
  if (steps.contains(0) || steps.size() > 1)
    stack.problem = fmt::format(
        "{}: the numbers of the slices {} have a gap or a repeat. Restore the missing files, or number them anew.",
        first.parent_path().string(), name);
  stack.source = std::make_shared<PictureSource>(stack.files, picture);
  return stack;
}

}  // namespace

bool is_picture(const std::filesystem::path& file) {
  return std::ranges::count(std::array{".png", ".tif", ".tiff", ".jpg", ".jpeg"}, lower_case(file.extension())) > 0;
}

void list_pictures(const std::vector<std::filesystem::path>& files, Listing& listing) {
  std::map<std::vector<std::string>, std::vector<std::filesystem::path>> alike;
  for (const std::filesystem::path& file : files) {
    std::vector<std::string> key = text_and_numbers(file.stem());
    for (size_t part = 1; part < key.size(); part += 2) key[part].clear();
    key.insert(key.end(), {file.parent_path(), file.extension()});
    alike[key].push_back(file);
  }
  for (const auto& [key, own] : alike) {
    const std::vector<std::string> first = text_and_numbers(own.front().stem());
    size_t changing = 0;
    for (const std::filesystem::path& file : own) {
      const std::vector<std::string> parts = text_and_numbers(file.stem());
      for (size_t part = 1; part < parts.size(); part += 2)
        changing = parts[part] != first[part] ? std::max(changing, part) : changing;
    }
    std::map<std::string, std::multimap<double, std::filesystem::path>> stacks;
    for (const std::filesystem::path& file : own) {
      std::vector<std::string> parts = text_and_numbers(file.stem());
      const double number = changing > 0 ? std::stod(std::exchange(parts[changing], "N")) : 0;
      stacks[fmt::to_string(fmt::join(parts, ""))].emplace(number, file);
    }
    for (const auto& [name, by_number] : stacks) {
      try {
        // Such files hold whole scans, and their numbers count patients.
        if (by_number.size() > 1 && read_picture(by_number.begin()->second, false).shape[0] > 1) {
          for (const auto& [number, file] : by_number)
            listing.stacks.push_back(stack_of_pictures(file.stem(), {{number, file}}));
        } else {
          listing.stacks.push_back(stack_of_pictures(name, by_number));
        }
      } catch (const Error& error) {
        listing.problems.emplace_back(error.what());
      }
    }
  }
}

#ifndef MRI_WITH_ITK
PictureFile read_picture(const std::filesystem::path& file, bool /*with_greys*/) {
  refuse(file, "is a picture, which this build cannot read. Build with -DMRI_WITH_ITK=ON.");
}
#endif

}  // namespace mri::scans
