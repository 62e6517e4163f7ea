/* The guard's thread waits for no user, so it can always answer: a user that
 * holds its lock may itself be opening a guarded file. Each user lets go on a
 * short-lived thread, which also lets several GPUs do so at once.
 *
 * Locks are taken in this order: a user's, `lifecycle`, `mutex`. */
#include "device/guard.h"

#include "base/thread.h"
#include "device/guard_files.h"
#include "device/guard_writers.h"
#include "linux/fd_budget.h"
#include "linux/opener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LONGEST_WAIT_NS (4 * IGPU_NS_PER_S)

enum { MOST_WAITING = 16, OPENER_PATIENCE_MS = 20, RETRY_MS = 10 };

/* There are two fanotify groups, since the kernel opens the file for each
 * event. sysfs refuses to open `unbind` for reading, and a read-only /sys, as
 * in a container that reads `ccs_mode`, refuses to open anything for writing.
 */
enum { WRITE_ONLY_GROUP, READABLE_GROUP, WAKE_UP, FD_COUNT };

/* The steps of igpu_guard_suspend. */
enum { NOT_ASKED, ASKED, UNDER_WAY };

struct igpu_guard_user {
  struct igpu_device device;
  void (*let_go)(void *context);
  void *context;
  pthread_mutex_t lock;

  /* Under the guard's mutex. */
  struct igpu_guard_user *next;
  size_t inode_count;
  uint64_t inodes[IGPU_MAX_GUARD_FILES];
  enum { IDLE, WANTED, LETTING_GO } state;
  bool has_thread; /* that is still to be joined */
  pthread_t thread;
};

/* The opens that have no answer yet, oldest first. */
struct waiting {
  size_t count;
  struct waiting_open {
    int group, fd;
    uint64_t inode, deadline_ns;
  } items[MOST_WAITING];
};

static struct {
  pthread_mutex_t lifecycle; /* for starting and ending the thread */
  bool is_running, knows_of_forks;
  pthread_t thread;
  atomic_int fds[FD_COUNT];
  atomic_bool is_suspended;
  atomic_bool is_forbidden; /* for good, by a security module */
  atomic_int suspension;

  pthread_mutex_t mutex;
  bool must_end;
  struct igpu_guard_user *users;
  struct igpu_writers writers;
} guard = {.lifecycle = PTHREAD_MUTEX_INITIALIZER,
           .fds = {-1, -1, -1},
           .mutex = PTHREAD_MUTEX_INITIALIZER};

static void wake_up(void) { eventfd_write(guard.fds[WAKE_UP], 1); }

static void *run_let_go(void *argument) {
  struct igpu_guard_user *user = argument;
  igpu_guard_lock(user);
  user->let_go(user->context);
  pthread_mutex_lock(&guard.mutex);
  user->state = IDLE;
  wake_up();
  pthread_mutex_unlock(&guard.mutex);
  igpu_guard_unlock(user);
  return NULL;
}

/* False if a thread could not be had, which is worth another try. */
static bool start_letting_go(void) {
  bool have_all_started = true;
  for (struct igpu_guard_user *user = guard.users; user; user = user->next) {
    if (user->state != WANTED)
      continue;
    if (user->has_thread)
      pthread_join(user->thread, NULL);
    user->has_thread = igpu_thread_start(&user->thread, run_let_go, user) == 0;
    if (user->has_thread)
      user->state = LETTING_GO;
    have_all_started &= user->has_thread;
  }
  return have_all_started;
}

static bool concerns(const struct igpu_guard_user *user, uint64_t inode) {
  for (size_t i = 0; i < user->inode_count; i++)
    if (user->inodes[i] == inode)
      return true;
  return inode == 0; /* not known */
}

static bool have_all_let_go(uint64_t inode) {
  for (struct igpu_guard_user *user = guard.users; user; user = user->next)
    if (user->state != IDLE && concerns(user, inode))
      return false;
  return true;
}

