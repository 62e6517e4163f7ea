/* Decides when the ledger is written. Posts gather in `posted`. The timer's
 * thread moves them to `unwritten`, where they stay until a write succeeds. */
#include "ledger/ledger.h"

#include "base/thread.h"
#include "ledger/database.h"
#include "ledger/folder.h"
#include "linux/folder_watch.h"
#include "linux/timer.h"
#include "model/log_once.h"

#define PERIOD_NS (30 * IGPU_NS_PER_S)
#define LONGEST_REQUEST_NS (5 * IGPU_NS_PER_S)
#define LONGEST_WRITE_NS (60 * IGPU_NS_PER_S)
#define PRUNE_PERIOD_NS (86400 * IGPU_NS_PER_S)
#define AT_ONCE_NS UINT64_C(1)

struct igpu_ledger {
  struct igpu_timer timer;

  /* For the timer's thread alone. */
  struct igpu_ledger_folder folder;
  struct igpu_folder_watch watch;
  struct igpu_ledger_database database;
  struct igpu_ledger_batch unwritten;
  unsigned days;
  uint64_t prune_ns;
  uint64_t taken_ns; /* since when another collectd has had the lock, or 0 */
  bool owes_answer;  /* to a request that waits for no more posts */

  pthread_mutex_t lock; /* guards what follows, and is never held for I/O */
  pthread_cond_t ended;
  struct igpu_ledger_batch posted, past;
  bool has_past;
  uint64_t write_ns;   /* when the next write is due, or 0 */
  uint64_t request_ns; /* when a request that waits for posts came, or 0 */
  uint64_t overdue_ns; /* when the thread's work counts as hung, or 0 */
  bool may_have_request;
  bool is_touched; /* the request, even if its times are too coarse to tell */
  bool is_ending, has_ended;
  bool is_stuck;
  struct igpu_error fault, notice; /* "" for none */
  struct igpu_logged_fault logged;
};

static bool has_posts_for_request(const struct igpu_ledger *self) {
  for (size_t i = 0; i < self->posted.count; i++) {
    const struct igpu_ledger_gpu *gpu = &self->posted.items[i];
    if (!gpu->has_resumed ||
        (!gpu->is_at_rest && gpu->until_ns < self->request_ns))
      return false;
  }
  return true;
}

static uint64_t answer_ns(const struct igpu_ledger *self) {
  if (!self->request_ns)
    return UINT64_MAX;
  return has_posts_for_request(self) ? AT_ONCE_NS
                                     : self->request_ns + LONGEST_REQUEST_NS;
}

/* The lock is held. */
static void set_timer(struct igpu_ledger *self) {
  uint64_t at_ns = answer_ns(self);
  if (self->write_ns)
    at_ns = IGPU_MIN(at_ns, self->write_ns);
  if (self->is_ending || self->may_have_request)
    at_ns = AT_ONCE_NS;
  if (self->overdue_ns) /* the thread sets it anew when it is done */
    at_ns = self->overdue_ns;
  igpu_timer_set(&self->timer,
                 self->has_ended || at_ns == UINT64_MAX ? 0 : at_ns);
}

/* What the other collectd has charged must not be charged again. */
static void drop_overlap(struct igpu_ledger *self) {
  for (size_t i = 0; self->taken_ns && i < self->past.count; i++) {
    const struct igpu_ledger_gpu *past = &self->past.items[i];
    struct igpu_ledger_gpu *gpu =
        igpu_ledger_batch_find(&self->posted, past->address);
    if (gpu && past->until_ns > self->taken_ns)
      igpu_ledger_rows_clear(&gpu->rows);
  }
}

static int read_past(struct igpu_ledger *self) {
  struct igpu_ledger_batch past = {0};
  const int code = igpu_ledger_database_read(&self->database, &past);
  if (code < 0) {
    igpu_ledger_batch_clear(&past);
    return code;
  }
  pthread_mutex_lock(&self->lock);
  self->past = past;
  self->has_past = true;
  drop_overlap(self);
  pthread_mutex_unlock(&self->lock);
  return 0;
}

/* The marks of a GPU that has not resumed would erase what it resumes from. */
static int take_posts(struct igpu_ledger *self, bool takes_all) {
  bool has_all = true;
  pthread_mutex_lock(&self->lock);
  for (size_t i = 0; i < self->posted.count; i++)
    if (takes_all || self->posted.items[i].has_resumed)
      has_all &=
          igpu_ledger_batch_take(&self->unwritten, &self->posted.items[i]);
  pthread_mutex_unlock(&self->lock);
  return has_all ? 0 : -ENOMEM;
}

/* Pruning reads every row, so it goes first: it finds damage before more is
 * written to the file. If it fails, the next try only writes. */
