#include "linux/privilege.h"

#include "base/text.h"
#include "linux/files.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t igpu_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
  if (syscall(SYS_capget, &header, sets) < 0)
    return 0;
  return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

bool igpu_capable(enum igpu_capability capability) {
  return igpu_capabilities() >> capability & 1;
}

bool igpu_perfmon_capable(void) {
  const uint64_t held = igpu_capabilities();
  return (held >> IGPU_CAP_PERFMON | held >> IGPU_CAP_SYS_ADMIN) & 1;
}

int igpu_sysctl(const char *name, int64_t *value) {
  return igpu_file_i64(NULL, value, "/proc/sys/%s", name);
}

/* Negative if the kernel is older, positive if not, 0 if that cannot be learnt.
 */
static int compare_kernel(unsigned major, unsigned minor) {
  char release[128];
  if (igpu_file_text(NULL, release, sizeof release,
                     "/proc/sys/kernel/osrelease") < 0)
    return 0;
  uint64_t first = 0, second = 0;
  const char *dot =
      release + igpu_text_number(release, strlen(release), 10, &first);
  if (*dot != '.' || !igpu_text_number(dot + 1, strlen(dot + 1), 10, &second))
    return 0;
  return first < major || (first == major && second < minor) ? -1 : 1;
}

bool igpu_kernel_predates(unsigned major, unsigned minor) {
  return compare_kernel(major, minor) < 0;
}

bool igpu_kernel_is_at_least(unsigned major, unsigned minor) {
  return compare_kernel(major, minor) > 0;
}
