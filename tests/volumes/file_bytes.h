#pragma once

// The bytes of small DICOM files and zip archives, for fuzzing to start from.

#include <zlib.h>

#include <cstdint>
#include <string>
#include <vector>

namespace mri::testing {

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

/// In explicit little endian. A sequence has one item for each of its values, and so have compressed pixels.
inline std::string element(uint16_t group, uint16_t number, const std::string& vr,
                           const std::vector<std::string>& values) {
  const std::string start = bytes_of({group, number}) + vr;
  if (vr != "SQ" && !(vr == "OB" && values.size() > 1)) {
    const std::string padded = values[0] + std::string(values[0].size() % 2, vr == "UI" || vr == "OB" ? '\0' : ' ');
    if (vr == "OB") return start + bytes_of<uint16_t>({0}) + bytes_of({static_cast<uint32_t>(padded.size())}) + padded;
    return start + bytes_of({static_cast<uint16_t>(padded.size())}) + padded;
  }
  std::string items = start + bytes_of<uint16_t>({0, 0xffff, 0xffff});
  for (const std::string& item : values)
    items += bytes_of<uint32_t>({0xe000fffe, static_cast<uint32_t>(item.size())}) + item;
  return items + bytes_of<uint32_t>({0xe0ddfffe, 0});
}

inline std::string word(uint16_t group, uint16_t number, uint16_t value) {
  return element(group, number, "US", {bytes_of({value})});
}

inline std::string dicom_file(const std::string& elements, const std::string& syntax = "1.2.840.10008.1.2.1") {
  return std::string(128, '\0') + "DICM" + element(2, 0, "UL", {bytes_of({28})}) + element(2, 0x10, "UI", {syntax}) +
         elements;
}

/// The elements of group 0028 up to the pixels' type, with pixels of 1 mm.
inline std::string pixel_layout(int frames, uint16_t side, uint16_t bits) {
  return word(0x28, 2, 1) + element(0x28, 4, "CS", {"MONOCHROME2"}) + element(0x28, 8, "IS", {std::to_string(frames)}) +
         word(0x28, 0x10, side) + word(0x28, 0x11, side) + element(0x28, 0x30, "DS", {R"(1\1)"}) +
         word(0x28, 0x100, bits) + word(0x28, 0x101, bits) + word(0x28, 0x102, bits - 1) + word(0x28, 0x103, 0);
}

using NamedFiles = std::vector<std::pair<std::string, std::string>>;

/// Without compression.
inline std::string zip_archive(const NamedFiles& files) {
  std::string contents;
  std::string directory;
  for (const auto& [name, bytes] : files) {
    const auto size = static_cast<uint32_t>(bytes.size());
    const auto checksum = static_cast<uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), size));
    const std::string facts = bytes_of<uint16_t>({20, 0, 0, 0, 33}) + bytes_of({checksum, size, size}) +
                              bytes_of<uint16_t>({static_cast<uint16_t>(name.size()), 0});
    directory.append("PK\x01\x02").append(bytes_of<uint16_t>({20})).append(facts).append(10, '\0');
    directory.append(bytes_of({static_cast<uint32_t>(contents.size())})).append(name);
    contents.append("PK\x03\x04").append(facts).append(name).append(bytes);
  }
  const auto count = static_cast<uint16_t>(files.size());
  return contents + directory + "PK\x05\x06" + bytes_of<uint16_t>({0, 0, count, count}) +
         bytes_of({static_cast<uint32_t>(directory.size()), static_cast<uint32_t>(contents.size())}) +
         bytes_of<uint16_t>({0});
}

}  // namespace mri::testing
