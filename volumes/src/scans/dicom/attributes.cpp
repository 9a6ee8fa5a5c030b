#include "volumes/src/scans/dicom/attributes.h"

#include <dcmtk/dcmdata/dcspchrs.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "volumes/src/scans/formats.h"

namespace mri::scans::dicom {

std::vector<double> parse_decimals(std::string text) {
  // Some exporters write numbers in their machine's language.
  std::ranges::replace(text, ',', '.');
  text.erase(text.find_last_not_of(std::string_view(" \0", 2)) + 1);
  std::vector<double> values;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\\', start), text.size());
    const char* first = text.data() + std::min(text.find_first_not_of("+ ", start), end);
    const char* last = text.data() + end;
    const auto [stop, failure] = std::from_chars(first, last, values.emplace_back());
    if (failure != std::errc() || std::count(stop, last, ' ') != last - stop || !std::isfinite(values.back()))
      return {};
    start = end + 1;
  }
  return values;
}

Attributes::Attributes(DcmItem& item) {
  elements_.reserve(item.card());
  add(item, 0);
}

Attributes::Attributes(DcmItem* group, const Attributes& outer) : outer_(&outer) {
  if (group != nullptr) add(*group, 2);
  std::ranges::stable_sort(elements_, {}, &Entry::first);
}

void Attributes::add(DcmItem& item, int levels_below) {
  for (DcmObject* next = nullptr; (next = item.nextInContainer(next)) != nullptr;) {
    const DcmTag& tag = next->getTag();
    if (!next->isLeaf() || next->getLengthField() > 0)
      elements_.emplace_back(tag.hash(), static_cast<DcmElement*>(next));
    // Philips' private group repeats public attributes with other values.
    if (levels_below == 0 || next->ident() != EVR_SQ || tag.isPrivate()) continue;
    if (DcmObject* first = next->nextInContainer(nullptr)) add(*static_cast<DcmItem*>(first), levels_below - 1);
  }
}

DcmElement* Attributes::find(const DcmTagKey& tag) const {
  const auto found = std::ranges::lower_bound(elements_, tag.hash(), {}, &Entry::first);
  if (found != elements_.end() && found->first == tag.hash()) return found->second;
  return outer_ != nullptr ? outer_->find(tag) : nullptr;
}

std::string Attributes::text(const DcmTagKey& tag) const {
  DcmElement* element = find(tag);
  // Parting a long value takes DCMTK quadratic time.
  if (element == nullptr || element->getLengthField() > 1024) return {};
  OFString value;
  element->getOFStringArray(value);
  return {value.c_str()};
}

std::optional<std::string> Attributes::readable(const DcmTagKey& tag) const {
  std::string value = text(tag);
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 127; };
  // Printable ASCII reads the same in every set, and a converter costs more than the rest of a header.
  if (std::ranges::none_of(value, [&](unsigned char letter) { return is_control(letter) || letter > 127; }))
    return value;
  DcmSpecificCharacterSet converter;
  OFString converted;
  if (converter.selectCharacterSet(text(DCM_SpecificCharacterSet).c_str()).bad() ||
      converter.convertString(value.c_str(), converted).bad()) {
    return std::nullopt;
  }
  value = converted.c_str();
  std::ranges::replace_if(value, is_control, ' ');
  return value;
}

std::string Attributes::bytes(const DcmTagKey& tag) const {
  DcmElement* element = find(tag);
  if (element == nullptr || !element->isLeaf() || element->getLengthField() == DCM_UndefinedLength) return {};
  std::string value(element->getLengthField(), '\0');
  return element->getPartialValue(value.data(), 0, value.size()).good() ? value : std::string();
}

std::optional<double> Attributes::number(const DcmTagKey& tag) const {
  const std::vector<double> values = numbers(tag);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

double Attributes::number(const DcmTagKey& tag, const DcmTagKey& else_tag) const {
  const std::optional<double> first = number(tag);
  return first ? *first : number(else_tag).value_or(0);
}

int Attributes::integer(const DcmTagKey& tag, int if_absent) const {
  return static_cast<int>(std::clamp(number(tag).value_or(if_absent), -2147483647.0, 2147483647.0));
}

std::vector<DcmItem*> Attributes::items(const DcmTagKey& tag) const {
  std::vector<DcmItem*> found;
  DcmElement* sequence = find(tag);
  if (sequence == nullptr || sequence->ident() != EVR_SQ) return found;
  for (DcmObject* item = nullptr; (item = sequence->nextInContainer(item)) != nullptr;) {
    found.push_back(static_cast<DcmItem*>(item));
  }
  return found;
}

std::optional<Uint16> Attributes::private_block(Uint16 group, std::string_view creator) const {
  const Uint32 last = DcmTagKey(group, 0xff).hash();
  for (auto entry = std::ranges::lower_bound(elements_, DcmTagKey(group, 0x10).hash(), {}, &Entry::first);
       entry != elements_.end() && entry->first <= last; ++entry) {
    const DcmTag& tag = entry->second->getTag();
    if (lower_case(text(tag)) == lower_case(std::string(creator))) return tag.getElement();
  }
  return outer_ != nullptr ? outer_->private_block(group, creator) : std::nullopt;
}

}  // namespace mri::scans::dicom
