#include "volumes/src/scans/byte_stream.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace {

constexpr int64_t chunk = 1 << 16;
constexpr unsigned char gzip_first_byte = 0x1f;

[[noreturn]] void refuse_unreadable(const std::filesystem::path& file) {
  refuse(file, fmt::format("cannot be read: {}.", std::generic_category().message(errno)));
}

}  // namespace

struct ByteStream::Inflater {
  Inflater() {
    constexpr int gzip_or_zlib = MAX_WBITS + 32;
    if (inflateInit2(&stream, gzip_or_zlib) != Z_OK) throw std::bad_alloc();
  }
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::array<unsigned char, chunk> input{};
  int64_t consumed = 0;
  bool member_ended = false;
};

ByteStream::ByteStream(std::filesystem::path file, bool compressed, int64_t start)
    : file_(std::move(file)), start_(start), inflater_(compressed ? std::make_unique<Inflater>() : nullptr) {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  descriptor_ = open(file_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (const auto archive = descriptor_ < 0 && errno == ENOTDIR ? zip_around(file_) : std::nullopt) {
    zipped_ = std::make_unique<ZippedFile>(*archive, file_);
    stored_size_ = std::max<int64_t>(zipped_->size() - start, 0);
    return;
  }
  if (descriptor_ < 0) refuse_unreadable(file_);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    refuse(file_, "is not an ordinary file.");
  }
  stored_size_ = std::max<int64_t>(status.st_size - start, 0);
}

ByteStream::~ByteStream() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t ByteStream::read_stored(void* into, int64_t count, int64_t offset) const {
  count = std::clamp<int64_t>(stored_size_ - offset, 0, count);
  if (zipped_) {
    zipped_->read(into, count, start_ + offset);
    return count;
  }
  int64_t done = 0;
  while (done < count) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(into) + done, count - done, start_ + offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) refuse_unreadable(file_);
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

int64_t ByteStream::read_some(void* into, int64_t count) {
  if (!inflater_) {
    const int64_t got = read_stored(into, count, position_);
    position_ += got;
    return got;
  }
  z_stream& stream = inflater_->stream;
  stream.next_out = static_cast<Bytef*>(into);
  stream.avail_out = static_cast<uInt>(count);
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      stream.next_in = inflater_->input.data();
      stream.avail_in = static_cast<uInt>(read_stored(stream.next_in, chunk, inflater_->consumed));
      inflater_->consumed += stream.avail_in;
    }
    if (inflater_->member_ended) {
      // bgzip and its kin write several gzip members end to end.
      if (stream.avail_in == 0 || *stream.next_in != gzip_first_byte) break;
      inflateReset(&stream);
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    inflater_->member_ended = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) refuse_truncated(file_, "its compressed data end early");
    if (status != Z_OK && status != Z_STREAM_END) refuse_damaged(file_, "its compressed data are corrupt");
  }
  position_ += count - stream.avail_out;
  return count - stream.avail_out;
}

std::string ByteStream::read_up_to(int64_t count) {
  std::string bytes(inflater_ ? count : std::min(count, stored_size_), '\0');
  bytes.resize(read_some(bytes.data(), std::ssize(bytes)));
  return bytes;
}

void ByteStream::read(void* into, int64_t count) {
  if (read_some(into, count) < count) refuse_truncated(file_, "it ends before its voxels do");
}

void ByteStream::skip_to(int64_t position) {
  if (!inflater_) position_ = position;
  while (position_ < position) {
    std::array<char, chunk> discarded;
    read(discarded.data(), std::min(chunk, position - position_));
  }
}

void ByteStream::check_room_for(int64_t size) const {
  constexpr int64_t best_deflate_ratio = 1032;
  if (size <= stored_size_ * (inflater_ ? best_deflate_ratio : 1)) return;
  refuse_truncated(file_, fmt::format("its header calls for {} bytes, but it has {}{}", start_ + size,
                                      start_ + stored_size_, inflater_ ? " compressed" : ""));
}

void ByteStream::verify(int64_t size) {
  check_room_for(size);
  if (!is_sequential()) return;
  skip_to(size);
  while (!read_up_to(chunk).empty()) {
  }
}

bool ByteStream::ends_at(int64_t size) {
  if (!inflater_) return stored_size_ == size;
  check_room_for(size);
  while (position_ < size && !read_up_to(std::min(chunk, size - position_)).empty()) {
  }
  return position_ == size && read_up_to(1).empty();
}

bool starts_as_gzip(const std::filesystem::path& file) { return ByteStream(file).read_up_to(2) == "\x1f\x8b"; }

}  // namespace mri::scans
