/* Judges the daemon itself, collectd or `export`: whether it runs, reads, and
 * has the code and the settings that are on disk. */
#ifndef IGPU_CLI_DOCTOR_MONITORING_H
#define IGPU_CLI_DOCTOR_MONITORING_H

#include "cli/doctor/settings.h"

/* How the findings speak of the daemon. */
struct igpu_daemon_terms {
  const char *name, *unit;
  const char *code;   /* "a plugin" */
  const char *holdup; /* what may keep it from reading */
  const char *grant;  /* the way to give it privileges */
};
const struct igpu_daemon_terms *
igpu_daemon_terms(const struct igpu_settings *settings);

/* Takes the `unit`. */
#define IGPU_RESTART "restart it, as with 'systemctl restart %s'"

/* `config` is what the file has now, if `settings->conf` runs. */
void igpu_monitoring_find(struct igpu_findings *findings,
                          const struct igpu_settings *settings,
                          const struct igpu_config *config);

#endif
