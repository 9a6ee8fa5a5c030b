#include "models/src/hub/download.h"

#include "mri/base/error.h"

#ifdef MRI_WITH_CURL

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>
#include <thread>

#include "base/internal/environment.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

constexpr curl_off_t largest_download = curl_off_t{2} << 30;
constexpr long seconds_to_connect = 15;
constexpr long seconds_of_silence = 60;
constexpr int most_attempts_without_progress = 4;
constexpr int most_attempts = 50;

struct Transfer {
  Log& log;
  Download result = {};
  curl_off_t resumed_at = 0;
  std::exception_ptr failure = {};  // an exception must not pass through libcurl
};

template <class Work>
bool attempt(void* context, Work work) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    work(transfer);
  } catch (...) {
    transfer.failure = std::current_exception();
  }
  return !transfer.failure;
}

size_t take_body(char* bytes, size_t /*one*/, size_t count, void* context) {
  return attempt(context,
                 [&](Transfer& transfer) {
                   Download& result = transfer.result;
                   // A server may ignore the range that was asked for.
                   const std::string range = result.responses.empty() ? "" : result.responses.back()["content_range"];
                   if (transfer.resumed_at > 0 && !range.starts_with(fmt::format("bytes {}-", transfer.resumed_at))) {
                     result.body.clear();
                     transfer.resumed_at = 0;
                   }
                   result.body.append(bytes, count);
                   if (std::ssize(result.body) > largest_download)
                     throw Error(fmt::format("they are over the limit of {} GiB", largest_download >> 30));
                 })
             ? count
             : 0;
}

size_t take_header(char* bytes, size_t /*one*/, size_t count, void* context) {
  return attempt(context,
                 [&](Transfer& transfer) {
                   const std::string_view line(bytes, count);
                   std::vector<HttpHeaders>& responses = transfer.result.responses;
                   if (line.starts_with("HTTP/") || responses.empty()) responses.emplace_back();
                   if (const size_t colon = line.find(':'); colon != std::string_view::npos)
                     responses.back().emplace(name_key(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
                 })
             ? count
             : 0;
}

int show_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return attempt(context,
                 [&](Transfer& transfer) {
                   transfer.log.progress("Downloading", (transfer.resumed_at + done) / 1'000'000,
                                         (transfer.resumed_at + total) / 1'000'000, "MB");
                 })
             ? 0
             : 1;
}

// A machine without a network, or a wrong name, should hear so at once.
bool may_pass(CURLcode code, long status, bool has_begun) {
  if (code == CURLE_HTTP_RETURNED_ERROR) return status == 408 || status == 429 || status >= 500;
  constexpr std::array broken{CURLE_OK,          CURLE_PARTIAL_FILE, CURLE_RECV_ERROR,  CURLE_SEND_ERROR,
                              CURLE_GOT_NOTHING, CURLE_HTTP2,        CURLE_HTTP2_STREAM};
  return std::ranges::count(broken, code) > 0 || (has_begun && code != CURLE_FILESIZE_EXCEEDED);
}

}  // namespace

Download download(const std::string& url, const std::string& token,
                  const std::function<uint64_t(const Download&)>& expected_size, Log& log) {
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
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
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

  const std::string& body = transfer.result.body;
  size_t longest = 0;
  for (int attempts = 1, fruitless = 0;; ++attempts) {
    transfer.resumed_at = std::ssize(body);
    transfer.result.responses.clear();
    const std::string range = fmt::format("{}-", body.size());
    set(CURLOPT_RANGE, body.empty() ? nullptr : range.c_str());
    const CURLcode code = curl_easy_perform(curl.get());
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    const uint64_t expected = code == CURLE_OK ? expected_size(transfer.result) : 0;
    if (code == CURLE_OK && body.size() >= expected) return std::move(transfer.result);

    long status = 0;
    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
    std::string cause = reason[0] != '\0' ? reason.c_str() : curl_easy_strerror(code);
    if (code == CURLE_OK || status == 416) cause = fmt::format("the file ends early, after {} bytes", body.size());
    fruitless = body.size() > longest ? 0 : fruitless + 1;
    longest = std::max(longest, body.size());
    if (!may_pass(code, status, longest > 0) || fruitless == most_attempts_without_progress ||
        attempts == most_attempts)
      throw Error(cause);
    log.note(fmt::format("The download stopped ({}). Trying again from byte {}.", cause, body.size()));
    if (fruitless > 0) std::this_thread::sleep_for(std::chrono::milliseconds(250 << fruitless));
  }
}

}  // namespace mri

#else

mri::Download mri::download(const std::string&, const std::string&, const std::function<uint64_t(const Download&)>&,
                            Log&) {
  throw Error("this build cannot download, which -DMRI_WITH_CURL=ON changes");
}

#endif
