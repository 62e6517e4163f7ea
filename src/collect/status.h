/* Tells the front how each source of a GPU fared in a read: the `up` series,
 * the statuses, and a log line for those that are late. */
#ifndef IGPU_COLLECT_STATUS_H
#define IGPU_COLLECT_STATUS_H

#include "model/log_once.h"
#include "sources/table.h"

/* Zeroed at the start. */
struct igpu_status_log {
  struct igpu_sink sink;
  struct igpu_logged_fault logged;
  enum igpu_result results[IGPU_MAX_SOURCES]; /* of the read before */
};

struct igpu_statuses {
  size_t count;
  struct igpu_status of[IGPU_MAX_SOURCES]; /* in the order of the table */
  bool is_late[IGPU_MAX_SOURCES];          /* these count as failed */
  bool is_verdict[IGPU_MAX_SOURCES];
  bool is_unfinished; /* some have not had their turn */
};

void igpu_statuses_deliver(struct igpu_statuses *statuses,
                           struct igpu_status_log *log,
                           const struct igpu_device *device,
                           const struct igpu_output *output);

#endif
