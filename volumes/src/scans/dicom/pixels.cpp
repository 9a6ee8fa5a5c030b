// From a list of slices to voxels.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcfcache.h>
#include <dcmtk/dcmdata/dcpixel.h>
#include <dcmtk/dcmdata/dcpixseq.h>
#include <dcmtk/dcmdata/dcpxitem.h>
#include <fmt/format.h>

#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/dicom/images.h"
#include "volumes/src/scans/dicom/jpeg2000.h"
#include "volumes/src/scans/dicom/toolkit.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans::dicom {
namespace {

// Checks a JPEG or JPEG-LS frame, which DCMTK would decode even if cut short or too small, and returns its precision.
int checked_jpeg_precision(std::string_view jpeg, const PixelFile& file) {
  const size_t end = jpeg.rfind("\xff\xd9");
  if (end == std::string_view::npos) refuse_truncated(file.path, "a JPEG frame in it has no end");
  for (size_t at = 2; at + 10 <= end && jpeg[at] == '\xff';) {
    const auto marker = scans::load<uint8_t>(&jpeg[at + 1]);
    const auto word = [&](size_t offset) { return scans::load<uint16_t>(&jpeg[at + offset], true); };
    if ((marker >= 0xc0 && marker <= 0xc3) || marker == 0xf7) {
      if (word(5) != file.rows || word(7) != file.columns || jpeg[at + 9] != 1) break;
      return jpeg[at + 4];
    }
    at += marker == 0xff ? 1 : 2 + word(2);
  }
  refuse_damaged(file.path, "its JPEG data are not an image of the size that its header says");
}

// DCMTK fills up a short RLE segment and drops the rest of a long one, so this counts what each would give.
void check_rle(std::string_view rle, const PixelFile& file) {
  constexpr size_t table_size = 64;
  const auto entry = [&](size_t index) -> size_t { return scans::load<uint32_t>(&rle[4 * index]); };
  const size_t segments = file.type.bytes;
  bool sound = rle.size() >= table_size && entry(0) == segments;
  for (size_t segment = 1; sound && segment <= segments; ++segment) {
    const size_t end = segment < segments ? std::min(entry(segment + 1), rle.size()) : rle.size();
    size_t at = entry(segment);
    int64_t count = 0;
    while (at + 1 < end) {
      const int code = scans::load<uint8_t>(&rle[at]);
      count += code < 128 ? code + 1 : code > 128 ? 257 - code : 0;
      at += code < 128 ? code + 2 : code > 128 ? 2 : 1;
    }
    sound = at <= end && count >= file.pixels() && count <= file.pixels() + 1;
  }
  if (!sound) refuse_damaged(file.path, "its RLE data are truncated, or of another size than its header says");
}

// Gives the frames of one file through DCMTK.
class Decoder {
 public:
  explicit Decoder(const PixelFile& file) : file_(file) {
    parsed_.load({file.path, file.packing});
    pixels_ = pixel_element(parsed_.dataset());
    if (pixels_ == nullptr) refuse_truncated(file.path, "it ends before its pixels");
    if (pixels_->getLengthField() == DCM_UndefinedLength) find_fragments();
  }

  void decode(int frame, char* into) {
    const int64_t size = file_.pixels() * file_.type.bytes;
    if (fragments_.empty()) return check(pixels_->getPartialValue(into, frame * size, size, &cache_));

    const std::string_view syntax = DcmXfer(parsed_.dataset().getOriginalXfer()).getXferID();
    const auto is = [&](std::initializer_list<std::string_view> endings) {
      return std::ranges::any_of(endings, [&](auto ending) { return syntax.ends_with(ending); });
    };
    if (is({".4.90", ".4.91", ".4.201", ".4.202", ".4.203"})) return decode_jpeg2000(compressed(frame), file_, into);
    const bool jpeg = is({".4.50", ".4.51", ".4.53", ".4.55", ".4.57", ".4.70"});
    const bool jpeg_ls = is({".4.80", ".4.81"});
    if (!jpeg && !jpeg_ls && !is({".1.2.5"})) {
      refuse(file_.path,
             fmt::format("has the transfer syntax {}, which cannot be decoded. Export it uncompressed.", syntax));
    }
    if (!jpeg && !jpeg_ls) check_rle(compressed(frame), file_);
    const int precision = jpeg || jpeg_ls ? checked_jpeg_precision(compressed(frame), file_) : 0;

    std::vector<char> decoded(size + size % 2);
    Uint32 fragment = starts_[frame];
    OFString colour_model;
    check(pixels_->getUncompressedFrame(&parsed_.dataset(), frame, fragment, decoded.data(), decoded.size(),
                                        colour_model, &cache_));
    // The JPEG decoder's words follow the precision, whatever BitsAllocated says.
    const int64_t word = !jpeg ? file_.type.bytes : precision > 8 ? 2 : 1;
    if (word >= file_.type.bytes) {
      std::memcpy(into, decoded.data(), size);
      return;
    }
    std::memset(into, 0, size);
    for (int64_t i = 0; i < file_.pixels(); ++i) std::memcpy(into + i * file_.type.bytes, &decoded[i * word], word);
  }

