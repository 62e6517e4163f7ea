#include "cli/doctor/hazards.h"

#include "device/driver.h"
#include "device/guard_files.h"
#include "linux/privilege.h"

#include <errno.h>

static void note(struct igpu_findings *findings,
                 const struct igpu_device *device, const char *when) {
  igpu_find(findings, IGPU_LEVEL_NOTE, "unbind",
            "this GPU is removable, and pulling its cable %s can crash this "
            "kernel; do that only under 'intel-gpu-metrics release -d %s'",
            when, device->address);
}

/* The guard covers every change but the pulling of a cable. The perf core
 * closes a PMU's events by itself from Linux 6.16 on. */
void igpu_hazards_find(struct igpu_findings *findings,
                       const struct igpu_device *device, bool has_pmu,
                       bool streams) {
  struct igpu_guard_files files;
  struct igpu_error error;
  if (igpu_guard_files_find(&files, device, &error) != -ENOTSUP)
    return;
  if (has_pmu && !igpu_kernel_is_at_least(6, 16))
    note(findings, device, "while UnguardedEvents is true");
  if (streams && device->driver->stream_outlives_unbind)
    note(findings, device, "while hardware counters stream");
}
