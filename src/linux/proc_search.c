#include "linux/proc_search.h"

#include "base/thread.h"

#include <errno.h>

/* The search earns one part in this many of the time that passes, as CPU time.
 * It can save up the earnings of an interval, or of SAVING_NS. A round may
 * overdraw by one process, and the next then waits until that is paid off. */
enum { PARTS = 50 };
#define SAVING_NS (10 * IGPU_NS_PER_S)
#define UNBOUNDED_NS (UINT64_MAX / 2)

struct result {
  int code; /* as igpu_proc_search_find returns it */
  uint64_t round;
  struct igpu_drm_fds fds;
  enum igpu_blind_spot blind_spot;
};

struct igpu_proc_search {
  /* The thread's own. */
  struct igpu_proc_table table;
  struct result next;
  int64_t credit_ns, most_credit_ns;
  uint64_t earned_until_ns; /* 0 until the first pass has ended */
  uint64_t cpu_ns;          /* that has been paid for */

  pthread_mutex_t lock; /* guards what follows */
  pthread_cond_t changed;
  pthread_t thread;
  bool has_thread, stopping, abandoned;
  uint64_t round;                 /* that was started last */
  bool busy;                      /* ...and has not ended */
  uint64_t asked_round, asked_ns; /* the last; it may not have been started */
  unsigned checked_steps;
  bool stalled; /* no step was made between the last two checks */
  struct result latest;
};

static void destroy(struct igpu_proc_search *search) {
  igpu_proc_table_release(&search->table);
  free(search->next.fds.items);
  free(search->latest.fds.items);
  pthread_cond_destroy(&search->changed);
  pthread_mutex_destroy(&search->lock);
  free(search);
}

/* The CPU time that a round may use now. */
static uint64_t allowance_ns(struct igpu_proc_search *search) {
  if (!search->earned_until_ns)
    return UNBOUNDED_NS;
  const uint64_t now_ns = igpu_now_ns();
  const uint64_t cpu_ns = igpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int64_t credit_ns =
      search->credit_ns - (int64_t)(cpu_ns - search->cpu_ns) +
      (int64_t)((now_ns - search->earned_until_ns) / PARTS);
  search->credit_ns = IGPU_MIN(credit_ns, search->most_credit_ns);
  search->earned_until_ns = now_ns;
  search->cpu_ns = cpu_ns;
  return (uint64_t)IGPU_MAX(search->credit_ns, 0);
}