 private:
  void check(const OFCondition& status) const {
    if (status.bad()) refuse_damaged(file_.path, fmt::format("its pixels cannot be decoded ({})", status.text()));
  }

  std::string bytes(size_t fragment, Uint32 most = DCM_UndefinedLength) {
    std::string value(std::min(fragments_[fragment]->getLengthField(), most), '\0');
    if (!value.empty()) check(fragments_[fragment]->getPartialValue(value.data(), 0, value.size(), &cache_));
    return value;
  }

  std::string compressed(int frame) {
    std::string joined;
    for (size_t fragment = starts_[frame]; fragment < starts_[frame + 1]; ++fragment) joined += bytes(fragment);
    return joined;
  }

  // The first fragment is a table of offsets, which is often empty, so frames are told by how they begin.
  void find_fragments() {
    auto* data = dynamic_cast<DcmPixelData*>(pixels_);
    if (data == nullptr) refuse_damaged(file_.path, "its pixels have no length");
    E_TransferSyntax syntax = EXS_Unknown;
    const DcmRepresentationParameter* parameter = nullptr;
    DcmPixelSequence* sequence = nullptr;
    data->getOriginalRepresentationKey(syntax, parameter);
    check(data->getEncapsulatedRepresentation(syntax, parameter, sequence));
    for (DcmObject* item = nullptr; (item = sequence->nextInContainer(item)) != nullptr;) {
      fragments_.push_back(static_cast<DcmPixelItem*>(item));
    }
    const auto begins_frame = [&](size_t fragment) {
      const std::string start = bytes(fragment, 8);
      return start.starts_with("\xff\xd8\xff") || start.starts_with("\xff\x4f\xff\x51") || start.ends_with("jP  ");
    };
    const bool one_each = std::ssize(fragments_) == file_.frames + 1;
    for (size_t fragment = 1; fragment < fragments_.size(); ++fragment) {
      if (fragment == 1 || one_each || (file_.frames > 1 && begins_frame(fragment))) starts_.push_back(fragment);
    }
    if (std::ssize(starts_) != file_.frames) {
      refuse_truncated(file_.path, fmt::format("it holds {} of its {} frames", starts_.size(), file_.frames));
    }
    starts_.push_back(fragments_.size());
  }

  const PixelFile& file_;
  ParsedFile parsed_;
  DcmFileCache cache_;
  DcmElement* pixels_ = nullptr;
  std::vector<DcmPixelItem*> fragments_;
  std::vector<size_t> starts_;
};

// The other bits of a word may hold overlays or rubbish.
template <class Word>
void keep_stored_bits(char* words, const PixelFile& file) {
  const auto mask = static_cast<Word>((uint64_t{1} << file.bits_stored) - 1);
  const auto sign = static_cast<Word>(file.type.kind == 'i' ? uint64_t{1} << (file.bits_stored - 1) : 0);
  // The mask on the shift lets the compiler keep to narrow vector lanes.
  const int shift = file.low_bit & (8 * sizeof(Word) - 1);
  auto* word = reinterpret_cast<Word*>(words);
  for (const Word* end = word + file.pixels(); word != end; ++word) {
    *word = static_cast<Word>((((*word >> shift) & mask) ^ sign) - sign);
  }
}

// Gives frames as little-endian words, keeping the last file's decoder for its next frame.
class FrameReader {
 public:
  void read(const PixelFile& file, int frame, char* words) {
    if (file.mosaic) return read_tile(file, frame, words);
    const int64_t size = file.pixels() * file.type.bytes;
    if (file.offset) {
      ByteStream(file.path, false, *file.offset + frame * size).read(words, size);
    } else {
      if (std::exchange(decoding_, &file) != &file) decoder_.emplace(file);
      decoder_->decode(frame, words);
    }
    if (file.bits_stored == 8 * file.type.bytes) return;
    if (file.type.bytes == 1) keep_stored_bits<uint8_t>(words, file);
    if (file.type.bytes == 2) keep_stored_bits<uint16_t>(words, file);
    if (file.type.bytes == 4) keep_stored_bits<uint32_t>(words, file);
  }

