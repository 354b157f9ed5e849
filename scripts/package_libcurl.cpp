// Stands in front of a wheel's copy of libcurl, which looks for certificates only where Debian keeps them.
#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>

namespace {

constexpr const char* kCertificateFiles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
    "/etc/pki/tls/certs/ca-bundle.crt",                   // the same, and Amazon Linux
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",
};

// As a default: the caller's own options come later.
void use_system_certificates(CURL* curl) {
  for (const char* file : kCertificateFiles) {
    if (access(file, R_OK) != 0) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file);
    return;
  }
}

}  // namespace

CURL* curl_easy_init() {
  static const auto init = reinterpret_cast<decltype(&curl_easy_init)>(dlsym(RTLD_NEXT, "curl_easy_init"));
  CURL* curl = init();
  if (curl != nullptr) use_system_certificates(curl);
  return curl;
}

void curl_easy_reset(CURL* curl) {
  static const auto reset = reinterpret_cast<decltype(&curl_easy_reset)>(dlsym(RTLD_NEXT, "curl_easy_reset"));
  reset(curl);
  use_system_certificates(curl);
}
