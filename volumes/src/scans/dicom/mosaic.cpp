#include "volumes/src/scans/dicom/mosaic.h"

#include "volumes/src/scans/dicom/layout.h"
#include "volumes/src/scans/dicom/vendor_tags.h"

namespace mri::scans::dicom {
namespace {

// Siemens fills a square, and UIH leaves out the rows that it does not need. Null if the tiles do not fit.
std::shared_ptr<PixelFile> tiles_of(const std::shared_ptr<const PixelFile>& whole, double count, bool square) {
  if (!(count >= 1 && count <= static_cast<double>(whole->pixels())) || count > max_side || whole->frames != 1)
    return nullptr;
  auto tiles = std::make_shared<PixelFile>(*whole);
  tiles->mosaic = whole;
  tiles->frames = static_cast<int>(count);
  const int across = static_cast<int>(std::ceil(std::sqrt(tiles->frames)));
  const int down = square ? across : (tiles->frames + across - 1) / across;
  tiles->columns /= across;
  tiles->rows /= down;
  return whole->columns % across == 0 && whole->rows % down == 0 ? tiles : nullptr;
}

// The stated position is that of a slice as large as the whole mosaic, around the first tile's centre.
std::vector<Vector3> siemens_positions(const Attributes& top, const Image& image, const PixelFile& tiles,
                                       std::string& warning) {
  const double step = image.stated_step > 0 ? image.stated_step : image.thickness;
  if (!image.is_placed() || !image.spacing || !(step > 0 && step < 1e4)) return {};
  const auto& [across, down] = *image.orientation;
  Vector3 normal = unit(cross(across, down));
  const std::vector<double> stated = csa_numbers(top, "SliceNormalVector");
  if (stated.size() == 3) {
    if (dot(normal, {stated[0], stated[1], stated[2]}) < 0) normal = normal * -1;
  } else {
    if (std::ranges::max(normal, {}, [](double part) { return std::abs(part); }) < 0) normal = normal * -1;
    warning = tiles.path.string() +
              " is a mosaic without its CSA header. Its slices are taken to run as Siemens' do unless reversed: "
              "towards the head, the back or the patient's left.";
  }
  const Vector3 first = *image.position + across * ((*image.spacing)[0] * (tiles.mosaic->columns - tiles.columns) / 2) +
                        down * ((*image.spacing)[1] * (tiles.mosaic->rows - tiles.rows) / 2);
  std::vector<Vector3> positions;
  positions.reserve(tiles.frames);
  for (int tile = 0; tile < tiles.frames; ++tile) positions.push_back(first + normal * (step * tile));
  return positions;
}

std::vector<Vector3> uih_positions(const Attributes& top, const Image& image) {
  std::vector<Vector3> positions;
  for (DcmItem* item : top.items(locate(top, uih_tiles))) {
    const std::vector<double> at =
        sensible_numbers(Attributes(*item), DCM_ImagePositionPatient, 3, image.slice.file->path);
    if (!at.empty() && image.orientation) positions.push_back({at[0], at[1], at[2]});
  }
  return positions;
}

}  // namespace

void split_mosaic(const Attributes& top, Header& header) {
  const std::string type = top.text(DCM_ImageType);
  double count = top.number(locate(top, uih_tile_count)).value_or(0);
  const bool uih = count > 1 || type.find("VFRAME") != std::string::npos;
  if (!uih) count = top.number(locate(top, siemens_tile_count)).value_or(0);
  if (!uih && count <= 1 && type.find("MOSAIC") == std::string::npos) return;
  if (const auto stated = count < 1 ? csa_numbers(top, "NumberOfImagesInMosaic") : std::vector<double>();
      !stated.empty())
    count = stated.front();

  const Image whole = header.images.front();
  const std::shared_ptr<const PixelFile> tiles = tiles_of(whole.slice.file, count, !uih);
  std::vector<Vector3> positions;
  if (tiles) positions = uih ? uih_positions(top, whole) : siemens_positions(top, whole, *tiles, header.warning);
  if (!tiles || std::ssize(positions) != tiles->frames) {
    header.declined =
        "is a mosaic that does not say how its slices are tiled and placed. Export it with its private attributes, or "
        "try dcm2niix.";
    return;
  }
  header.images.assign(tiles->frames, whole);
  for (int tile = 0; tile < tiles->frames; ++tile) {
    Image& image = header.images[tile];
    image.slice.file = tiles;
    image.slice.frame = image.moment.frame = tile;
    image.position = positions[tile];
  }
}

}  // namespace mri::scans::dicom
