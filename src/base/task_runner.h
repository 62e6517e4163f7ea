/* Runs a fixed list of tasks in order, again and again, on a thread. A task
 * that blocks keeps that thread, and another goes on with the rest. So there is
 * one thread until something blocks, and never more than there are tasks.
 * Threads last until the end.
 *
 * All but the first and the last function need the lock to be held. They may
 * let go of it meanwhile. */
#ifndef IGPU_BASE_TASK_RUNNER_H
#define IGPU_BASE_TASK_RUNNER_H

#include "base/base.h"

#include <pthread.h>

enum { IGPU_MAX_TASKS = 32 };

/* Only `lock` is for its user. */
struct igpu_task_runner {
  pthread_mutex_t lock;
  pthread_cond_t has_work, has_finished;
  void (*run)(void *context, size_t task);
  void *context;
  size_t count;

  size_t next;      /* in this pass */
  size_t leader;    /* the task that the rest wait for, or `count` */
  uint32_t running; /* masks of tasks */
  uint32_t awaited; /* started in this pass, and running */
  uint32_t overtaken;
  uint64_t passes, starts, checked_starts;

  bool stopping;
  size_t thread_count;
  pthread_t threads[IGPU_MAX_TASKS];
};

/* Starts the thread, but no pass. `run` is called with the lock held, and lets
 * go of it while it works. */
int igpu_task_runner_init(struct igpu_task_runner *runner, size_t count,
                          void (*run)(void *context, size_t task),
                          void *context);

/* Starts a pass from the first task. It leaves out those that still run. */
void igpu_task_runner_start(struct igpu_task_runner *runner);

/* For a runner that is free: runs the first `count` tasks on the calling
 * thread. A pass that is started meanwhile takes over. */
void igpu_task_runner_run_here(struct igpu_task_runner *runner, size_t count);

/* No task is still to be started, and none holds up the rest. */
static inline bool
igpu_task_runner_is_free(const struct igpu_task_runner *runner) {
  return runner->next == runner->count && runner->leader == runner->count;
}

/* Waits for the pass and for all that it has started. False at the deadline. */
bool igpu_task_runner_wait(struct igpu_task_runner *runner,
                           uint64_t deadline_ns);

static inline bool
igpu_task_runner_has_finished(const struct igpu_task_runner *runner) {
  return runner->next == runner->count && !runner->awaited;
}

/* If one task has held up the rest ever since the last check, they go on
 * without it. */
void igpu_task_runner_check(struct igpu_task_runner *runner);

/* It still runs, and the rest have gone on without it. */
static inline bool igpu_task_is_overtaken(const struct igpu_task_runner *runner,
                                          size_t task) {
  return runner->overtaken >> task & 1;
}

/* Ends the threads. If one is still at work, returns false and leaves it
 * behind: the runner and its context must then stay. */
bool igpu_task_runner_release(struct igpu_task_runner *runner);

#endif
