#include "volumes/src/scans/array_file.h"

#include <mutex>

#include "volumes/src/scans/byte_stream.h"

namespace mri::scans {
namespace {

// Shared by the volumes of one file, so that reading them in turn inflates it twice and not once for each.
struct SharedFile {
  ArrayFile array;
  std::mutex mutex;
  bool verified = false;
  std::unique_ptr<ByteStream> left_open;
};

class ArraySource : public StackSource {
 public:
  ArraySource(std::shared_ptr<SharedFile> shared, int64_t index) : shared_(std::move(shared)), index_(index) {}

  void read(Volume& volume) const override {
    const std::scoped_lock lock(shared_->mutex);
    const ArrayFile& array = shared_->array;
    const int64_t count = volume.grid.voxel_count();
    const int64_t start = array.offset + index_ * count * array.type.bytes;
    std::unique_ptr<ByteStream> stream = std::move(shared_->left_open);
    if (!stream || stream->position() > start) stream = std::make_unique<ByteStream>(array.file, array.compressed);
    stream->skip_to(start);

    volume.last_axis_fastest = array.last_axis_fastest;
    VoxelSink sink(volume, array.type);
    constexpr int64_t fits_in_cache = 1 << 17;
    for (int64_t left = count; left > 0; left -= fits_in_cache) {
      const int64_t piece = std::min(left, fits_in_cache);
      stream->read(sink.next(piece), piece * array.type.bytes);
      sink.commit(array.rescale);
    }
    sink.finish(array.file);

    if (!shared_->verified) {
      stream->verify(array.offset + array.volumes * count * array.type.bytes);
      shared_->verified = true;
    } else if (stream->is_sequential() && index_ + 1 < array.volumes) {
      shared_->left_open = std::move(stream);
    }
  }

 private:
  std::shared_ptr<SharedFile> shared_;
  int64_t index_;
};

}  // namespace

std::vector<StackInfo> list_volumes(const ArrayFile& array, const StackInfo& common) {
  check_shape(common.files.front(), common.grid.shape, array.volumes);
  ByteStream(array.file, array.compressed)
      .check_room_for(array.offset + array.volumes * common.grid.voxel_count() * array.type.bytes);
  const auto shared = std::make_shared<SharedFile>();
  shared->array = array;
  std::vector<StackInfo> stacks(array.volumes, common);
  for (int index = 0; index < array.volumes; ++index) {
    stacks[index].volume = index + 1;
    stacks[index].source = std::make_shared<ArraySource>(shared, index);
  }
  return stacks;
}

}  // namespace mri::scans
