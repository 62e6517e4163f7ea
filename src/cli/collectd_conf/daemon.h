/* What collectd does with each top-level item of its configuration, in order,
 * and whether it then starts with the plugin loaded. */
#ifndef IGPU_CLI_COLLECTD_CONF_DAEMON_H
#define IGPU_CLI_COLLECTD_CONF_DAEMON_H

#include "cli/collectd_conf/parser.h"
#include "cli/collectd_conf/types_db.h"
#include "cli/ui/findings.h"
#include "model/config.h"

#include <limits.h>

#define IGPU_DEFAULT_INTERVAL_NS (10 * IGPU_NS_PER_S)

enum { IGPU_HOST_NAME_SIZE = 256 };

/* What decides the host's name in the series. What is not set is zero. */
struct igpu_host_settings {
  char name[IGPU_HOST_NAME_SIZE];
  bool skips_fqdn_lookup;
};

/* What decides where RRD files are. What is not set is zero. */
struct igpu_rrd_settings {
  struct igpu_rrd_writer {
    bool is_loaded;
    char data_dir[PATH_MAX];
    unsigned long heartbeat_s;
  } writers[2]; /* the plugins rrdtool and rrdcached */
};

/* Set the first four, and zero the rest. */
struct igpu_daemon {
  struct igpu_config *config;
  struct igpu_findings *findings;
  bool is_export; /* which needs no LoadPlugin, and has no plugins or types */
  char plugin_dir[PATH_MAX];    /* "" while it is not known */
  char base_dir[PATH_MAX];      /* "" for the default */
  struct igpu_selectors loaded; /* the plugins' names; to be released */
  double global_interval_s;     /* 0 for the default */
  double interval_s;            /* 0 until the plugin is loaded */
  bool has_own_interval;
  bool wants_plugin; /* a line loads or configures it, or tries to */
  bool has_prometheus;
  unsigned prometheus_port;
  struct igpu_host_settings host;
  struct igpu_rrd_settings rrd;
  struct igpu_types types;
  bool auto_load;
  /* Of these options collectd checks only the last. */
  bool bad_timeout, bad_base_dir;
};

/* A finding about a line of a file, or with line 0 about all of it. */
void igpu_daemon_find(const struct igpu_daemon *daemon, enum igpu_level level,
                      const char *path, size_t line, const char *text);

/* `path` is the item's file. */
void igpu_daemon_apply(struct igpu_daemon *daemon, const char *path,
                       const struct igpu_item *item);

/* After the last item. Returns false, with a finding, if the plugin won't run.
 */
bool igpu_daemon_start(struct igpu_daemon *daemon, const char *path);

#endif
