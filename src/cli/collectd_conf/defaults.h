/* The paths that the installed collectd was built with. */
#ifndef IGPU_CLI_COLLECTD_CONF_DEFAULTS_H
#define IGPU_CLI_COLLECTD_CONF_DEFAULTS_H

#include <limits.h>

struct igpu_collectd_defaults {
  char config[PATH_MAX], plugin_dir[PATH_MAX], base_dir[PATH_MAX];
};

/* Asks `collectd -h`. All are "" if there is no collectd on the PATH or in
 * /usr/sbin. */
void igpu_collectd_defaults_read(struct igpu_collectd_defaults *defaults);

#endif
