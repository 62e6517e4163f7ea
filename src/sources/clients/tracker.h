/* One GPU's clients from look to look: each once, under one process. */
#ifndef IGPU_SOURCES_CLIENTS_TRACKER_H
#define IGPU_SOURCES_CLIENTS_TRACKER_H

#include "linux/proc_search.h"
#include "model/gpu.h"
#include "sources/clients/billing.h"
#include "sources/reports.h"

struct igpu_client_tracker;

struct igpu_client_request {
  const struct igpu_drm_fds *fds; /* NULL where the driver lists its clients */
  uint64_t read_number;
  bool ends_interval; /* only then do owners get a load */
  bool may_read; /* false if reading fdinfo would disturb the GPU's sleep */
  unsigned idle_classes;    /* ...and then, those known to have been idle */
  uint64_t unused_since_ns; /* ...and since when nothing has changed, or 0 */
  bool was_suspended;       /* at some time since the read before */
};

struct igpu_client_sum {
  size_t clients;
  unsigned classes, regions;    /* masks of those that some client tells of */
  struct igpu_client_work work; /* in the slice, if the counters were read */
  double work_per_s;            /* 0 while unknown */
  bool denied;                  /* some holder could not be read */
  bool unnamed;   /* of some listed client, only the program is known */
  bool anonymous; /* some fdinfo names no client, as before Linux 5.19 */
  bool uncounted; /* some client has no busy counters */
};

struct igpu_client_tracker *igpu_client_tracker_new(const struct igpu_gpu *gpu);
void igpu_client_tracker_free(struct igpu_client_tracker *tracker);

/* Shows each client to `billing`, which may be NULL. After a failure nothing
 * has been counted, and the next look covers this time too. */
int igpu_client_tracker_read(struct igpu_client_tracker *tracker,
                             const struct igpu_client_request *request,
                             struct igpu_billing *billing,
                             struct igpu_client_sum *result,
                             struct igpu_error *error);

#endif
