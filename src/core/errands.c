#include "core/errands.h"

#include "core/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct runner {
  pthread_t thread;
  struct runner *next; /* among the stuck */
  uint64_t subject;

  pthread_mutex_t lock; /* guards what follows */
  pthread_cond_t changed;
  void (*run)(void *data); /* while it is set, `data` is the thread's */
  bool stopping;
  bool abandoned;
  max_align_t data[];
};

struct igpu_errands {
  size_t largest;
  uint64_t deadline_ns;
  bool out_of_time;
  struct runner *idle, *stuck;
};

static void destroy(struct runner *runner) {
  pthread_cond_destroy(&runner->changed);
  pthread_mutex_destroy(&runner->lock);
  free(runner);
}

static void *serve(void *argument) {
  struct runner *runner = argument;
  pthread_setname_np(pthread_self(), "intel_gpu_scan");
  pthread_mutex_lock(&runner->lock);
  while (!runner->stopping) {
    void (*const run)(void *) = runner->run;
    if (!run) {
      pthread_cond_wait(&runner->changed, &runner->lock);
      continue;
    }
    pthread_mutex_unlock(&runner->lock);
    run(runner->data);
    pthread_mutex_lock(&runner->lock);
    runner->run = NULL;
    pthread_cond_broadcast(&runner->changed);
  }
  const bool abandoned = runner->abandoned;
  pthread_mutex_unlock(&runner->lock);
  if (abandoned)
    destroy(runner);
  return NULL;
}

static int hire(struct igpu_errands *errands) {
  struct runner *runner = calloc(1, sizeof *runner + errands->largest);
  if (!runner)
    return -ENOMEM;
  pthread_mutex_init(&runner->lock, NULL);
  igpu_thread_init_condition(&runner->changed);
  const int code = igpu_thread_start(&runner->thread, serve, runner);
  if (code < 0)
    destroy(runner);
  else
    errands->idle = runner;
  return code;
}

static void dismiss(struct runner *runner) {
  const pthread_t thread = runner->thread;
  pthread_mutex_lock(&runner->lock);
  const bool abandoned = runner->abandoned = runner->run != NULL;
  runner->stopping = true;
  pthread_cond_broadcast(&runner->changed);
  pthread_mutex_unlock(&runner->lock);
  if (abandoned) {
    pthread_detach(thread);
    return;
  }
  pthread_join(thread, NULL);
  destroy(runner);
}

static bool is_running(struct runner *runner) {
  pthread_mutex_lock(&runner->lock);
  const bool running = runner->run != NULL;
  pthread_mutex_unlock(&runner->lock);
  return running;
}

/* What a late errand found is of an unknown age, and is dropped. */
void igpu_errands_allow(struct igpu_errands *errands, uint64_t deadline_ns) {
  errands->deadline_ns = deadline_ns;
  errands->out_of_time = false;
  for (struct runner **link = &errands->stuck; *link;) {
    struct runner *runner = *link;
    if (is_running(runner)) {
      link = &runner->next;
    } else {
      *link = runner->next;
      dismiss(runner);
    }
  }
}

static bool finishes(struct runner *runner, const struct igpu_errand *errand,
                     uint64_t deadline_ns) {
  const struct timespec deadline = igpu_timespec(deadline_ns);
  runner->subject = errand->subject;
  pthread_mutex_lock(&runner->lock);
  memcpy(runner->data, errand->data, errand->size);
  runner->run = errand->run;
  pthread_cond_broadcast(&runner->changed);
  for (int code = 0; code == 0 && runner->run;)
    code = pthread_cond_timedwait(&runner->changed, &runner->lock, &deadline);
  const bool finished = !runner->run;
  if (finished)
    memcpy(errand->data, runner->data, errand->size);
  pthread_mutex_unlock(&runner->lock);
  return finished;
}

int igpu_errands_run(struct igpu_errands *errands,
                     const struct igpu_errand *errand) {
  for (const struct runner *each = errands->stuck; each; each = each->next)
    if (each->subject == errand->subject)
      return -ETIMEDOUT;
  if (errands->out_of_time)
    return -ETIME;
  const int code = errands->idle ? 0 : hire(errands);
  if (!errands->idle)
    return code;
  if (finishes(errands->idle, errand, errands->deadline_ns))
    return 0;
  errands->idle->next = errands->stuck;
  errands->stuck = errands->idle;
  errands->idle = NULL;
  errands->out_of_time = true;
  return -ETIMEDOUT;
}

struct igpu_errands *igpu_errands_new(size_t largest) {
  struct igpu_errands *errands = calloc(1, sizeof *errands);
  if (errands)
    errands->largest = largest;
  return errands;
}

void igpu_errands_free(struct igpu_errands *errands) {
  if (!errands)
    return;
  if (errands->idle)
    dismiss(errands->idle);
  while (errands->stuck) {
    struct runner *runner = errands->stuck;
    errands->stuck = runner->next;
    dismiss(runner);
  }
  free(errands);
}
