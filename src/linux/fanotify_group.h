/* fanotify, as far as it can make another program's `open` wait. A group is a
 * descriptor to poll. All functions return a negative errno on failure. */
#ifndef IGPU_LINUX_FANOTIFY_GROUP_H
#define IGPU_LINUX_FANOTIFY_GROUP_H

#include "base/base.h"

/* One event can tell of several things that one thread did to one file. */
struct igpu_fanotify_event {
  bool asks; /* the open waits for igpu_fanotify_allow */
  bool has_opened, has_closed_writing, has_closed_reading;
  unsigned thread; /* 0 if it is outside our PID namespace */
  uint64_t inode;
  int fd; /* of the file; open only if the event asks */
};

/* The kernel opens the file anew for each event, with `access`, and denies the
 * other program's open if that fails. */
int igpu_fanotify_open(int access);

/* Marking a file again changes nothing. */
int igpu_fanotify_mark(int group, const char *path);

/* True if no event is left to read either. Safe in a signal handler. */
bool igpu_fanotify_unmark_all(int group);

/* -EAGAIN if no event waits. After any other error, an event is lost. */
int igpu_fanotify_next(int group, struct igpu_fanotify_event *event);

/* Closes the event's descriptor too. */
void igpu_fanotify_allow(int group, int fd);

#endif
