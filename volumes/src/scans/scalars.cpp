#include "volumes/src/scans/scalars.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {
namespace {

constexpr double largest_float = std::numeric_limits<float>::max();

struct Half {
  uint16_t bits;

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    if (exponent == 31) return std::numeric_limits<double>::quiet_NaN();
    const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
  }
};

// Returns how many were not finite.
template <class Stored>
int64_t to_floats(const char* bytes, int64_t count, bool big_endian, Rescale rescale, float* into) {
  int64_t not_finite = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto stored = static_cast<double>(load<Stored>(bytes + i * sizeof(Stored), big_endian));
    const double real = stored * rescale.slope + rescale.intercept;
    const bool finite = std::abs(real) <= largest_float;
    into[i] = static_cast<float>(finite ? real : 0);
    not_finite += finite ? 0 : 1;
  }
  return not_finite;
}

auto float_converter(ScalarType type) {
  if (type.kind == 'u') return type.bytes == 4 ? to_floats<uint32_t> : to_floats<uint64_t>;
  if (type.kind == 'i') return type.bytes == 4 ? to_floats<int32_t> : to_floats<int64_t>;
  if (type.bytes <= 4) return type.bytes == 2 ? to_floats<Half> : to_floats<float>;
  return type.bytes == 8 ? to_floats<double> : to_floats<long double>;
}

Voxels empty_voxels(ScalarType type) {
  if (type.kind == 'f' || type.bytes > 2) return std::vector<float>();
  if (type.kind == 'i') return std::vector<int16_t>();
  if (type.bytes == 2) return std::vector<uint16_t>();
  return std::vector<uint8_t>();
}

}  // namespace

bool ScalarType::is_supported() const {
  if (kind == 'f') return bytes == 2 || bytes == 4 || bytes == 8 || bytes == sizeof(long double);
  return (kind == 'u' || kind == 'i') && (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);
}

VoxelSink::VoxelSink(Volume& volume, ScalarType type) : volume_(volume), type_(type) {
  volume.voxels = empty_voxels(type);
  std::visit([&](auto& kept) { kept.reserve(volume.grid.voxel_count()); }, volume.voxels);
  stored_as_kept_ = type.kind != 'f' && type == type_of(volume.voxels);
}

char* VoxelSink::next(int64_t count) {
  piece_ = count;
  char* kept_room = std::visit(
      [&](auto& kept) {
        kept.resize(kept.size() + count);
        return reinterpret_cast<char*>(kept.data() + kept.size() - count);
      },
      volume_.voxels);
  if (stored_as_kept_) return kept_room;
  staging_.resize(count * type_.bytes);
  return staging_.data();
}

void VoxelSink::commit(Rescale rescale) {
  std::visit(
      [&]<class Kept>(std::vector<Kept>& kept) {
        Kept* into = kept.data() + kept.size() - piece_;
        if constexpr (std::is_same_v<Kept, float>) {
          not_finite_ += float_converter(type_)(staging_.data(), piece_, type_.big_endian, rescale, into);
        } else {
          volume_.rescales.push_back(rescale);
          if (stored_as_kept_) return;
          for (int64_t i = 0; i < piece_; ++i) {
            into[i] = static_cast<Kept>(type_.bytes == 1 ? load<int8_t>(&staging_[i])
                                                         : load<int16_t>(&staging_[2 * i], type_.big_endian));
          }
        }
      },
      volume_.voxels);
}

void VoxelSink::finish(const std::filesystem::path& file) {
  std::vector<Rescale>& rescales = volume_.rescales;
  for (const auto [slope, intercept] : rescales) {
    if (!(std::abs(slope) * 65536 + std::abs(intercept) < largest_float)) {
      refuse_damaged(file, fmt::format("its values are scaled by {} and offset by {}", slope, intercept));
    }
  }
  if (!rescales.empty() && std::ranges::count(rescales, rescales.front()) == std::ssize(rescales)) {
    rescales.resize(rescales.front() == Rescale{} ? 0 : 1);
  }
  if (not_finite_ > 0) {
    volume_.warnings.push_back(fmt::format("{} has {} non-finite voxel(s) (NaN or infinite), which were set to 0.",
                                           file.string(), not_finite_));
  }
}

ScalarType type_of(const Voxels& voxels) {
  return std::visit(
      []<class T>(const std::vector<T>&) {
        return ScalarType{std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u', sizeof(T)};
      },
      voxels);
}

std::string_view bytes_of(const Voxels& voxels) {
  return std::visit(
      []<class T>(const std::vector<T>& kept) {
        return std::string_view(reinterpret_cast<const char*>(kept.data()), kept.size() * sizeof(T));
      },
      voxels);
}

Voxels with_first_axis_fastest(const Volume& volume, Voxels voxels) {
  if (!volume.last_axis_fastest) return voxels;
  const std::array<int64_t, 3> shape = volume.grid.shape;
  return std::visit(
      [&]<class T>(const std::vector<T>& from) -> Voxels {
        std::vector<T> turned(from.size());
        T* next = turned.data();
        for (int64_t k = 0; k < shape[2]; ++k) {
          for (int64_t j = 0; j < shape[1]; ++j) {
            for (int64_t i = 0; i < shape[0]; ++i) *next++ = from[(i * shape[1] + j) * shape[2] + k];
          }
        }
        return turned;
      },
      voxels);
}

void check_writable(const std::filesystem::path& file, const Volume& volume) {
  check_shape(file, volume.grid.shape);
  const auto count = std::ssize(bytes_of(volume.voxels)) / type_of(volume.voxels).bytes;
  const auto rescales = std::ssize(volume.rescales);
  if (count != volume.grid.voxel_count() || (rescales > 1 && rescales != volume.grid.shape[2])) {
    refuse(file, fmt::format("cannot be written: the volume has {} voxels and {} rescales for a grid of {} voxels.",
                             count, rescales, volume.grid.voxel_count()));
  }
  if (!is_usable(volume.grid.affine)) refuse(file, "cannot be written: the axes of its affine do not span space.");
}

}  // namespace mri::scans
