/* Calls a function at a set time, on a thread of its own. The thread starts
 * when a time is first set, and does not wake while none is. */
#ifndef IGPU_LINUX_TIMER_H
#define IGPU_LINUX_TIMER_H

#include "base/base.h"

#include <pthread.h>

struct igpu_timer {
  void (*run)(void *context);
  void *context;

  pthread_mutex_t lock; /* guards what follows, and is not held for `run` */
  pthread_cond_t has_returned;
  int fd; /* -1 until the thread runs */
  pthread_t thread;
  uint64_t at_ns; /* 0 while it is not set */
  bool is_running, stopping;
};

void igpu_timer_init(struct igpu_timer *timer, void (*run)(void *context),
                     void *context);

/* `at_ns` is a time of igpu_now_ns, or 0 for never. If no thread or descriptor
 * can be had, no call comes, and the next setting tries again. */
void igpu_timer_set(struct igpu_timer *timer, uint64_t at_ns);

/* Waits for a call that is under way. If that has not returned by the deadline,
 * returns false and leaves it behind: the timer and its context must then stay.
 * Either way, setting the timer does nothing from now on. */
bool igpu_timer_release(struct igpu_timer *timer, uint64_t deadline_ns);

#endif
