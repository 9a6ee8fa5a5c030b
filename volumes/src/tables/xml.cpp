#include "volumes/src/tables/xml.h"

#include <fmt/format.h>

#include "mri/base/error.h"

namespace mri {
namespace {

// Expat puts a namespace before its name, with this between them.
constexpr char namespace_end = ' ';

std::string_view local_name(std::string_view name) { return name.substr(name.rfind(namespace_end) + 1); }

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == attribute) return pair[1];
  }
  return "";
}

}  // namespace mri

#ifdef MRI_WITH_XLSX

#include <expat.h>

#include <algorithm>
#include <exception>
#include <memory>

namespace mri {
namespace {

struct XmlParse {
  XML_Parser parser;
  const XmlVisitor& visitor;
  std::string text = {};
  int depth = 0;
  std::exception_ptr failure = {};
};

// An exception must not pass through Expat.
template <class Work>
void guarded(void* context, Work work) {
  XmlParse& parse = *static_cast<XmlParse*>(context);
  try {
    if (!parse.failure) work(parse);
  } catch (...) {
    parse.failure = std::current_exception();
    XML_StopParser(parse.parser, XML_FALSE);
  }
}

void on_open(void* context, const char* name, const char** attributes) {
  guarded(context, [&](XmlParse& parse) {
    constexpr int deepest = 64;
    if (++parse.depth > deepest) XML_StopParser(parse.parser, XML_FALSE);
    parse.text.clear();
    parse.visitor.open({local_name(name), attributes});
  });
}

void on_close(void* context, const char* name) {
  guarded(context, [&](XmlParse& parse) {
    --parse.depth;
    if (parse.visitor.close) parse.visitor.close(local_name(name), parse.text);
    parse.text.clear();
  });
}

void on_text(void* context, const char* text, int size) {
  guarded(context, [&](XmlParse& parse) { parse.text.append(text, size); });
}

// No workbook has one, and its entities could expand past every limit.
void on_doctype(void* context, const char* /*name*/, const char* /*system*/, const char* /*id*/, int /*subset*/) {
  XML_StopParser(static_cast<XmlParse*>(context)->parser, XML_FALSE);
}

}  // namespace

void parse_xml(ZippedFile& file, const std::filesystem::path& path, const XmlVisitor& visitor) {
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreateNS(nullptr, namespace_end),
                                                                            XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XmlParse parse{parser.get(), visitor};
  XML_SetUserData(parser.get(), &parse);
  XML_SetElementHandler(parser.get(), on_open, on_close);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  XML_SetStartDoctypeDeclHandler(parser.get(), on_doctype);
  std::string piece;
  int64_t done = 0;
  do {
    piece.resize(std::min<int64_t>(file.size() - done, 1 << 18));
    file.read(piece.data(), std::ssize(piece), done);
    done += std::ssize(piece);
    if (XML_Parse(parser.get(), piece.data(), static_cast<int>(piece.size()), done == file.size() ? 1 : 0) ==
        XML_STATUS_OK)
      continue;
    if (parse.failure) std::rethrow_exception(parse.failure);
    throw Error(fmt::format("{} is damaged ({}). Save the workbook again.", path.string(),
                            XML_ErrorString(XML_GetErrorCode(parser.get()))));
  } while (done < file.size());
}

}  // namespace mri

#else

void mri::parse_xml(ZippedFile& /*file*/, const std::filesystem::path& path, const XmlVisitor& /*visitor*/) {
  throw Error(
      fmt::format("{} is part of a workbook, which this build cannot read. Save it as CSV, or build with "
                  "-DMRI_WITH_XLSX=ON.",
                  path.string()));
}

#endif
