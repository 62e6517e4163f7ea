/* The machine's processes, and the descriptors that each has open on DRM
 * devices. No DRM fdinfo is read, so no GPU is woken or waited for. */
#ifndef IGPU_LINUX_PROC_TABLE_H
#define IGPU_LINUX_PROC_TABLE_H

#include "base/array.h"

#include <stdatomic.h>

enum { IGPU_MAX_DRM_FDS_PER_PROCESS = 4096 };

struct igpu_drm_fd {
  unsigned pid, fd;
  unsigned minor;
  uint64_t absent_ns; /* when it was last seen not to be open; 0 for never */
  uint64_t round;     /* in which it was last seen to be open */
};
IGPU_ARRAY(igpu_drm_fds, struct igpu_drm_fd);

/* Why some clients may be missing, from the mildest. */
enum igpu_blind_spot {
  IGPU_BLIND_NONE,
  IGPU_BLIND_BEHIND, /* not every process has had its visit in this round */
  IGPU_BLIND_CROWDED,
  IGPU_BLIND_DENIED,
  IGPU_BLIND_HIDEPID,
  IGPU_BLIND_NAMESPACE,
  IGPU_BLIND_STALLED,
  IGPU_BLIND_COUNT
};

IGPU_ARRAY(igpu_proc_entries, struct igpu_proc_entry);

/* A zeroed struct knows of no process. */
struct igpu_proc_table {
  atomic_uint steps; /* rises while an update gets on; any thread may look */
  struct igpu_proc_entries processes, listed;
  struct igpu_drm_fds scanned;
  enum igpu_blind_spot blind_spot; /* of /proc as a whole */
  bool has_listed, has_own_pids;
  unsigned next_pid; /* where the visits go on */
  uint64_t round, now_ns;
  int proc_fd;
};

/* Lists the processes, and visits them until that has taken `allowance_ns` of
 * this thread's CPU time. `round` rises by one with each call. */
int igpu_proc_table_update(struct igpu_proc_table *table, uint64_t round,
                           uint64_t allowance_ns);

/* Replaces `fds` with all that are known, in order of pid. */
int igpu_proc_table_list(const struct igpu_proc_table *table,
                         struct igpu_drm_fds *fds,
                         enum igpu_blind_spot *blind_spot);

void igpu_proc_table_release(struct igpu_proc_table *table);

/* The minor of a DRM node, -ENOTTY for another file, or an error. */
int igpu_drm_minor_at(int folder_fd, const char *path);

/* Whether the number still stands for the same device. */
bool igpu_drm_fd_is_open(const struct igpu_drm_fd *fd);

#endif