static void take_question(int group, const struct igpu_fanotify_event *event,
                          struct waiting *waiting) {
  const uint64_t deadline_ns = igpu_now_ns() + LONGEST_WAIT_NS;
  const enum igpu_opening call =
      igpu_opener_is_ours(event->thread)
          ? IGPU_OPENING_TO_READ
          : igpu_opener_call(event->thread, OPENER_PATIENCE_MS);
  if (call == IGPU_OPENING_TO_READ) {
    igpu_fanotify_allow(group, event->fd);
    return;
  }
  waiting->items[waiting->count++] =
      (struct waiting_open){group, event->fd, event->inode, deadline_ns};
  pthread_mutex_lock(&guard.mutex);
  igpu_writers_add(&guard.writers, event,
                   call != IGPU_OPENING_TO_WRITE &&
                       group == guard.fds[READABLE_GROUP]);
  for (struct igpu_guard_user *user = guard.users; user; user = user->next)
    if (user->state == IDLE && concerns(user, event->inode))
      user->state = WANTED;
  pthread_mutex_unlock(&guard.mutex);
}

static void take_event(int group, struct waiting *waiting) {
  struct igpu_fanotify_event event;
  const int code = igpu_fanotify_next(group, &event);
  if (code == 0 && event.asks) {
    take_question(group, &event, waiting);
    return;
  }
  /* The other program's open has failed, and so would its next. */
  if (code == -EACCES) {
    guard.is_forbidden = true;
    guard.suspension = ASKED;
  }
  pthread_mutex_lock(&guard.mutex);
  if (code == 0)
    igpu_writers_follow(&guard.writers, &event);
  else if (code != -EAGAIN)
    igpu_writers_lose_event(&guard.writers);
  pthread_mutex_unlock(&guard.mutex);
}

/* Allows the opens that have nothing to wait for, or are due by `due_ns`. */
static void answer(struct waiting *waiting, uint64_t due_ns) {
  size_t kept = 0;
  for (size_t i = 0; i < waiting->count; i++) {
    const struct waiting_open open = waiting->items[i];
    if (open.deadline_ns <= due_ns || have_all_let_go(open.inode))
      igpu_fanotify_allow(open.group, open.fd);
    else
      waiting->items[kept++] = open;
  }
  waiting->count = kept;
}

/* Waits for one thing to happen, or until `until_ns` unless that is 0. Returns
 * the time at which it stopped waiting. */
static uint64_t wait_for_news(struct waiting *waiting, uint64_t until_ns) {
  struct pollfd fds[FD_COUNT];
  for (size_t i = 0; i < FD_COUNT; i++) {
    const bool has_room = waiting->count + WAKE_UP <= MOST_WAITING;
    fds[i] = (struct pollfd){.fd = has_room || i == WAKE_UP ? guard.fds[i] : -1,
                             .events = POLLIN};
  }
  const uint64_t now_ns = igpu_now_ns();
  const struct timespec left =
      igpu_timespec(until_ns - IGPU_MIN(now_ns, until_ns));
  if (ppoll(fds, FD_COUNT, until_ns ? &left : NULL, NULL) == 0)
    return until_ns;
  eventfd_t count;
  if (fds[WAKE_UP].revents)
    eventfd_read(fds[WAKE_UP].fd, &count);
  for (size_t i = 0; i < WAKE_UP; i++)
    if (fds[i].revents)
      take_event(fds[i].fd, waiting);
  return igpu_now_ns();
}

/* Takes a suspension one step further. Its caller waits for NOT_ASKED. */
static void follow_suspension(const struct waiting *waiting) {
  if (guard.suspension == ASKED) {
    for (struct igpu_guard_user *user = guard.users; user; user = user->next)
      if (user->state == IDLE && user->inode_count > 0)
        user->state = WANTED;
    atomic_compare_exchange_strong(&guard.suspension, &(int){ASKED}, UNDER_WAY);
  }
  if (guard.suspension != UNDER_WAY || !have_all_let_go(0))
    return;
  bool is_quiet = waiting->count == 0;
  for (size_t i = 0; i < WAKE_UP; i++)
    is_quiet &= igpu_fanotify_unmark_all(guard.fds[i]);
  igpu_writers_lose_event(&guard.writers);
  if (is_quiet)
    guard.suspension = NOT_ASKED;
  else
    wake_up();
}

