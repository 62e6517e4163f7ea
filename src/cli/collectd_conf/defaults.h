/* Where the daemons have their files: collectd as it was built, and `export`.
 */
#ifndef IGPU_CLI_COLLECTD_CONF_DEFAULTS_H
#define IGPU_CLI_COLLECTD_CONF_DEFAULTS_H

#include <limits.h>
#include <stdbool.h>

#define IGPU_EXPORT_CONFIG "/etc/intel-gpu-metrics.conf"
bool igpu_export_config_exists(void);

struct igpu_collectd_defaults {
  char config[PATH_MAX], plugin_dir[PATH_MAX], base_dir[PATH_MAX];
};

/* Asks `collectd -h`. If there is no collectd on the PATH or in /usr/sbin,
 * `base_dir` is the usual one and the others are "". */
void igpu_collectd_defaults_read(struct igpu_collectd_defaults *defaults);

#endif
