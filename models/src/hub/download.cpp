#include "models/src/hub/download.h"

#include "mri/volumes/error.h"

#ifdef MRI_WITH_CURL

#include <curl/curl.h>

#include <exception>
#include <memory>

#include "volumes/src/support/environment.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

constexpr curl_off_t largest_download = curl_off_t{2} << 30;
constexpr long seconds_to_connect = 15;
constexpr long seconds_of_silence = 60;

struct Transfer {
  Log& log;
  Download result = {};
  std::exception_ptr failure = {};  // an exception must not pass through libcurl
};

size_t take_body(char* bytes, size_t /*one*/, size_t count, void* transfer) {
  static_cast<Transfer*>(transfer)->result.body.append(bytes, count);
  return count;
}

size_t take_header(char* bytes, size_t /*one*/, size_t count, void* transfer) {
  const std::string_view line(bytes, count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    static_cast<Transfer*>(transfer)->result.headers.emplace(name_key(line.substr(0, colon)),
                                                             trimmed(line.substr(colon + 1)));
  return count;
}

int show_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    transfer.log.progress("Downloading", done / 1'000'000, total / 1'000'000, "MB");
  } catch (...) {
    transfer.failure = std::current_exception();
  }
  return transfer.failure ? 1 : 0;
}

}  // namespace

Download download(const std::string& url, const std::string& token, Log& log) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw Error("libcurl did not start");
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  Transfer transfer{log};
  std::string reason(CURL_ERROR_SIZE, '\0');
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "mri-train");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_MAXFILESIZE_LARGE, largest_download);
  set(CURLOPT_CONNECTTIMEOUT, seconds_to_connect);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, seconds_of_silence);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_XFERINFOFUNCTION, show_progress);
  for (const CURLoption context : {CURLOPT_WRITEDATA, CURLOPT_HEADERDATA, CURLOPT_XFERINFODATA})
    set(context, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  if (!token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  // Hospitals' proxies often have an authority of their own, which the hub's Python client finds by these.
  const std::string authorities = from_environment({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (!authorities.empty()) set(CURLOPT_CAINFO, authorities.c_str());

  const CURLcode code = curl_easy_perform(curl.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code != CURLE_OK) throw Error(reason[0] != '\0' ? reason.c_str() : curl_easy_strerror(code));
  return std::move(transfer.result);
}

}  // namespace mri

#else

mri::Download mri::download(const std::string&, const std::string&, Log&) {
  throw Error("this build cannot download, which -DMRI_WITH_CURL=ON changes");
}

#endif
