#include "unit.h"

#include "base/task_runner.h"

#include <semaphore.h>
#include <string.h>

enum { TASKS = 3, BLOCKING = 1 };

static struct igpu_task_runner runner;
static char order[16];
static bool blocks;
static sem_t entered, gate, scheduler;

/* A thread names itself first, so it is as good as not scheduled until this
 * returns. */
int pthread_setname_np(pthread_t thread, const char *name) {
  (void)thread;
  (void)name;
  sem_wait(&scheduler);
  return sem_post(&scheduler);
}

static void run(void *context, size_t task) {
  (void)context;
  order[strlen(order)] = (char)('a' + task);
  if (task != BLOCKING || !blocks)
    return;
  pthread_mutex_unlock(&runner.lock);
  sem_post(&entered);
  sem_wait(&gate);
  pthread_mutex_lock(&runner.lock);
}

static bool finishes(void) {
  return igpu_task_runner_wait(&runner, igpu_now_ns() + 60 * IGPU_NS_PER_S);
}

static int set_up(void **state) {
  (void)state;
  memset(order, 0, sizeof order);
  sem_init(&entered, 0, 0);
  sem_init(&gate, 0, 0);
  sem_init(&scheduler, 0, 0);
  const int code = igpu_task_runner_init(&runner, TASKS, run, NULL);
  pthread_mutex_lock(&runner.lock);
  return code;
}

static int tear_down(void **state) {
  (void)state;
  pthread_mutex_unlock(&runner.lock);
  return !igpu_task_runner_release(&runner);
}

static void a_thread_that_has_not_run_blames_no_task(void **state) {
  (void)state;
  blocks = false;
  igpu_task_runner_start(&runner);
  for (int i = 0; i < 3; i++)
    igpu_task_runner_check(&runner);
  assert_false(igpu_task_runner_has_finished(&runner));
  for (size_t task = 0; task < TASKS; task++)
    assert_false(igpu_task_is_overtaken(&runner, task));
  sem_post(&scheduler);
  assert_true(finishes());
  igpu_task_runner_start(&runner);
  assert_true(finishes());
  assert_string_equal(order, "abcabc");
  assert_int_equal(runner.thread_count, 1);
}

static void
a_task_that_blocks_is_passed_by_and_never_started_twice(void **state) {
  (void)state;
  blocks = true;
  sem_post(&scheduler);
  igpu_task_runner_start(&runner);
  pthread_mutex_unlock(&runner.lock);
  sem_wait(&entered);
  pthread_mutex_lock(&runner.lock);
  igpu_task_runner_check(&runner);
  assert_false(igpu_task_is_overtaken(&runner, BLOCKING));
  igpu_task_runner_check(&runner);
  assert_true(igpu_task_is_overtaken(&runner, BLOCKING));

  for (int pass = 0; pass < 2; pass++) {
    igpu_task_runner_start(&runner);
    assert_true(finishes());
  }
  assert_string_equal(order, "abacac");
  assert_int_equal(runner.thread_count, 2);

  sem_post(&gate);
  while (igpu_task_is_overtaken(&runner, BLOCKING)) {
    pthread_mutex_unlock(&runner.lock);
    sched_yield();
    pthread_mutex_lock(&runner.lock);
  }
  blocks = false;
  igpu_task_runner_start(&runner);
  assert_true(finishes());
  assert_string_equal(order, "abacacabc");
}

int main(void) {
#define RUNNER_TEST(name)                                                      \
  cmocka_unit_test_setup_teardown(name, set_up, tear_down)
  const struct CMUnitTest tests[] = {
      RUNNER_TEST(a_thread_that_has_not_run_blames_no_task),
      RUNNER_TEST(a_task_that_blocks_is_passed_by_and_never_started_twice)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
