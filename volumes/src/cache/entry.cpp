#include "volumes/internal/cache/entry.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <system_error>
#include <type_traits>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "mri/base/error.h"
#include "volumes/internal/cache/folder.h"
#include "volumes/internal/tables/cells.h"

// An entry is a header, the voxels, and the remarks, each a letter for its kind and a text that ends in NUL.

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::array<char, 8> magic{'m', 'r', 'i', 's', 't', 'a', 'c', 'k'};
constexpr size_t header_bytes = 512;
constexpr size_t max_remark_bytes = size_t{1} << 20;

// In the machine's byte order; on a machine of the other order, the version does not match.
struct Header {
  std::array<char, 8> signature;
  uint32_t version;
  uint32_t remark_bytes;
  uint64_t checksum;  // of the header with this field zero, and of the remarks
  uint64_t fingerprint;
  int64_t sealed_at;  // the file's modification time, in seconds, for as long as nothing else writes to it
  int32_t depth, size, bytes_per_voxel, plane, blank;
  int32_t has_orientation, has_spacing, slice_axis;
  float scale, offset;
  std::array<int64_t, 3> source_shape, turned_shape;
  std::array<double, 3> turned_spacing;
  Affine source_affine, to_source;
  int32_t has_forms;
  NiftiForms forms;
};
static_assert(std::is_trivially_copyable_v<Header> && sizeof(Header) == 448, "no padding, which would be hashed");

std::string_view bytes_of(const Header& header) { return {reinterpret_cast<const char*>(&header), sizeof header}; }

uint64_t checksum_of(Header header, std::string_view remarks) {
  header.checksum = 0;
  return hash_of(remarks, hash_of(bytes_of(header)));
}

std::string encoded(const Remarks& remarks) {
  std::string bytes;
  const auto add = [&](char kind, std::string_view text) {
    text = text.substr(0, text.find('\0'));
    if (bytes.size() + text.size() + 2 <= max_remark_bytes) ((bytes += kind) += text) += '\0';
  };
  add('s', remarks.scanner);
  add('f', remarks.frame_of_reference);
  if (remarks.b_value) add('b', fmt::to_string(*remarks.b_value));
  if (remarks.goes_by_name) add('g', "");
  for (const auto& [value, name] : remarks.segments) add('c', fmt::format("{}={}", value, name));
  for (const int value : remarks.values) add('v', std::to_string(value));
  for (const std::string& name : remarks.structure_files) add('l', name);
  for (const std::string& warning : remarks.warnings) add('w', warning);
  for (const std::string& note : remarks.notes) add('n', note);
  return bytes;
}

Remarks decoded(std::string_view bytes) {
  Remarks remarks;
  for (size_t end = bytes.find('\0', 1); end != std::string_view::npos; end = bytes.find('\0', 1)) {
    const char kind = bytes[0];
    const std::string text(bytes.substr(1, end - 1));
    if (kind == 's') remarks.scanner = text;
    if (kind == 'f') remarks.frame_of_reference = text;
    if (kind == 'b') remarks.b_value = parse_number(text);
    if (kind == 'g') remarks.goes_by_name = true;
    if (kind == 'c') remarks.segments.push_back({std::stoi(text), text.substr(text.find('=') + 1)});
    if (kind == 'v') remarks.values.push_back(std::stoi(text));
    if (kind == 'l') remarks.structure_files.push_back(text);
    if (kind == 'w') remarks.warnings.push_back(text);
    if (kind == 'n') remarks.notes.push_back(text);
    bytes.remove_prefix(end + 1);
  }
  return remarks;
}

CacheEntry entry_of(const fs::path& file, const Header& header, Remarks remarks) {
  Grid source{header.source_shape, header.source_affine, header.has_orientation != 0, header.has_spacing != 0,
              header.slice_axis < 0 ? std::nullopt : std::optional(header.slice_axis)};
  if (header.has_forms != 0) source.forms = {header.forms, source.affine};
  // A prepared column runs along one axis of the source.
  double pixel = 0;
  for (size_t axis = 0; source.has_spacing && axis < 3; ++axis)
    pixel += std::abs(header.to_source.at(axis)[0]) * source.spacing().at(axis);
  return {{file, header.depth, header.size, header.bytes_per_voxel, header.scale, header.offset,
           static_cast<Plane>(header.plane), header.fingerprint, static_cast<float>(pixel),
           static_cast<float>(header.turned_spacing[2])},
          {source, header.to_source, header.turned_shape, header.turned_spacing},
          header.blank != 0,
          std::move(remarks)};
}

bool is_plausible(const Header& header) {
  return header.signature == magic && header.version == cache_version && header.remark_bytes <= max_remark_bytes &&
         header.depth > 0 && header.size > 0 &&
         int64_t{header.size} * header.size <= max_prepared_voxels / header.depth &&
         (header.bytes_per_voxel == 1 || header.bytes_per_voxel == 2) && header.plane >= 0 &&
         header.plane <= static_cast<int>(Plane::sagittal);
}

class EntryFile {
 public:
  explicit EntryFile(const fs::path& file) : descriptor_(open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ >= 0 && fstat(descriptor_, &status_) != 0) status_ = {};
  }
  ~EntryFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  EntryFile(const EntryFile&) = delete;
  EntryFile& operator=(const EntryFile&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] size_t size() const { return status_.st_size; }
  [[nodiscard]] timespec modified() const { return status_.st_mtim; }
  bool read(void* out, size_t count, size_t offset) const {
    return pread(descriptor_, out, count, static_cast<off_t>(offset)) == static_cast<ssize_t>(count);
  }

 private:
  int descriptor_;
  struct stat status_{};
};

