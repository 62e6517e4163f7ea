/* Finds the daemon, collectd or `export`, that runs with a configuration, and
 * what it tells. */
#ifndef IGPU_CLI_DOCTOR_RUNNING_H
#define IGPU_CLI_DOCTOR_RUNNING_H

#include "cli/doctor/status_reader.h"
#include "cli/gpus.h"

/* Set the first two, and zero the rest. */
struct igpu_running {
  /* Real paths. The first is NULL for a daemon with any configuration, and the
   * second is the one that a daemon without -C has. */
  const char *config, *default_config;

  enum {
    IGPU_RUNNING_NEVER,   /* there is no sign of such a daemon */
    IGPU_RUNNING_STOPPED, /* it has left a status */
    IGPU_RUNNING_SILENT,  /* it runs, but keeps no status */
    IGPU_RUNNING_TELLS
  } state;
  unsigned pid; /* 0 if it is not known, as in another PID namespace */
  struct igpu_daemon_status status; /* if it tells */
  char *text;                       /* that `status` points into */
};

/* Waits for the first read of a daemon that has only just started. */
void igpu_running_find(struct igpu_running *running);

/* Whether a daemon with the default configuration has had the plugin since the
 * boot. */
bool igpu_running_has_run(const char *default_config);

/* Whether the file of `export` is the host's configuration: it exists, and the
 * host's collectd does not run with the plugin. */
bool igpu_running_prefers_export(const char *default_config);

/* If the daemon has not seen one of `gpus` or its node yet, or a source has
 * just failed, this waits for its next read: that decides whether there is a
 * fault. */
void igpu_running_await(struct igpu_running *running,
                        const struct igpu_gpus *gpus);

/* False unless it tells. */
bool igpu_running_is_export(const struct igpu_running *running);

/* For one that tells: whether its files are others than ours. */
bool igpu_running_is_in_container(const struct igpu_running *running);

/* For one that tells: the real path of its configuration. */
const char *igpu_running_config(const struct igpu_running *running);

void igpu_running_release(struct igpu_running *running);

#endif
