/* Finds the descriptors that are open on DRM devices, once per read for all
 * GPUs. It reads no DRM fdinfo, so it wakes no GPU and waits for none. */
#ifndef IGPU_SOURCES_CLIENTS_WALK_H
#define IGPU_SOURCES_CLIENTS_WALK_H

#include "core/source.h"
#include "sources/clients/list.h"

enum {
  IGPU_MAX_HOLDINGS_PER_PROCESS = 4096,
  IGPU_MAX_HOLDINGS_PER_GPU = 16384
};

struct igpu_holding {
  unsigned pid, fd;
  unsigned minor;
  uint64_t absent_ns; /* when it was last seen not to be open; 0 for never */
};
IGPU_LIST(igpu_holdings, struct igpu_holding);

/* Why some clients may be missing, from the mildest. */
enum igpu_blind_spot {
  IGPU_BLIND_NONE,
  IGPU_BLIND_CROWDED,
  IGPU_BLIND_DENIED,
  IGPU_BLIND_HIDEPID,
  IGPU_BLIND_NAMESPACE,
  IGPU_BLIND_COUNT
};

struct igpu_walk;

struct igpu_walk *igpu_walk_new(void);
void igpu_walk_free(struct igpu_walk *walk);

/* Replaces `holdings` with those of this GPU, in order of pid. The first caller
 * of a read walks; the others wait for it, no longer than the GPU's patience.
 */
int igpu_walk_find(struct igpu_walk *walk, const struct igpu_gpu *gpu,
                   struct igpu_holdings *holdings,
                   enum igpu_blind_spot *blind_spot, struct igpu_error *error);

#endif