static void *run(void *unused) {
  (void)unused;
  pthread_setname_np(pthread_self(), "intel_gpu_guard");
  struct waiting waiting = {0};
  for (uint64_t now_ns = 0;;) {
    pthread_mutex_lock(&guard.mutex);
    follow_suspension(&waiting);
    const bool must_retry = !start_letting_go(), must_end = guard.must_end;
    answer(&waiting, must_end ? UINT64_MAX : now_ns);
    pthread_mutex_unlock(&guard.mutex);
    if (must_end)
      return NULL;
    uint64_t until_ns = waiting.count ? waiting.items[0].deadline_ns : 0;
    if (must_retry)
      until_ns = igpu_now_ns() + RETRY_MS * IGPU_NS_PER_MS;
    now_ns = wait_for_news(&waiting, until_ns);
  }
}

/* Opens wait for as long as any process has the group, so a child that was
 * forked calls this too. */
static void close_fds(void) {
  for (size_t i = 0; i < FD_COUNT; i++) {
    const int fd = atomic_exchange(&guard.fds[i], -1);
    if (fd >= 0)
      close(fd);
  }
}

static int open_wake_up(void) {
  const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (fd < 0)
    return -errno;
  if (igpu_fd_may_keep(fd, IGPU_FD_ESSENTIAL))
    return fd;
  close(fd);
  return -EMFILE;
}

static int open_fds(struct igpu_error *error) {
  if (!guard.knows_of_forks && pthread_atfork(NULL, NULL, close_fds) != 0)
    return igpu_out_of_memory(error);
  guard.knows_of_forks = true;
  int code = 0;
  for (size_t i = 0; code >= 0 && i < FD_COUNT; i++) {
    code = i == WAKE_UP
               ? open_wake_up()
               : igpu_fanotify_open(i == READABLE_GROUP ? O_RDONLY : O_WRONLY);
    guard.fds[i] = code;
  }
  if (code >= 0)
    return 0;
  const char *remedy = "see the kernel log";
  if (code == -EPERM || code == -EACCES)
    remedy = "grant CAP_SYS_ADMIN, and allow fanotify_init in any system call "
             "filter";
  else if (code == -ENOSYS || code == -EINVAL)
    remedy = "use Linux 4.20 or later, with CONFIG_FANOTIFY";
  else if (code == -EMFILE)
    remedy = IGPU_FD_REMEDY;
  return igpu_fail(error, code,
                   "fanotify, which gives notice of an unbind, cannot be used "
                   "(%m); %s",
                   remedy);
}

static int start(struct igpu_error *error) {
  guard.must_end = false;
  memset(&guard.writers, 0, sizeof guard.writers);
  const int code = igpu_thread_start(&guard.thread, run, NULL);
  guard.is_running = code == 0;
  return code == 0 ? 0
                   : igpu_fail(error, code,
                               "the thread that waits for an unbind cannot "
                               "start (%m); raise the limit on tasks");
}

/* From here on, an open of one of the files makes the user let go. */
static int enrol(struct igpu_guard_user *user,
                 const struct igpu_guard_files *files,
                 struct igpu_error *error) {
  user->inode_count = files->count;
  for (size_t i = 0; i < files->count; i++)
    user->inodes[i] = files->items[i].inode;
  igpu_writers_expire(&guard.writers);
  for (size_t i = 0; i < files->count; i++) {
    const struct igpu_guard_file *file = &files->items[i];
    unsigned thread = 0;
    if (!igpu_writers_find(&guard.writers, file->inode, &thread))
      continue;
    if (thread == 0)
      return igpu_fail(error, -EBUSY, "a process has opened %s", file->path);
    return igpu_fail(error, -EBUSY, "PID %u has opened %s", thread, file->path);
  }
  return 0;
}