static int try_write(struct igpu_ledger *self, bool is_last) {
  struct igpu_ledger_database *database = &self->database;
  const bool is_awaited = is_last || self->owes_answer;
  int code = igpu_ledger_folder_prepare(&self->folder);
  if (code == IGPU_LEDGER_TAKEN && !self->taken_ns)
    self->taken_ns = igpu_now_ns();
  if (code == 0)
    code = igpu_ledger_database_open(database, self->folder.ledger);
  if (code == 0 && !self->has_past)
    code = read_past(self);
  if (code == 0 && !is_awaited && igpu_now_ns() >= self->prune_ns) {
    self->prune_ns = igpu_now_ns() + PRUNE_PERIOD_NS;
    code = igpu_ledger_database_prune(database, self->days);
  }
  if (code == 0)
    code = take_posts(self, is_awaited);
  if (code == 0)
    code = igpu_ledger_database_write(database, &self->unwritten, is_last);
  igpu_ledger_database_close(database);
  if (code == 0)
    igpu_ledger_batch_clear(&self->unwritten);
  return code;
}

static void answer(struct igpu_ledger *self) {
  pthread_mutex_lock(&self->lock);
  const bool is_touched = self->is_touched;
  pthread_mutex_unlock(&self->lock);
  if (!is_touched)
    igpu_ledger_folder_answer_request(&self->folder);
  self->owes_answer = false;
}

static void write_file(struct igpu_ledger *self, bool is_last) {
  struct igpu_error fault = {""}, notice = {""};
  int code = try_write(self, is_last);
  if (code == IGPU_LEDGER_DAMAGED &&
      (code = igpu_ledger_folder_set_aside(&self->folder, &notice)) == 0)
    code = try_write(self, is_last);
  if (code < 0)
    igpu_ledger_folder_explain(&self->folder, code, &fault);
  if (code == 0 && self->owes_answer)
    answer(self);
  igpu_folder_watch_renew(&self->watch);

  pthread_mutex_lock(&self->lock);
  self->fault = fault;
  if (*notice.text)
    self->notice = notice;
  if (code < 0 && !self->write_ns)
    self->write_ns = igpu_now_ns() + PERIOD_NS;
  self->may_have_request = true; /* made before the folder was watched */
  self->has_ended = is_last;
  pthread_cond_broadcast(&self->ended);
  pthread_mutex_unlock(&self->lock);
}

static bool notice_request(struct igpu_ledger *self) {
  pthread_mutex_lock(&self->lock);
  const bool is_touched = self->is_touched;
  self->may_have_request = self->is_touched = false;
  pthread_mutex_unlock(&self->lock);
  return igpu_ledger_folder_notice_request(&self->folder, is_touched);
}

static void set_overdue(struct igpu_ledger *self, uint64_t overdue_ns) {
  pthread_mutex_lock(&self->lock);
  self->overdue_ns = overdue_ns;
  set_timer(self);
  pthread_mutex_unlock(&self->lock);
}

static void serve(void *ledger) {
  struct igpu_ledger *self = ledger;
  set_overdue(self, igpu_now_ns() + LONGEST_WRITE_NS);
  const bool has_request = notice_request(self);
  pthread_mutex_lock(&self->lock);
  const uint64_t now_ns = igpu_now_ns();
  const bool is_last = self->is_ending;
  if (has_request) {
    self->request_ns = now_ns;
    self->owes_answer = false;
  }
  const bool answers = is_last || now_ns >= answer_ns(self);
  if (answers) {
    self->request_ns = 0;
    self->owes_answer = true;
  }
  const bool is_due = !self->has_ended &&
                      (answers || (self->write_ns && now_ns >= self->write_ns));
  if (is_due)
    self->write_ns = 0;
  pthread_mutex_unlock(&self->lock);
  if (is_due)
    write_file(self, is_last);
  set_overdue(self, 0);
}

static void notice_touch(void *ledger) {
  struct igpu_ledger *self = ledger;
  pthread_mutex_lock(&self->lock);
  self->may_have_request = self->is_touched = true;
  set_timer(self);
  pthread_mutex_unlock(&self->lock);
}

struct igpu_ledger *igpu_ledger_new(const char *path, unsigned days) {
  struct igpu_ledger *self = calloc(1, sizeof *self);
  if (!self)
    return NULL;
  if (!igpu_ledger_folder_init(&self->folder, path)) {
    igpu_ledger_folder_release(&self->folder);
    free(self);
    return NULL;
  }
  self->days = days;
  self->write_ns = AT_ONCE_NS;
  self->watch =
      (struct igpu_folder_watch){.folder = self->folder.path,
                                 .name = strrchr(self->folder.request, '/') + 1,
                                 .run = notice_touch,
                                 .context = self};
  pthread_mutex_init(&self->lock, NULL);
  igpu_thread_init_condition(&self->ended);
  igpu_timer_init(&self->timer, serve, self);
  igpu_timer_set(&self->timer, AT_ONCE_NS);
  return self;
}