/* Returns true if there is a new result. */
static bool make_round(struct igpu_proc_search *search, uint64_t round) {
  const uint64_t allowed_ns = allowance_ns(search);
  if (allowed_ns == 0)
    return false;
  struct result *next = &search->next;
  int code = igpu_proc_table_update(&search->table, round, allowed_ns);
  if (code == 0)
    code = igpu_proc_table_list(&search->table, &next->fds, &next->blind_spot);
  next->code = code < 0 ? code : 1;
  next->round = round;
  if (code == 0 && !search->earned_until_ns) {
    search->earned_until_ns = igpu_now_ns();
    search->cpu_ns = igpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  return true;
}

static void *run(void *argument) {
  struct igpu_proc_search *search = argument;
  pthread_setname_np(pthread_self(), "intel_gpu_proc");
  pthread_mutex_lock(&search->lock);
  while (!search->stopping) {
    if (!search->busy) {
      pthread_cond_wait(&search->changed, &search->lock);
      continue;
    }
    const uint64_t round = search->round;
    pthread_mutex_unlock(&search->lock);
    const bool has_result = make_round(search, round);
    pthread_mutex_lock(&search->lock);
    if (has_result)
      IGPU_SWAP(search->latest, search->next);
    search->busy = search->stalled = false;
    pthread_cond_broadcast(&search->changed);
  }
  const bool abandoned = search->abandoned;
  pthread_mutex_unlock(&search->lock);
  if (abandoned)
    destroy(search);
  return NULL;
}

/* One that has only just begun will do, and is not taken for stalled. */
static int start_round(struct igpu_proc_search *search,
                       const struct igpu_proc_query *query) {
  if ((search->asked_round && query->since_ns <= search->asked_ns) ||
      (search->busy && igpu_now_ns() - search->asked_ns < query->timeout_ns))
    return 0;
  const int code =
      search->has_thread ? 0 : igpu_thread_start(&search->thread, run, search);
  if (code < 0)
    return code;
  const unsigned steps = search->table.steps;
  search->has_thread = true;
  search->stalled = search->busy && steps == search->checked_steps;
  search->asked_round++;
  search->asked_ns = igpu_now_ns();
  search->checked_steps = steps;
  if (!search->busy) {
    search->round = search->asked_round;
    search->busy = true;
    pthread_cond_broadcast(&search->changed);
  }
  return 0;
}

static int select_fds(const struct igpu_proc_search *search,
                      const struct igpu_proc_query *query, uint64_t round,
                      struct igpu_drm_fds *fds,
                      enum igpu_blind_spot *blind_spot) {
  const struct result *latest = &search->latest;
  *blind_spot = search->stalled ? IGPU_BLIND_STALLED : latest->blind_spot;
  if (latest->round < round)
    *blind_spot = IGPU_MAX(*blind_spot, IGPU_BLIND_BEHIND);
  for (size_t i = 0; latest->code > 0 && i < latest->fds.count; i++) {
    if (!igpu_proc_query_wants(query, latest->fds.items[i].minor))
      continue;
    if (fds->count == IGPU_MAX_DRM_FDS_PER_GPU) {
      *blind_spot = IGPU_MAX(*blind_spot, IGPU_BLIND_CROWDED);
      break;
    }
    if (!IGPU_ARRAY_RESERVE(fds, fds->count + 1))
      return -ENOMEM;
    fds->items[fds->count++] = latest->fds.items[i];
  }
  return latest->code;
}

/* A number that now stands for another GPU must not be read as this one's. */
static void drop_closed(struct igpu_drm_fds *fds, uint64_t round) {
  size_t count = 0;
  for (size_t i = 0; i < fds->count; i++)
    if (fds->items[i].round >= round || igpu_drm_fd_is_open(&fds->items[i]))
      fds->items[count++] = fds->items[i];
  fds->count = count;
}

int igpu_proc_search_find(struct igpu_proc_search *search,
                          const struct igpu_proc_query *query,
                          struct igpu_drm_fds *fds,
                          enum igpu_blind_spot *blind_spot) {
  const struct timespec deadline =
      igpu_timespec(igpu_now_ns() + query->timeout_ns);
  fds->count = 0;
  pthread_mutex_lock(&search->lock);
  const uint64_t last_round = search->asked_round;
  int code = start_round(search, query);
  const uint64_t round = search->asked_round;
  for (int late = 0; !late && search->busy && search->round == round;)
    late = pthread_cond_timedwait(&search->changed, &search->lock, &deadline);
  if (code == 0)
    code = select_fds(search, query, round, fds, blind_spot);
  pthread_mutex_unlock(&search->lock);
  drop_closed(fds, last_round + 1);
  return code;
}

struct igpu_proc_search *igpu_proc_search_new(uint64_t interval_ns) {
  struct igpu_proc_search *search = calloc(1, sizeof *search);
  if (!search)
    return NULL;
  search->most_credit_ns = (int64_t)(IGPU_MAX(interval_ns, SAVING_NS) / PARTS);
  igpu_thread_init_condition(&search->changed);
  pthread_mutex_init(&search->lock, NULL);
  return search;
}

void igpu_proc_search_free(struct igpu_proc_search *search) {
  if (!search)
    return;
  pthread_mutex_lock(&search->lock);
  const pthread_t thread = search->thread;
  const bool abandoned = search->abandoned = search->busy;
  search->stopping = true;
  pthread_cond_broadcast(&search->changed);
  pthread_mutex_unlock(&search->lock);
  if (abandoned) {
    pthread_detach(thread);
    return;
  }
  if (search->has_thread)
    pthread_join(thread, NULL);
  destroy(search);
}