 private:
  void read_tile(const PixelFile& tiles, int tile, char* words) {
    const PixelFile& whole = *tiles.mosaic;
    const int64_t bytes = whole.type.bytes;
    if (std::exchange(tiling_, &whole) != &whole) {
      mosaic_.resize(whole.pixels() * bytes);
      read(whole, 0, mosaic_.data());
    }
    const int64_t across = whole.columns / tiles.columns;
    const int64_t corner = tile / across * tiles.rows * whole.columns + tile % across * tiles.columns;
    for (int64_t row = 0; row < tiles.rows; ++row) {
      std::copy_n(&mosaic_[(corner + row * whole.columns) * bytes], tiles.columns * bytes,
                  words + row * tiles.columns * bytes);
    }
  }

  const PixelFile* tiling_ = nullptr;
  std::vector<char> mosaic_;
  const PixelFile* decoding_ = nullptr;
  std::optional<Decoder> decoder_;
};

void widen_to_64_bits(const char* words, const PixelFile& file, char* into) {
  for (int64_t i = 0; i < file.pixels(); ++i, words += file.type.bytes, into += 8) {
    const bool negative = file.type.kind == 'i' && (words[file.type.bytes - 1] & 0x80) != 0;
    std::memset(into, negative ? 0xff : 0, 8);
    std::memcpy(into, words, file.type.bytes);
  }
}

template <class Word>
void mark_padding_as(const char* words, const PixelFile& file, int64_t first, Volume& volume) {
  const auto [least, greatest] = *file.padding;
  for (int64_t i = 0; i < file.pixels(); ++i) {
    const double value = scans::load<Word>(words + i * sizeof(Word));
    if (!(value >= least && value <= greatest)) continue;
    if (volume.padding.empty()) volume.padding.resize(volume.grid.voxel_count());
    volume.padding[first + i] = true;
  }
}

auto padding_marker(ScalarType type) {
  if (type.kind == 'f') return type.bytes == 4 ? mark_padding_as<float> : mark_padding_as<double>;
  if (type.bytes == 1) return type.kind == 'i' ? mark_padding_as<int8_t> : mark_padding_as<uint8_t>;
  if (type.bytes == 2) return type.kind == 'i' ? mark_padding_as<int16_t> : mark_padding_as<uint16_t>;
  return type.kind == 'i' ? mark_padding_as<int32_t> : mark_padding_as<uint32_t>;
}

// MONOCHROME1 is mirrored within the range of the stored bits.
Rescale effective_rescale(const Slice& slice) {
  if (!slice.file->inverted) return slice.rescale;
  const char kind = slice.file->type.kind;
  const double low_plus_high = kind == 'u' ? std::ldexp(1, slice.file->bits_stored) - 1 : kind == 'i' ? -1 : 0;
  return {-slice.rescale.slope, slice.rescale.intercept + slice.rescale.slope * low_plus_high};
}

}  // namespace

void read_slices(const std::vector<Slice>& slices, Volume& volume) {
  const PixelFile& first = *slices.front().file;
  // Some exporters mark as signed only the slices that need it.
  const bool mixed = std::ranges::any_of(slices, [&](const Slice& slice) { return slice.file->type != first.type; });
  VoxelSink sink(volume, mixed ? ScalarType{'i', 8} : first.type);
  FrameReader reader;
  std::vector<char> narrow;
  for (const Slice& slice : slices) {
    const PixelFile& file = *slice.file;
    if (mixed) narrow.resize(file.pixels() * file.type.bytes);
    char* words = mixed ? narrow.data() : sink.next(file.pixels());
    reader.read(file, slice.frame, words);
    if (file.padding) padding_marker(file.type)(words, file, (&slice - slices.data()) * file.pixels(), volume);
    if (mixed) widen_to_64_bits(words, file, sink.next(file.pixels()));
    sink.commit(effective_rescale(slice));
  }
  sink.finish(first.path);
}

void for_each_frame(const PixelFile& file, const std::function<void(int, std::string_view)>& visit) {
  std::vector<char> words(file.pixels() * file.type.bytes);
  FrameReader reader;
  for (int frame = 0; frame < file.frames; ++frame) {
    reader.read(file, frame, words.data());
    visit(frame, {words.data(), words.size()});
  }
}

uint64_t hash_pixels(const PixelFile& file) {
  uint64_t hash = 0;
  for_each_frame(file, [&](int /*frame*/, std::string_view words) { hash = stable_hash(words, hash); });
  return hash;
}

}  // namespace mri::scans::dicom
