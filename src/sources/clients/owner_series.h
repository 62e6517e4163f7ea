/* The series of one kind of owner on one GPU, and the caps on their names. */
#ifndef IGPU_SOURCES_CLIENTS_OWNER_SERIES_H
#define IGPU_SOURCES_CLIENTS_OWNER_SERIES_H

#include "model/config.h"
#include "sources/clients/owner.h"

enum igpu_cap { IGPU_CAP_LIVE, IGPU_CAP_DAY, IGPU_CAP_NONE };

struct igpu_owner_kind {
  enum igpu_scope kind;
  struct igpu_owners owners; /* by name; those that await one come last */
  struct igpu_owner *other;
  uint64_t log_due_ns[IGPU_CAP_NONE]; /* from when each cap is logged again */
};

/* Compares a struct igpu_owner_key with an item of igpu_owners. */
struct igpu_owner_key {
  const struct igpu_cached_name *awaited;
  const char *name;
};
int igpu_owner_by_key(const void *key, const void *owner);

/* Starts a read: drops what an unfinished one has added, and the owners that
 * are no longer needed. */
void igpu_owner_series_begin(struct igpu_owner_kind *owners, uint64_t now_ns);

void igpu_owner_series_put(struct igpu_owner_kind *owners,
                           const struct igpu_config *config, bool has_energy,
                           uint64_t now_ns, struct igpu_sink *sink);

#endif
