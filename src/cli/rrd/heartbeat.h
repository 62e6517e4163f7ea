/* Finds the plugin's RRD files whose heartbeat is too short for its Interval.
 *
 * The heartbeat is the longest time between two values that a file accepts;
 * after a longer one it stores "unknown". collectd sets it as it creates the
 * file, to twice the interval of that time, and never looks at it again.
 *
 * Headers are read here, and written only by librrd. Its own readers lock the
 * file, and collectd drops the values that it has for a locked file. */
#ifndef IGPU_CLI_RRD_HEARTBEAT_H
#define IGPU_CLI_RRD_HEARTBEAT_H

#include "cli/collectd_conf/file.h"

struct igpu_rrd_file {
  const char *path;
  int code; /* if negative, the file or folder cannot be read: the rest is 0 */
  const char *source; /* the name of its data source */
  unsigned long heartbeat_s, wanted_s;
};

/* Whether values get lost, given that a read may be a little late. */
bool igpu_rrd_loses_values(const struct igpu_conf_outcome *conf,
                           unsigned long heartbeat_s);

/* Calls `visit` for each file that has a shorter heartbeat than a new one
 * needs. Files of other hosts are left out, since they have other intervals.
 * `base_dir` is collectd's default. */
void igpu_rrd_visit_short(const struct igpu_conf_outcome *conf,
                          const char *base_dir,
                          void (*visit)(void *, const struct igpu_rrd_file *),
                          void *context);

#endif
