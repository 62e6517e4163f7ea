/* Searches /proc for the descriptors of all GPUs, on a thread of its own. The
 * thread starts when it is first needed, and works only when asked. After its
 * first pass it uses 2 % of a core at most, whatever other processes do. */
#ifndef IGPU_LINUX_PROC_SEARCH_H
#define IGPU_LINUX_PROC_SEARCH_H

#include "linux/proc_table.h"

enum { IGPU_MAX_DRM_FDS_PER_GPU = 16384 };

struct igpu_proc_search;

struct igpu_proc_query {
  uint64_t since_ns; /* a round that began then or later will do */
  uint64_t timeout_ns;
  size_t minor_count;
  const int *minors; /* of the GPU's nodes */
};

static inline bool igpu_proc_query_wants(const struct igpu_proc_query *query,
                                         unsigned minor) {
  for (size_t i = 0; i < query->minor_count; i++)
    if (query->minors[i] == (int)minor)
      return true;
  return false;
}

/* NULL if memory is short. */
struct igpu_proc_search *igpu_proc_search_new(uint64_t interval_ns);

/* Does not wait for a thread that is at work, which then frees the search. */
void igpu_proc_search_free(struct igpu_proc_search *search);

/* Starts a round unless another caller has, and waits for it up
 * to the timeout. Then replaces `fds` with the GPU's, in order of pid, from the
 * latest round that has ended. Returns 1, or 0 while the first pass is under
 * way, or a negative errno. Any thread may call it. */
int igpu_proc_search_find(struct igpu_proc_search *search,
                          const struct igpu_proc_query *query,
                          struct igpu_drm_fds *fds,
                          enum igpu_blind_spot *blind_spot);

#endif
