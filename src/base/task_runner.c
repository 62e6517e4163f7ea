#include "base/task_runner.h"

#include "base/thread.h"

/* A thread that is woken under the lock goes back to sleep on it. */
static void wake(struct igpu_task_runner *self, pthread_cond_t *condition) {
  pthread_mutex_unlock(&self->lock);
  pthread_cond_signal(condition);
  pthread_mutex_lock(&self->lock);
}

static void run_next(struct igpu_task_runner *self) {
  const size_t task = self->next++;
  const uint32_t bit = UINT32_C(1) << task;
  if (self->running & bit)
    return;
  self->running |= bit;
  self->awaited |= bit;
  self->leader = task;
  self->starts++;
  self->run(self->context, task);
  self->running &= ~bit;
  self->awaited &= ~bit;
  self->overtaken &= ~bit;
  if (self->leader == task)
    self->leader = self->count;
}

static void *serve(void *argument) {
  struct igpu_task_runner *self = argument;
  pthread_setname_np(pthread_self(), "intel_gpu");
  pthread_mutex_lock(&self->lock);
  while (!self->stopping) {
    if (self->next == self->count || self->leader < self->count) {
      pthread_cond_wait(&self->has_work, &self->lock);
      continue;
    }
    run_next(self);
    if (igpu_task_runner_has_finished(self))
      wake(self, &self->has_finished);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

static int add_thread(struct igpu_task_runner *self) {
  const int code =
      igpu_thread_start(&self->threads[self->thread_count], serve, self);
  self->thread_count += code == 0;
  return code;
}

static void destroy(struct igpu_task_runner *self) {
  pthread_cond_destroy(&self->has_work);
  pthread_cond_destroy(&self->has_finished);
  pthread_mutex_destroy(&self->lock);
}

int igpu_task_runner_init(struct igpu_task_runner *self, size_t count,
                          void (*run)(void *context, size_t task),
                          void *context) {
  *self = (struct igpu_task_runner){.run = run,
                                    .context = context,
                                    .count = count,
                                    .next = count,
                                    .leader = count};
  pthread_mutex_init(&self->lock, NULL);
  igpu_thread_init_condition(&self->has_work);
  igpu_thread_init_condition(&self->has_finished);
  const int code = add_thread(self);
  if (code < 0)
    destroy(self);
  return code;
}

/* If no thread can be had, the next check tries again. */
static void go_on(struct igpu_task_runner *self) {
  while (self->next < self->count && igpu_task_is_overtaken(self, self->next))
    self->next++;
  if (self->next == self->count || self->leader < self->count)
    return;
  if (self->thread_count <= (size_t)__builtin_popcount(self->running))
    add_thread(self);
  else
    wake(self, &self->has_work);
}

void igpu_task_runner_start(struct igpu_task_runner *self) {
  self->passes++;
  self->next = 0;
  self->awaited = 0;
  go_on(self);
}

void igpu_task_runner_run_here(struct igpu_task_runner *self, size_t count) {
  const uint64_t pass = ++self->passes;
  for (self->next = 0; self->next < count && self->passes == pass;)
    run_next(self);
  if (self->passes == pass) {
    self->next = self->count;
    return;
  }
  go_on(self);
  if (igpu_task_runner_has_finished(self))
    wake(self, &self->has_finished);
}

bool igpu_task_runner_wait(struct igpu_task_runner *self,
                           uint64_t deadline_ns) {
  const struct timespec deadline = igpu_timespec(deadline_ns);
  for (int code = 0; code == 0 && !igpu_task_runner_has_finished(self);)
    code = pthread_cond_timedwait(&self->has_finished, &self->lock, &deadline);
  return igpu_task_runner_has_finished(self);
}

void igpu_task_runner_check(struct igpu_task_runner *self) {
  if (self->leader < self->count && self->starts == self->checked_starts) {
    self->overtaken |= UINT32_C(1) << self->leader;
    self->leader = self->count;
  }
  self->checked_starts = self->starts;
  go_on(self);
}

bool igpu_task_runner_release(struct igpu_task_runner *self) {
  pthread_mutex_lock(&self->lock);
  const bool is_stuck = self->running || !igpu_task_runner_has_finished(self);
  self->stopping = true;
  pthread_cond_broadcast(&self->has_work);
  pthread_mutex_unlock(&self->lock);
  for (size_t i = 0; i < self->thread_count; i++)
    if (is_stuck)
      pthread_detach(self->threads[i]);
    else
      pthread_join(self->threads[i], NULL);
  if (!is_stuck)
    destroy(self);
  return !is_stuck;
}
