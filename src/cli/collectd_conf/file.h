/* Reads collectd's configuration as the daemon does, Include and all, and takes
 * from it what the plugin would get. */
#ifndef IGPU_CLI_COLLECTD_CONF_FILE_H
#define IGPU_CLI_COLLECTD_CONF_FILE_H

#include "cli/collectd_conf/daemon.h"

struct igpu_conf_outcome {
  bool runs;                /* collectd would start, with the plugin */
  bool wants_plugin;        /* it is loaded, or was meant to be */
  bool is_denied;           /* this user may not read some of the files */
  uint64_t interval_ns;     /* the plugin's, if it runs */
  unsigned prometheus_port; /* 0 for none, or one that is not known */
  char base_dir[PATH_MAX];  /* "" for the default */
  struct igpu_host_settings host;
  struct igpu_rrd_settings rrd;
};

/* Applies the plugin's blocks to `config`. Each mistake becomes a finding with
 * its file and line. `plugin_dir` is collectd's default, or "" to assume that
 * it has every plugin, or NULL to read the file for `export`. */
struct igpu_conf_outcome igpu_conf_read(const char *path,
                                        const char *plugin_dir,
                                        struct igpu_config *config,
                                        struct igpu_findings *findings);

/* The outcome alone. `path` may be "". */
struct igpu_conf_outcome igpu_conf_read_silently(const char *path);

/* The host in the series, which collectd may look up in the DNS. */
void igpu_conf_host_name(const struct igpu_conf_outcome *conf,
                         char name[IGPU_HOST_NAME_SIZE]);

#endif