int igpu_guard_arm(struct igpu_guard_user *user, struct igpu_error *error) {
  if (guard.is_suspended)
    return igpu_fail(error, -EBUSY, "this process is being stopped");
  if (guard.is_forbidden)
    return igpu_fail(error, -EACCES,
                     "an unbind has failed because this process watched for "
                     "it and may not open files of sysfs for writing; allow "
                     "that in its security module, and restart it");
  struct igpu_guard_files files;
  int code = igpu_guard_files_find(&files, &user->device, error);
  if (code < 0)
    return code;
  pthread_mutex_lock(&guard.lifecycle);
  code = guard.is_running ? 0 : open_fds(error);
  for (size_t i = 0; code == 0 && i < files.count; i++) {
    const struct igpu_guard_file *file = &files.items[i];
    code = igpu_guard_file_mark(
        file, guard.fds[file->is_readable ? READABLE_GROUP : WRITE_ONLY_GROUP],
        error);
  }
  pthread_mutex_lock(&guard.mutex);
  if (code == 0 && !guard.is_running)
    code = start(error);
  if (code == 0)
    code = enrol(user, &files, error);
  pthread_mutex_unlock(&guard.mutex);
  if (!guard.is_running)
    close_fds();
  pthread_mutex_unlock(&guard.lifecycle);
  return code;
}

struct igpu_guard_user *igpu_guard_user_new(const struct igpu_device *device,
                                            void (*let_go)(void *context),
                                            void *context) {
  struct igpu_guard_user *user = malloc(sizeof *user);
  if (!user)
    return NULL;
  *user = (struct igpu_guard_user){
      .device = *device, .let_go = let_go, .context = context};
  pthread_mutex_init(&user->lock, NULL);
  pthread_mutex_lock(&guard.mutex);
  user->next = guard.users;
  guard.users = user;
  pthread_mutex_unlock(&guard.mutex);
  return user;
}

/* The user's thread is joined before the user leaves the list, so that the
 * guard does not end beneath that thread. */
static void withdraw(struct igpu_guard_user *user) {
  pthread_mutex_lock(&guard.mutex);
  while (user->has_thread) {
    const pthread_t thread = user->thread;
    user->has_thread = false;
    pthread_mutex_unlock(&guard.mutex);
    pthread_join(thread, NULL);
    pthread_mutex_lock(&guard.mutex);
  }
  struct igpu_guard_user **link = &guard.users;
  while (*link != user)
    link = &(*link)->next;
  *link = user->next;
  pthread_mutex_unlock(&guard.mutex);
}

void igpu_guard_user_free(struct igpu_guard_user *user) {
  if (!user)
    return;
  withdraw(user);
  pthread_mutex_destroy(&user->lock);
  free(user);

  pthread_mutex_lock(&guard.lifecycle);
  pthread_mutex_lock(&guard.mutex);
  const bool ends = guard.must_end = guard.is_running && !guard.users;
  pthread_mutex_unlock(&guard.mutex);
  if (guard.is_running)
    wake_up();
  if (ends) {
    pthread_join(guard.thread, NULL);
    close_fds();
    guard.is_running = false;
  }
  pthread_mutex_unlock(&guard.lifecycle);
}

void igpu_guard_suspend(void) {
  guard.is_suspended = true;
  if (guard.fds[WAKE_UP] < 0)
    return;
  guard.suspension = ASKED;
  wake_up();
  for (uint64_t waited_ns = 0;
       guard.suspension != NOT_ASKED && waited_ns < LONGEST_WAIT_NS;
       waited_ns += RETRY_MS * IGPU_NS_PER_MS)
    poll(NULL, 0, RETRY_MS);
  if (atomic_exchange(&guard.suspension, NOT_ASKED) != NOT_ASKED)
    for (size_t i = 0; i < WAKE_UP; i++)
      igpu_fanotify_unmark_all(guard.fds[i]);
}

void igpu_guard_resume(void) { guard.is_suspended = false; }

void igpu_guard_lock(struct igpu_guard_user *user) {
  pthread_mutex_lock(&user->lock);
}

void igpu_guard_unlock(struct igpu_guard_user *user) {
  pthread_mutex_unlock(&user->lock);
}
