/* Who may have a guarded file open for writing.
 *
 * Counting opens and closes is not enough. An open that was allowed can still
 * fail, and then no close follows. A close can come from another process. Two
 * closes by one thread can come as one event, and an event can be lost. Where
 * the count is in doubt, /proc decides. */
#ifndef IGPU_DEVICE_GUARD_WRITERS_H
#define IGPU_DEVICE_GUARD_WRITERS_H

#include "linux/fanotify_group.h"

enum { IGPU_MAX_WRITERS = 128 };

/* A zeroed struct has none. */
struct igpu_writers {
  size_t count;
  struct igpu_writer {
    uint64_t inode;
    unsigned thread;   /* 0 if not known */
    uint64_t since_ns; /* of the last news of it */
    bool has_opened;
    bool may_only_read;
    bool may_have_closed;
  } items[IGPU_MAX_WRITERS];
  uint64_t overrun_until_ns; /* there were more, of any file */
};

/* For an event that asks. */
void igpu_writers_add(struct igpu_writers *writers,
                      const struct igpu_fanotify_event *event,
                      bool may_only_read);

/* For any other event. */
void igpu_writers_follow(struct igpu_writers *writers,
                         const struct igpu_fanotify_event *event);

void igpu_writers_lose_event(struct igpu_writers *writers);

/* Forgets those whose open has failed, or whose close went unseen. */
void igpu_writers_expire(struct igpu_writers *writers);

/* Whether the file may have a writer. `thread` is set to it, or to 0. */
bool igpu_writers_find(const struct igpu_writers *writers, uint64_t inode,
                       unsigned *thread);

#endif
