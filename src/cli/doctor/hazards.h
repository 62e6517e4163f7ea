/* Names the crashes of the kernel that the guard cannot prevent. */
#ifndef IGPU_CLI_DOCTOR_HAZARDS_H
#define IGPU_CLI_DOCTOR_HAZARDS_H

#include "cli/ui/findings.h"
#include "device/device.h"

/* `has_pmu` and `streams` say what the plugin would open. */
void igpu_hazards_find(struct igpu_findings *findings,
                       const struct igpu_device *device, bool has_pmu,
                       bool streams);

#endif
