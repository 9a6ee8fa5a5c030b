#include "volumes/src/scans/dicom/toolkit.h"

#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcdict.h>
#include <dcmtk/dcmdata/dcistrmf.h>
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmjpeg/djdecode.h>
#include <dcmtk/dcmjpls/djdecode.h>
#include <fmt/format.h>

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include "mri/base/error.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/dicom/vendor_tags.h"

namespace mri::scans::dicom {
namespace {

// DCMTK recurses into sequences and inflates deflated files without any limit. This stream sets some.
class LimitedStream : public DcmInputFileStream {
 public:
  explicit LimitedStream(const std::string& file) : DcmInputFileStream(file.c_str()) {}

  offile_off_t read(void* into, offile_off_t count) override {
    constexpr uintptr_t most_stack_bytes = 128 << 10;
    const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    outermost_ = std::max(outermost_, here);
    bytes_left_ -= count;
    exceeded_ = exceeded_ || bytes_left_ < 0 || --reads_left_ < 0 || outermost_ - here > most_stack_bytes;
    // DCMTK takes the few bytes of a tag or a length on trust, so those are still served.
    return exceeded_ && count > 8 ? 0 : DcmInputFileStream::read(into, count);
  }
  offile_off_t avail() override { return exceeded_ ? 0 : DcmInputFileStream::avail(); }

  [[nodiscard]] bool exceeded() const { return exceeded_; }

 private:
  uintptr_t outermost_ = 0;
  offile_off_t bytes_left_ = 256 << 20;
  int64_t reads_left_ = 1 << 25;
  bool exceeded_ = false;
};

void unpack(const DicomFile& file, const MemoryFile& into) {
  ByteStream stream(file.path, file.packing == Packing::gzip);
  constexpr int64_t piece = 1 << 18;
  for (std::string bytes = stream.read_up_to(piece); !bytes.empty(); bytes = stream.read_up_to(piece)) {
    if (stream.position() > max_unpacked_bytes) {
      refuse(file.path, fmt::format("expands past the limit of {} GiB. If it is sound, decompress it first.",
                                    max_unpacked_bytes >> 30));
    }
    into.append(bytes);
  }
}

}  // namespace

void start_toolkit() {
  static const bool has_dictionary = [] {
    OFLog::getLogger("dcmtk").setLogLevel(dcmtk::log4cplus::OFF_LOG_LEVEL);
    // Archives that lack a dictionary entry rewrite the attribute as UN.
    dcmEnableUnknownVRConversion.set(OFTrue);
    // They are never cleaned up, since other threads may be decoding.
    DcmRLEDecoderRegistration::registerCodecs();
    DJDecoderRegistration::registerCodecs();
    DJLSDecoderRegistration::registerCodecs();
    add_vendor_tags_to_dictionary();
    return DcmTag(DCM_Rows).getEVR() == EVR_US;
  }();
  if (!has_dictionary) throw Error("DCMTK cannot find its dictionary. Set DCMDICTPATH to the file dicom.dic.");
}

void ParsedFile::load(const DicomFile& source) {
  const std::filesystem::path& file = source.path;
  if (source.packing != Packing::none) unpack(source, unpacked_.emplace());
  LimitedStream stream(unpacked_ ? unpacked_->path() : file.native());
  if (!stream.good()) refuse(file, fmt::format("cannot be read: {}.", stream.status().text()));
  constexpr Uint32 longest_value_loaded = 1024;
  const DcmTagKey after_pixels(0x7fe0, 0x0011);
  format_.transferInit();
  const OFCondition status =
      format_.readUntilTag(stream, EXS_Unknown, EGL_noChange, longest_value_loaded, after_pixels);
  format_.transferEnd();
  if (stream.exceeded()) {
    refuse(file, "is over the limit on a DICOM header's size or nesting. If it is deflated, run `dcmconv +te` on it.");
  }
  if (status.bad()) refuse(file, fmt::format("is truncated or damaged ({}). Copy or export it again.", status.text()));
}

DcmElement* pixel_element(DcmDataset& dataset) {
  DcmElement* found = nullptr;
  for (const DcmTagKey& tag : {DCM_PixelData, DCM_FloatPixelData, DCM_DoubleFloatPixelData}) {
    if (dataset.findAndGetElement(tag, found).good()) return found;
  }
  return nullptr;
}

uint64_t stable_hash(std::string_view text, uint64_t seed) { return XXH64(text.data(), text.size(), seed); }

std::string hashed(const std::string& identifier) {
  return identifier.empty() ? "" : fmt::format("{:016x}", stable_hash(identifier));
}

}  // namespace mri::scans::dicom
