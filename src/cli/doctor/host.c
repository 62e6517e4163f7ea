#include "cli/doctor/host.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/descriptors.h"
#include "cli/doctor/libraries.h"
#include "cli/ui/anonymous.h"
#include "igpu_config.h"
#include "linux/files.h"
#include "linux/privilege.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PCI "/sys/bus/pci/devices"

enum { INTEL = 0x8086, DISPLAY_CLASS = 3 };

/* Gives "" if it is no link. */
static void read_link(char target[PATH_MAX], const char *folder,
                      const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  const ssize_t length = readlink(path, target, PATH_MAX - 1);
  target[IGPU_MAX(length, 0)] = '\0';
}

static int visit_function(void *findings, const struct dirent *entry) {
  char folder[512], target[PATH_MAX];
  snprintf(folder, sizeof folder, PCI "/%s", entry->d_name);
  uint64_t class = 0, vendor = 0, id = 0;
  if (igpu_file_u64(NULL, &class, "%s/class", folder) < 0 ||
      class >> 16 != DISPLAY_CLASS ||
      igpu_file_u64(NULL, &vendor, "%s/vendor", folder) < 0 ||
      vendor != INTEL || igpu_file_u64(NULL, &id, "%s/device", folder) < 0 ||
      igpu_file_exists(NULL, "%s/physfn", folder) == 1)
    return 0;
  read_link(target, folder, "driver");
  const char *driver = basename(target);
  if (!*driver)
    igpu_find(findings, IGPU_LEVEL_WARNING, "driver",
              "%s (8086:%04" PRIx64 ") has no driver; see 'dmesg | grep -E "
              "\"i915|xe \"': it may need firmware, a newer kernel, or "
              "i915.force_probe=%04" PRIx64 " or xe.force_probe=%04" PRIx64,
              entry->d_name, id, id, id);
  else if (strcmp(driver, "i915") != 0 && strcmp(driver, "xe") != 0)
    igpu_find(findings, IGPU_LEVEL_OFF, "driver",
              "%s (8086:%04" PRIx64 ") is bound to %s, so it can be read only "
              "by whoever it was passed to",
              entry->d_name, id, driver);
  return 0;
}

void igpu_host_find_unbound(struct igpu_findings *findings) {
  igpu_file_list(visit_function, findings, PCI);
}

void igpu_host_find_privileges(struct igpu_findings *findings, uint64_t uid,
                               uint64_t mask) {
  static const struct {
    enum igpu_capability number;
    const char *name;
  } capabilities[] = {{IGPU_CAP_PERFMON, "CAP_PERFMON"},
                      {IGPU_CAP_SYS_ADMIN, "CAP_SYS_ADMIN"},
                      {IGPU_CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
                      {IGPU_CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH"}};
  struct igpu_error held = {""};
  for (size_t i = 0; i < IGPU_COUNT(capabilities); i++)
    igpu_error_append(&held, " %c%s",
                      mask >> capabilities[i].number & 1 ? '+' : '-',
                      capabilities[i].name);
  igpu_find(findings, IGPU_LEVEL_FACT, "privileges", "%s;%s",
            uid == 0 ? "uid 0" : "not root", held.text);
}

static void find_sysctls(struct igpu_findings *findings) {
  static const char *const sysctls[] = {"kernel/perf_event_paranoid",
                                        "dev/i915/perf_stream_paranoid",
                                        "dev/xe/observation_paranoid"};
  for (size_t i = 0; i < IGPU_COUNT(sysctls); i++) {
    int64_t value = 0;
    if (igpu_sysctl(sysctls[i], &value) == 0)
      igpu_find(findings, IGPU_LEVEL_FACT, "sysctl", "%s = %" PRId64,
                sysctls[i], value);
  }
}

/* Only these: the others may name disks, hosts and users. */
static void find_boot_options(struct igpu_findings *findings) {
  static const char *const starts[] = {
      "i915.", "xe.",       "nomodeset",         "pcie_aspm",
      "pci=",  "lockdown=", "modprobe.blacklist"};
  char line[4096];
  if (igpu_file_text(NULL, line, sizeof line, "/proc/cmdline") < 0)
    return;
  for (char *rest = line, *word; (word = strsep(&rest, " "));)
    for (size_t i = 0; i < IGPU_COUNT(starts); i++)
      if (strncmp(word, starts[i], strlen(starts[i])) == 0)
        igpu_find(findings, IGPU_LEVEL_FACT, "boot option", "%s", word);
}

static void find_build_options(struct igpu_findings *findings,
                               const char *release) {
  static const struct {
    const char *name, *gives;
  } options[] = {{"CONFIG_PERF_EVENTS", "engine load"},
                 {"CONFIG_HWMON", "the sensors of a discrete GPU"},
                 {"CONFIG_PERF_EVENTS_INTEL_RAPL", "an integrated GPU's power"},
                 {"CONFIG_PCIEAER", "PCIe error counts"},
                 {"CONFIG_DRM_I915", "GPUs up to Arc A and Arrow Lake"},
                 {"CONFIG_DRM_XE", "Arc B, Lunar Lake and later GPUs"}};
  char line[PATH_MAX];
  snprintf(line, sizeof line, "/boot/config-%s", release);
  FILE *file = fopen(line, "re");
  if (!file)
    return;
  bool set[IGPU_COUNT(options)] = {false};
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "=")] = '\0';
    for (size_t i = 0; i < IGPU_COUNT(options); i++)
      set[i] |= strcmp(line, options[i].name) == 0;
  }
  fclose(file);
  for (size_t i = 0; i < IGPU_COUNT(options); i++)
    if (!set[i])
      igpu_find(findings, IGPU_LEVEL_FACT, "kernel",
                "built without %s, which is needed for %s", options[i].name,
                options[i].gives);
}