bool igpu_ledger_post(struct igpu_ledger *self,
                      const struct igpu_ledger_post *post) {
  const uint64_t now_ns = igpu_now_ns();
  const int64_t offset_ns = (int64_t)(igpu_clock_ns(CLOCK_REALTIME) - now_ns);
  pthread_mutex_lock(&self->lock);
  /* Until its marks are in the file, a next run could not go on from them. */
  const struct igpu_ledger_gpu *before =
      igpu_ledger_batch_find(&self->posted, post->device->address);
  if (post->has_resumed && !(before && before->has_resumed))
    self->write_ns = AT_ONCE_NS;
  const bool is_kept =
      self->is_ending || igpu_ledger_batch_add(&self->posted, post, offset_ns);
  if (!self->write_ns)
    self->write_ns = now_ns + PERIOD_NS;
  set_timer(self);
  pthread_mutex_unlock(&self->lock);
  return is_kept;
}

bool igpu_ledger_resume(struct igpu_ledger *self,
                        const struct igpu_device *device,
                        struct igpu_ledger_past *past) {
  *past = (struct igpu_ledger_past){0};
  pthread_mutex_lock(&self->lock);
  const struct igpu_ledger_gpu *gpu =
      igpu_ledger_batch_find(&self->past, device->address);
  bool is_known = self->has_past;
  if (gpu && gpu->binding == device->binding)
    is_known = igpu_ledger_marks_copy(&past->marks, &gpu->marks);
  if (gpu && is_known) {
    past->exists = true;
    past->has_ended = gpu->has_ended;
    past->until_ns = gpu->until_ns;
  }
  pthread_mutex_unlock(&self->lock);
  return is_known;
}

/* The lock is held. "" if all is well. */
static struct igpu_error current_fault(const struct igpu_ledger *self) {
  struct igpu_error fault = self->fault;
  if (self->timer.fd < 0)
    igpu_fail(&fault, 0,
              "cannot start its thread; raise the limits on tasks and open "
              "files");
  else if (self->is_ending
               ? !self->has_ended
               : self->overdue_ns && igpu_now_ns() > self->overdue_ns)
    igpu_ledger_folder_explain(&self->folder, IGPU_LEDGER_HUNG, &fault);
  return fault;
}

static void log_notice(struct igpu_ledger *self, struct igpu_sink *sink) {
  if (*self->notice.text &&
      igpu_sink_log(sink, IGPU_WARNING, "ledger: %s", self->notice.text))
    *self->notice.text = '\0';
}

void igpu_ledger_report(struct igpu_ledger *self, struct igpu_sink *sink) {
  pthread_mutex_lock(&self->lock);
  set_timer(self);
  struct igpu_error fault = current_fault(self);
  if (*fault.text)
    igpu_error_append(&fault, ". Use is kept in memory meanwhile");
  log_notice(self, sink);
  igpu_log_once(&self->logged, sink, "ledger", *fault.text ? fault.text : NULL);
  pthread_mutex_unlock(&self->lock);
}

void igpu_ledger_await_past(struct igpu_ledger *self, uint64_t deadline_ns) {
  const struct timespec deadline = igpu_timespec(deadline_ns);
  pthread_mutex_lock(&self->lock);
  if (!self->has_past) {
    self->write_ns = AT_ONCE_NS;
    set_timer(self);
    pthread_cond_timedwait(&self->ended, &self->lock, &deadline);
  }
  pthread_mutex_unlock(&self->lock);
}

void igpu_ledger_end(struct igpu_ledger *self, uint64_t deadline_ns,
                     struct igpu_sink *sink) {
  const struct timespec deadline = igpu_timespec(deadline_ns);
  pthread_mutex_lock(&self->lock);
  self->is_ending = true;
  set_timer(self);
  for (int code = 0; code == 0 && !self->has_ended && self->timer.fd >= 0;)
    code = pthread_cond_timedwait(&self->ended, &self->lock, &deadline);
  const struct igpu_error fault = current_fault(self);
  log_notice(self, sink);
  if (*fault.text)
    igpu_sink_log(sink, IGPU_WARNING,
                  "ledger: collectd exits with use that is not written: %s",
                  fault.text);
  pthread_mutex_unlock(&self->lock);
  self->is_stuck = !igpu_timer_release(&self->timer, deadline_ns);
}

void igpu_ledger_free(struct igpu_ledger *self) {
  if (!self || self->is_stuck)
    return;
  igpu_folder_watch_release(&self->watch);
  igpu_ledger_folder_release(&self->folder);
  igpu_ledger_batch_clear(&self->unwritten);
  igpu_ledger_batch_clear(&self->posted);
  igpu_ledger_batch_clear(&self->past);
  pthread_cond_destroy(&self->ended);
  pthread_mutex_destroy(&self->lock);
  free(self);
}
