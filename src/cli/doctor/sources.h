/* How each of a GPU's sources fares: in the daemon if one tells, else here. */
#ifndef IGPU_CLI_DOCTOR_SOURCES_H
#define IGPU_CLI_DOCTOR_SOURCES_H

#include "cli/doctor/monitoring.h"
#include "cli/snapshot.h"
#include "cli/ui/findings.h"

struct igpu_source_views {
  const struct igpu_snapshot *own;
  const struct igpu_daemon_gpu *daemon; /* or NULL */
  const struct igpu_daemon_terms *terms;
  /* False if the daemon may have privileges that this command lacks. */
  bool own_counts;
  bool daemon_knows_counters; /* better than this command, even if they work */
  bool is_configured;
  enum igpu_result own_counters; /* which are not in `own` */
};

/* Returns whether the counters have had their line, as they do if it is the
 * daemon that knows their state. */
bool igpu_sources_find(struct igpu_findings *findings,
                       const struct igpu_source_views *views);

#endif
