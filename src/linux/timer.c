#include "linux/timer.h"

#include "base/thread.h"
#include "linux/fd_budget.h"

#include <sys/timerfd.h>
#include <unistd.h>

static void *serve(void *argument) {
  struct igpu_timer *timer = argument;
  pthread_setname_np(pthread_self(), "intel_gpu_look");
  pthread_mutex_lock(&timer->lock);
  while (!timer->stopping) {
    pthread_mutex_unlock(&timer->lock);
    uint64_t expirations;
    const bool is_due = read(timer->fd, &expirations, sizeof expirations) > 0;
    pthread_mutex_lock(&timer->lock);
    if (!is_due || timer->stopping)
      continue;
    timer->at_ns = 0;
    timer->is_running = true;
    pthread_mutex_unlock(&timer->lock);
    timer->run(timer->context);
    pthread_mutex_lock(&timer->lock);
    timer->is_running = false;
    if (timer->stopping)
      pthread_cond_signal(&timer->has_returned);
  }
  pthread_mutex_unlock(&timer->lock);
  return NULL;
}

void igpu_timer_init(struct igpu_timer *timer, void (*run)(void *context),
                     void *context) {
  *timer = (struct igpu_timer){.run = run, .context = context, .fd = -1};
  pthread_mutex_init(&timer->lock, NULL);
  igpu_thread_init_condition(&timer->has_returned);
}

static bool start(struct igpu_timer *timer) {
  timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  if (timer->fd >= 0 && (!igpu_fd_may_keep(timer->fd, IGPU_FD_ESSENTIAL) ||
                         igpu_thread_start(&timer->thread, serve, timer) < 0)) {
    close(timer->fd);
    timer->fd = -1;
  }
  return timer->fd >= 0;
}

static void set(struct igpu_timer *timer, uint64_t at_ns) {
  const struct itimerspec when = {.it_value = igpu_timespec(at_ns)};
  timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL);
  timer->at_ns = at_ns;
}

void igpu_timer_set(struct igpu_timer *timer, uint64_t at_ns) {
  pthread_mutex_lock(&timer->lock);
  if (!timer->stopping && at_ns != timer->at_ns &&
      (timer->fd >= 0 || start(timer)))
    set(timer, at_ns);
  pthread_mutex_unlock(&timer->lock);
}

bool igpu_timer_release(struct igpu_timer *timer, uint64_t deadline_ns) {
  const struct timespec deadline = igpu_timespec(deadline_ns);
  pthread_mutex_lock(&timer->lock);
  timer->stopping = true;
  if (timer->fd >= 0)
    set(timer, 1);
  for (int code = 0; code == 0 && timer->is_running;)
    code =
        pthread_cond_timedwait(&timer->has_returned, &timer->lock, &deadline);
  const bool is_stuck = timer->is_running;
  pthread_mutex_unlock(&timer->lock);
  if (is_stuck) {
    pthread_detach(timer->thread);
    return false;
  }
  if (timer->fd >= 0) {
    pthread_join(timer->thread, NULL);
    close(timer->fd);
  }
  pthread_cond_destroy(&timer->has_returned);
  return true;
}
