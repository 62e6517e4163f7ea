/* Judges collectd itself: whether it runs, reads, and has the plugin and the
 * settings that are on disk. */
#ifndef IGPU_CLI_DOCTOR_MONITORING_H
#define IGPU_CLI_DOCTOR_MONITORING_H

#include "cli/collectd_conf/file.h"
#include "cli/doctor/running.h"

#define IGPU_ENABLE_CAPABILITIES                                               \
  "collectd-intel-gpu-setup enable --now capabilities"
#define IGPU_RESTART "restart it, as with 'systemctl restart collectd'"

/* `conf` and `config` are what the file has now, or NULL if that is not known.
 */
void igpu_monitoring_find(struct igpu_findings *findings,
                          const struct igpu_running *running,
                          const struct igpu_conf_outcome *conf,
                          const struct igpu_config *config);

#endif
