#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcitem.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mri::scans::dicom {

/// From numbers with backslashes between them, and decimal points or commas. Empty if any is not a finite number.
std::vector<double> parse_decimals(std::string text);

/// An item's elements, found without DCMTK's walk through a list. Those it lacks come from `outer`.
class Attributes {
 public:
  explicit Attributes(DcmItem& item);
  /// Of a shared or per-frame functional group, with the sequences in it flattened.
  Attributes(DcmItem* group, const Attributes& outer);

  [[nodiscard]] DcmElement* find(const DcmTagKey& tag) const;
  /// All values, with backslashes between them. Empty if they are over 1 KiB.
  [[nodiscard]] std::string text(const DcmTagKey& tag) const;
  /// As UTF-8 on one line. Nothing if it is not in the character set that the file declares.
  [[nodiscard]] std::optional<std::string> readable(const DcmTagKey& tag) const;
  /// A value as it is stored, however long.
  [[nodiscard]] std::string bytes(const DcmTagKey& tag) const;

  [[nodiscard]] std::vector<double> numbers(const DcmTagKey& tag) const { return parse_decimals(text(tag)); }
  [[nodiscard]] std::optional<double> number(const DcmTagKey& tag) const;
  [[nodiscard]] double number(const DcmTagKey& tag, const DcmTagKey& else_tag) const;
  [[nodiscard]] int integer(const DcmTagKey& tag, int if_absent) const;
  [[nodiscard]] std::vector<DcmItem*> items(const DcmTagKey& tag) const;

  /// The block of a private group that `creator` has reserved, such as 0x10.
  [[nodiscard]] std::optional<Uint16> private_block(Uint16 group, std::string_view creator) const;

 private:
  using Entry = std::pair<Uint32, DcmElement*>;

  void add(DcmItem& item, int levels_below);

  std::vector<Entry> elements_;
  const Attributes* outer_ = nullptr;
};

}  // namespace mri::scans::dicom
