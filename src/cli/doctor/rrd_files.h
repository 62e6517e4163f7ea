/* Judges whether this host's RRD files take values at the plugin's Interval. */
#ifndef IGPU_CLI_DOCTOR_RRD_FILES_H
#define IGPU_CLI_DOCTOR_RRD_FILES_H

#include "cli/doctor/settings.h"

/* The configuration must have been read. */
void igpu_rrd_files_find(struct igpu_findings *findings,
                         const struct igpu_settings *settings);

#endif
