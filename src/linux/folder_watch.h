/* Calls a function, on a thread of its own, when a file in a folder is touched.
 */
#ifndef IGPU_LINUX_FOLDER_WATCH_H
#define IGPU_LINUX_FOLDER_WATCH_H

#include "base/base.h"

#include <pthread.h>

/* The first four are for its user to set, and the rest starts zeroed. */
struct igpu_folder_watch {
  const char *folder;
  const char *name; /* optional: this file alone, and also when it is made */
  void (*run)(void *context);
  void *context;

  bool has_thread;
  pthread_t thread;
  int events_fd, stop_fd;
};

/* Call it again and again: it may fail, and the folder may come and go. */
void igpu_folder_watch_renew(struct igpu_folder_watch *watch);

/* Waits for a call that is under way. */
void igpu_folder_watch_release(struct igpu_folder_watch *watch);

#endif
