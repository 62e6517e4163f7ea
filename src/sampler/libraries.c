#include "sampler/libraries.h"

#include "base/span.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER "libze_intel_gpu.so.1"
#define LEGACY_DRIVER "libze_intel_gpu_legacy1.so.1"
#define OLD_DISCOVERY                                                          \
  "intel-metrics-discovery 1.14.180 or older, since later releases have "      \
  "dropped Gen9 to Gen11"

/* Gen9 to Gen11, by the first byte of the PCI id. */
static bool is_legacy(unsigned device_id) {
  static const uint8_t bytes[] = {0x19, 0x1a, 0x31, 0x3e, 0x45, 0x4e,
                                  0x59, 0x5a, 0x87, 0x8a, 0x98, 0x9b};
  return memchr(bytes, (int)(device_id >> 8), sizeof bytes) ||
         device_id == 0x0a84; /* a Broxton among Haswell's ids */
}

/* Sandy Bridge to Broadwell, likewise. */
static bool predates_level_zero(unsigned device_id) {
  static const uint8_t bytes[] = {0x01, 0x04, 0x0a, 0x0c,
                                  0x0d, 0x0f, 0x16, 0x22};
  return memchr(bytes, (int)(device_id >> 8), sizeof bytes) &&
         !is_legacy(device_id);
}

static bool loads(const char *file) { return dlopen(file, RTLD_LAZY) != NULL; }

static const char *package_of_needed(struct igpu_span file) {
  static const struct {
    const char *start, *package;
  } needed[] = {{"libdrm.so", "libdrm2 (Fedora: libdrm)"},
                {"libigdgmm.so", "libigdgmm12 (Fedora: intel-gmmlib)"},
                {"libstdc++.so", "libstdc++6 (Fedora: libstdc++)"}};
  for (size_t i = 0; i < IGPU_COUNT(needed); i++)
    if (igpu_span_prefix(&file, needed[i].start))
      return needed[i].package;
  return "the package that has it";
}

/* The linker's reason starts with the file at fault: the one that was asked
 * for, the bare name of one that it needs and that is missing, or the path of
 * one that is too old for it. */
static bool require(const char *file, const char *package,
                    struct igpu_error *error) {
  if (loads(file))
    return true;
  const char *reason = dlerror();
  const struct igpu_span culprit = {reason, strcspn(reason, ":")};
  struct igpu_span rest = culprit;
  igpu_error_append(error, "; cannot load %s (%s), so ", file, reason);
  if (igpu_span_suffix(&rest, file))
    igpu_error_append(error, "install %s", package);
  else if (*reason != '/')
    igpu_error_append(error, "install %s", package_of_needed(culprit));
  else
    igpu_error_append(error, "use a build of it for this distribution");
  return false;
}

static bool require_metrics(unsigned device_id, struct igpu_error *error) {
  const bool has_discovery =
      loads("libmd.so.1") ||
      require("libigdmd.so.1",
              is_legacy(device_id) ? OLD_DISCOVERY : "intel-metrics-discovery",
              error);
  return require("libigdml.so.1", "intel-metrics-library", error) &&
         has_discovery;
}

int igpu_libraries_explain_no_gpu(unsigned device_id,
                                  struct igpu_error *error) {
  if (predates_level_zero(device_id))
    return igpu_fail(error, -ELIBACC,
                     "Level Zero has no driver for a GPU older than Gen9 "
                     "(Skylake); set MetricGroup \"none\" for it");
  igpu_fail(error, 0, "Level Zero does not list this GPU");
  const bool legacy = is_legacy(device_id);
  const bool has_driver =
      legacy ? require(LEGACY_DRIVER,
                       "intel-level-zero-gpu-legacy1, since the usual driver "
                       "dropped Gen9 to Gen11 in 24.35",
                       error)
             : require(DRIVER, "libze-intel-gpu1 (Fedora: intel-level-zero)",
                       error);
  if (require_metrics(device_id, error) && has_driver)
    igpu_error_append(
        error, "%s",
        legacy ? "; a loader before 1.17.45 may not look for " LEGACY_DRIVER
                 ", so update libze1"
               : "; " DRIVER " is installed, so update it to a release that "
                 "knows this GPU and kernel");
  if (getenv("ZE_ENABLE_ALT_DRIVERS"))
    igpu_error_append(error, "; only the drivers that ZE_ENABLE_ALT_DRIVERS "
                             "names were tried");
  return -ELIBACC;
}

int igpu_libraries_explain_no_groups(unsigned device_id,
                                     struct igpu_error *error) {
  igpu_fail(error, 0, "Intel's driver offers no hardware counters");
  if (require_metrics(device_id, error))
    igpu_error_append(
        error, "; libigdmd.so.1 does not know this GPU or this driver, so %s",
        is_legacy(device_id) ? "install " OLD_DISCOVERY
                             : "update intel-metrics-discovery");
  return -ELIBACC;
}
