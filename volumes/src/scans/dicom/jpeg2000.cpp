#include "volumes/src/scans/dicom/jpeg2000.h"

#include <openjpeg.h>

#include "volumes/src/scans/formats.h"

namespace mri::scans::dicom {
namespace {

struct Cursor {
  std::string_view bytes;
  size_t at = 0;
};

OPJ_SIZE_T read_bytes(void* into, OPJ_SIZE_T count, void* state) {
  auto& cursor = *static_cast<Cursor*>(state);
  if (cursor.at >= cursor.bytes.size()) return static_cast<OPJ_SIZE_T>(-1);
  count = cursor.bytes.copy(static_cast<char*>(into), count, cursor.at);
  cursor.at += count;
  return count;
}

OPJ_OFF_T skip_bytes(OPJ_OFF_T count, void* state) {
  static_cast<Cursor*>(state)->at += count;
  return count;
}

OPJ_BOOL seek_to(OPJ_OFF_T position, void* state) {
  static_cast<Cursor*>(state)->at = position;
  return OPJ_TRUE;
}

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* pointer, void (*destroy)(T*)) {
  return {pointer, destroy};
}

}  // namespace

void decode_jpeg2000(std::string_view compressed, const PixelFile& file, char* into) {
  Cursor cursor{compressed};
  const auto stream = owned(opj_stream_create(1 << 16, OPJ_TRUE), opj_stream_destroy);
  // The standard forbids the JP2 wrapper, but some writers add it.
  const bool bare = compressed.starts_with("\xff\x4f");
  const auto codec = owned(opj_create_decompress(bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  if (!stream || !codec) throw std::bad_alloc();
  opj_stream_set_user_data(stream.get(), &cursor, nullptr);
  opj_stream_set_user_data_length(stream.get(), compressed.size());
  opj_stream_set_read_function(stream.get(), read_bytes);
  opj_stream_set_skip_function(stream.get(), skip_bytes);
  opj_stream_set_seek_function(stream.get(), seek_to);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* found = nullptr;
  const bool opened = opj_setup_decoder(codec.get(), &parameters) && opj_read_header(stream.get(), codec.get(), &found);
  const auto image = owned(found, opj_image_destroy);
  if (!opened) refuse_damaged(file.path, "its JPEG 2000 header is corrupt");

  const auto fits = [&] {
    return image->numcomps == 1 && int64_t{image->comps->w} == file.columns && int64_t{image->comps->h} == file.rows &&
           int64_t{image->comps->prec} <= int64_t{8} * file.type.bytes;
  };
  if (!fits()) refuse_damaged(file.path, "its JPEG 2000 data have another size than its header says");
  if (!opj_decode(codec.get(), stream.get(), image.get()) || !opj_end_decompress(codec.get(), stream.get()) ||
      !fits() || image->comps->data == nullptr) {
    refuse_damaged(file.path, "its JPEG 2000 data are truncated or corrupt");
  }
  for (int64_t i = 0; i < file.pixels(); ++i)
    std::memcpy(into + i * file.type.bytes, &image->comps->data[i], file.type.bytes);
}

}  // namespace mri::scans::dicom