static void find_environment(struct igpu_findings *findings) {
  for (char **variable = environ; *variable; variable++) {
    const char *value = strchrnul(*variable, '=');
    if (*value++ && (strncmp(*variable, "ZE_", 3) == 0 ||
                     strncmp(*variable, "ZET_", 4) == 0))
      igpu_find(findings, IGPU_LEVEL_FACT, "environment", "%.*s%s",
                (int)(value - *variable), *variable,
                findings->anonymous ? igpu_anonymous_value(value) : value);
  }
}

void igpu_host_find_facts(struct igpu_findings *findings,
                          bool with_privileges) {
#ifdef IGPU_HAVE_LEVEL_ZERO
  const char *const build = "with";
#else
  const char *const build = "without";
#endif
  igpu_find(findings, IGPU_LEVEL_FACT, "version",
            IGPU_VERSION ", %zu-bit, built %s Level Zero", 8 * sizeof(void *),
            build);
  char release[128];
  if (igpu_file_text(NULL, release, sizeof release,
                     "/proc/sys/kernel/osrelease") > 0) {
    igpu_find(findings, IGPU_LEVEL_FACT, "kernel", "Linux %s", release);
    find_build_options(findings, release);
  }
  find_boot_options(findings);
  if (with_privileges)
    igpu_host_find_privileges(findings, geteuid(), igpu_capabilities());
  find_sysctls(findings);
  igpu_libraries_find(findings);
  find_environment(findings);
}

static int is_among(void *targets, const char *number, const char *target) {
  (void)number;
  return igpu_target_is_among(target, *(const char *const **)targets);
}

int igpu_host_has_open(unsigned pid, const char *const *targets) {
  return igpu_descriptors_list(pid, is_among, &targets);
}

struct search {
  struct igpu_findings *findings;
  bool found;
};

static int visit_process(void *context, const struct dirent *entry) {
  struct search *search = context;
  unsigned pid = 0;
  char name[64];
  if (!igpu_text_numbered(entry->d_name, "", &pid))
    return 0;
  if (igpu_host_has_open(pid, igpu_stream_targets) == 1 &&
      igpu_file_text(NULL, name, sizeof name, "/proc/%u/comm", pid) >= 0) {
    search->found = true;
    igpu_find(search->findings, IGPU_LEVEL_FACT, "holder",
              "%s (pid %u) has a counter stream open", name, pid);
  }
  return 0;
}

void igpu_host_find_holders(struct igpu_findings *findings) {
  struct search search = {.findings = findings};
  igpu_file_list(visit_process, &search, "/proc");
  if (!search.found)
    igpu_find(findings, IGPU_LEVEL_FACT, "holder",
              "none that can be seen from here; %s",
              geteuid() == 0 && igpu_capable(IGPU_CAP_SYS_PTRACE)
                  ? "if this is a container, try on its host"
                  : "try as root, outside any container");
}
