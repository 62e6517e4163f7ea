/* Which configuration `doctor` checks, and which daemon goes with it. */
#ifndef IGPU_CLI_DOCTOR_SETTINGS_H
#define IGPU_CLI_DOCTOR_SETTINGS_H

#include "cli/collectd_conf/defaults.h"
#include "cli/collectd_conf/file.h"
#include "cli/doctor/running.h"

/* Zeroed at the start. It points into itself. */
struct igpu_settings {
  struct igpu_collectd_defaults defaults;
  const char *path; /* NULL if collectd is not set up for the plugin */
  char real_path[PATH_MAX];
  bool is_export; /* the file is read for `export` */
  bool is_denied; /* the user did not name the file, and may not read it all */
  struct igpu_running running;
  struct igpu_conf_outcome conf; /* once it has been read */
};

/* The file is that of --config, else that of `export`, else collectd's if it is
 * meant to load the plugin, else that of a running daemon. Prints nothing. */
void igpu_settings_choose(struct igpu_settings *settings,
                          const struct igpu_options *options);

/* Returns what to check with: the defaults, with clients, unless the file is
 * right. NULL if memory is short. */
struct igpu_config *igpu_settings_read(struct igpu_settings *settings,
                                       struct igpu_findings *findings);

/* For an igpu_teller. */
void igpu_settings_warn(void *findings, const char *sentence);

#endif