// A failure only means that the voxels are checked at each opening.
void seal(const fs::path& file, const Header& header) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {header.sealed_at, 0}}};
  utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

Header header_for(const PreparedStack& stack, std::string_view text) {
  const Provenance& from = stack.provenance;
  const bool has_forms = from.source.forms && from.source.forms->second == from.source.affine;
  Header header{.signature = magic,
                .version = cache_version,
                .remark_bytes = static_cast<uint32_t>(text.size()),
                .checksum = 0,
                .fingerprint = hash_of(stack.voxels),
                // In the past and even, so that any later write shows on any file system.
                .sealed_at = (std::time(nullptr) / 2 - 1) * 2,
                .depth = stack.depth,
                .size = stack.size,
                .bytes_per_voxel = stack.bytes_per_voxel,
                .plane = static_cast<int32_t>(stack.plane),
                .blank = stack.blank ? 1 : 0,
                .has_orientation = from.source.has_orientation ? 1 : 0,
                .has_spacing = from.source.has_spacing ? 1 : 0,
                .slice_axis = from.source.slice_axis.value_or(-1),
                .scale = stack.scale,
                .offset = stack.offset,
                .source_shape = from.source.shape,
                .turned_shape = from.shape,
                .turned_spacing = from.spacing,
                .source_affine = from.source.affine,
                .to_source = from.to_source,
                .has_forms = has_forms ? 1 : 0,
                .forms = has_forms ? from.source.forms->first : NiftiForms()};
  header.checksum = checksum_of(header, text);
  return header;
}

}  // namespace

CacheEntry write_entry(const fs::path& file, const PreparedStack& stack, Remarks remarks) {
  const std::string text = encoded(remarks);
  const Header header = header_for(stack, text);
  try {
    write_file(file, {bytes_of(header), std::string(header_bytes - sizeof header, '\0'), stack.voxels, text});
  } catch (const Error& error) {
    throw Error(fmt::format("{} {}", error.what(), remedy_for_cache(file.parent_path())));
  }
  seal(file, header);
  return entry_of(file, header, std::move(remarks));
}

CacheEntry hold_entry(PreparedStack stack, Remarks remarks) {
  CacheEntry entry = entry_of({}, header_for(stack, ""), std::move(remarks));
  entry.stack.held = std::make_shared<HeldStack>(entry, std::move(stack.voxels));
  return entry;
}

std::optional<CacheEntry> read_entry(const fs::path& file) {
  const EntryFile in(file);
  Header header{};
  if (!in.read(&header, sizeof header, 0) || !is_plausible(header)) return std::nullopt;
  const size_t voxel_bytes = size_t{1} * header.depth * header.size * header.size * header.bytes_per_voxel;
  std::string text(header.remark_bytes, '\0');
  if (in.size() != header_bytes + voxel_bytes + text.size() ||
      !in.read(text.data(), text.size(), header_bytes + voxel_bytes) || checksum_of(header, text) != header.checksum) {
    return std::nullopt;
  }
  // Hashing every voxel would take longer than all the rest of a start, so only a file that was touched gets it.
  if (in.modified().tv_sec != header.sealed_at || in.modified().tv_nsec != 0) {
    std::string voxels(voxel_bytes, '\0');
    if (!in.read(voxels.data(), voxels.size(), header_bytes) || hash_of(voxels) != header.fingerprint)
      return std::nullopt;
    seal(file, header);
  }
  // Pruning goes by this time, which most file systems set only once a day by themselves.
  constexpr std::array<timespec, 2> used_now{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  futimens(in.descriptor(), used_now.data());
  return entry_of(file, header, decoded(text));
}

CacheEntry entry_of(const CachedStack& stack) {
  std::optional<CacheEntry> entry = stack.held ? stack.held->entry : read_entry(stack.file);
  if (!entry)
    throw Error(
        fmt::format("The cache entry {} was lost during the run. Run again to rebuild it.", stack.file.string()));
  return std::move(*entry);
}

MappedStack::MappedStack(const CachedStack& stack) : wide_(stack.bytes_per_voxel == 2), held_(stack.held) {
  if (held_) voxels_ = std::as_bytes(std::span(held_->voxels));
  if (stack.depth == 0 || held_) return;
  const size_t bytes = header_bytes + stack.voxel_count() * stack.bytes_per_voxel;
  const EntryFile in(stack.file);
  if (in.descriptor() >= 0 && in.size() < bytes) {
    throw Error(
        fmt::format("The cache entry {} was cut short during the run. Run again to rebuild it.", stack.file.string()));
  }
  void* address = in.descriptor() < 0 ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ, MAP_SHARED, in.descriptor(), 0);
  if (address == MAP_FAILED) {
    if (errno == ENOMEM) throw std::bad_alloc();
    const std::string reason = std::generic_category().message(errno);
    throw Error(fmt::format("Cannot map the cache entry {}: {}.", stack.file.string(), reason));
  }
  mapping_ = {static_cast<std::byte*>(address), bytes};
  voxels_ = mapping_.subspan(header_bytes);
}

MappedStack::~MappedStack() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

}  // namespace mri
