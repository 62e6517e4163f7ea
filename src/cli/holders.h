/* Waits for the processes of ours that hold a GPU, and names one that stays.
 *
 * Such a process sets a mark, which is a read lock on one byte. But any user
 * can set a lock, and one in a container may be on an inode that we do not
 * share. So the marks are looked up in /proc, where each has a process. A mark
 * counts if that process
 * - has perf events, a counter stream or a node of the GPU open, or
 * - is not stopped, and is privileged or in a container that root has made: it
 *   may open them at any moment.
 * A lock whose process cannot be seen counts too. */
#ifndef IGPU_CLI_HOLDERS_H
#define IGPU_CLI_HOLDERS_H

#include "base/error.h"
#include "linux/locks.h"

struct igpu_holder_wait {
  const char *address;
  const struct igpu_mark_place *places;
  size_t place_count;
  int longest_ms;
  int request; /* is touched at each look, which wakes the plugin; or -1 */
};

/* Returns 0 once no mark counts. After -EBUSY, the error is a clause such as
 * "collectd (pid 7) has perf events open". */
int igpu_holders_await(const struct igpu_holder_wait *wait,
                       struct igpu_error *error);

#endif
