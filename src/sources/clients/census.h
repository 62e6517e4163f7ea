/* One GPU's clients from read to read: each once, under one process. */
#ifndef IGPU_SOURCES_CLIENTS_CENSUS_H
#define IGPU_SOURCES_CLIENTS_CENSUS_H

#include "sources/clients/ledger.h"
#include "sources/clients/walk.h"

struct igpu_census;

struct igpu_census_request {
  const struct igpu_holdings *holdings;
  bool may_read; /* false if reading fdinfo would disturb the GPU's sleep */
  unsigned idle_classes; /* ...and then, those known to have been idle */
  bool was_suspended;    /* at some time since the read before */
};

struct igpu_census_result {
  size_t clients;
  struct igpu_usage sum;
  double work_per_s; /* 0 while unknown */
  bool has_interval; /* false in the first read */
  bool denied;       /* some holder could not be read */
  bool anonymous;    /* some fdinfo names no client, as before Linux 5.19 */
  bool uncounted;    /* some client has no busy counters */
};

struct igpu_census *igpu_census_new(const struct igpu_gpu *gpu);
void igpu_census_free(struct igpu_census *census);

/* Makes the next read a first one. */
void igpu_census_restart(struct igpu_census *census);

/* Adds each client to `ledger`, which may be NULL. After a failure nothing has
 * been counted, and the next read covers this interval too. */
int igpu_census_take(struct igpu_census *census,
                     const struct igpu_census_request *request,
                     struct igpu_ledger *ledger,
                     struct igpu_census_result *result,
                     struct igpu_error *error);

#endif
