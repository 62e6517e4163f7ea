/* Stepped time. The clocks show what the model has set. A bounded wait becomes
 * a real one, scaled by the patience; a sleep moves the clock instead. */
#include "preload.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

#define SECOND INT64_C(1000000000)
/* No uptime is this long, and no date this early. */
#define EARLIEST_DATE_SECONDS 1000000000

static int64_t to_ns(const struct timespec *time) {
  return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec from_ns(int64_t ns) {
  return (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
}

__thread int64_t thread_cpu_ns;

/* Returns -1 for a clock that is not simulated. */
static int64_t simulated_ns(clockid_t clock) {
  /* Each look at the wall clock adds 2 ns, which keeps collectd's read
   * callbacks in the order in which they were scheduled. */
  static _Atomic int64_t looks;
  switch (page->stepped ? clock : -1) {
  case CLOCK_MONOTONIC:
  case CLOCK_MONOTONIC_RAW:
  case CLOCK_MONOTONIC_COARSE:
    return page->monotonic_ns;
  case CLOCK_THREAD_CPUTIME_ID:
    return thread_cpu_ns;
  case CLOCK_BOOTTIME:
    return page->monotonic_ns + page->boottime_offset_ns;
  case CLOCK_REALTIME:
  case CLOCK_REALTIME_COARSE:
    return page->monotonic_ns + page->realtime_offset_ns +
           atomic_fetch_add_explicit(&looks, 2, memory_order_relaxed);
  default:
    return -1;
  }
}

HOOK int clock_gettime(clockid_t clock, struct timespec *now) {
  const int64_t ns = simulated_ns(clock);
  if (ns < 0)
    return REAL(clock_gettime)(clock, now);
  *now = from_ns(ns);
  return 0;
}

/* A simulated process has no clock, whichever real one has its pid. Those from
 * `first_sleeper` on borrow that of a real process that never runs. */
HOOK int clock_getcpuclockid(pid_t pid, clockid_t *clock) {
  if (page->real_sleeper && pid >= page->first_sleeper)
    return REAL(clock_getcpuclockid)((pid_t)page->real_sleeper, clock);
  return sim_root[0] != '\0' && !page->real_proc
             ? ESRCH
             : REAL(clock_getcpuclockid)(pid, clock);
}

HOOK int gettimeofday(struct timeval *now, void *zone) {
  (void)zone;
  struct timespec exact;
  clock_gettime(CLOCK_REALTIME, &exact);
  *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

HOOK time_t time(time_t *out) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (out != NULL)
    *out = now.tv_sec;
  return now.tv_sec;
}

static int64_t patient_ns(int64_t span_ns) {
  const double longest_ns = 1e6 * (double)SECOND;
  const double ns = (double)span_ns * (double)page->patience_permille / 1000;
  return ns <= 0 ? 0 : (int64_t)(ns < longest_ns ? ns : longest_ns);
}

static int patient_ms(int timeout_ms) {
  if (!page->stepped || timeout_ms <= 0)
    return timeout_ms;
  return (int)((patient_ns(timeout_ms * INT64_C(1000000)) + 999999) / 1000000);
}

/* Where a simulated deadline falls on the host's `clock`. */
static struct timespec on_host(clockid_t clock,
                               const struct timespec *deadline) {
  if (!page->stepped)
    return *deadline;
  const bool is_date = deadline->tv_sec >= EARLIEST_DATE_SECONDS;
  const int64_t left_ns =
      to_ns(deadline) -
      simulated_ns(is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  struct timespec now;
  REAL(clock_gettime)(clock, &now);
  return from_ns(to_ns(&now) + patient_ns(left_ns));
}

#define DEADLINE_WAIT(name, parameters, on_clock, ...)                         \
  HOOK int name parameters {                                                   \
    const struct timespec real = on_host(on_clock, deadline);                  \
    return REAL(name)(__VA_ARGS__, &real);                                     \
  }

DEADLINE_WAIT(pthread_cond_clockwait,
              (pthread_cond_t * condition, pthread_mutex_t *mutex,
               clockid_t clock, const struct timespec *deadline),
              clock, condition, mutex, clock)
DEADLINE_WAIT(pthread_mutex_timedlock,
              (pthread_mutex_t * mutex, const struct timespec *deadline),
              CLOCK_REALTIME, mutex)
DEADLINE_WAIT(pthread_mutex_clocklock,
              (pthread_mutex_t * mutex, clockid_t clock,
               const struct timespec *deadline),
              clock, mutex, clock)
DEADLINE_WAIT(pthread_timedjoin_np,
              (pthread_t thread, void **result,
               const struct timespec *deadline),
              CLOCK_REALTIME, thread, result)
DEADLINE_WAIT(pthread_clockjoin_np,
              (pthread_t thread, void **result, clockid_t clock,
               const struct timespec *deadline),
              clock, thread, result, clock)
DEADLINE_WAIT(sem_timedwait,
              (sem_t * semaphore, const struct timespec *deadline),
              CLOCK_REALTIME, semaphore)
DEADLINE_WAIT(sem_clockwait,
              (sem_t * semaphore, clockid_t clock,
               const struct timespec *deadline),
              clock, semaphore, clock)

HOOK int pthread_cond_timedwait(pthread_cond_t *condition,
                                pthread_mutex_t *mutex,
                                const struct timespec *deadline) {
  const bool is_date = deadline->tv_sec >= EARLIEST_DATE_SECONDS;
  return pthread_cond_clockwait(
      condition, mutex, is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC, deadline);
}

HOOK int poll(struct pollfd *fds, nfds_t count, int timeout_ms) {
  const int ready = fd_poll_perf(fds, count);
  return ready > 0 ? ready : REAL(poll)(fds, count, patient_ms(timeout_ms));
}

HOOK int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
               const sigset_t *signals) {
  fanotify_settle();
  const int ready = fd_poll_perf(fds, count);
  if (ready > 0)
    return ready;
  if (!page->stepped || timeout == NULL)
    return REAL(ppoll)(fds, count, timeout, signals);
  const struct timespec real = from_ns(patient_ns(to_ns(timeout)));
  return REAL(ppoll)(fds, count, &real, signals);
}

FORTIFIED(int, __poll_chk,
          (struct pollfd * fds, nfds_t count, int timeout_ms, size_t room),
          poll(fds, fitting(count, room / sizeof *fds), timeout_ms))
FORTIFIED(int, __ppoll_chk,
          (struct pollfd * fds, nfds_t count, const struct timespec *timeout,
           const sigset_t *signals, size_t room),
          ppoll(fds, fitting(count, room / sizeof *fds), timeout, signals))

HOOK int epoll_wait(int fd, struct epoll_event *events, int most,
                    int timeout_ms) {
  return REAL(epoll_wait)(fd, events, most, patient_ms(timeout_ms));
}

/* The model runs these timers, which only know one absolute time (timers.py).
 */
HOOK int timerfd_create(clockid_t clock, int flags) {
  if (!page->stepped)
    return REAL(timerfd_create)(clock, flags);
  const int fd = fd_track(memfd_create("timerfd", MFD_CLOEXEC), FD_TIMER);
  if (fd >= 0)
    SIM_CALL("timer.create", fd);
  return fd;
}

HOOK int timerfd_settime(int fd, int flags, const struct itimerspec *when,
                         struct itimerspec *before) {
  if (fd_kind(fd) != FD_TIMER)
    return REAL(timerfd_settime)(fd, flags, when, before);
  return (int)libc_result(SIM_CALL("timer.set", fd, to_ns(&when->it_value)));
}

HOOK int clock_nanosleep(clockid_t clock, int flags,
                         const struct timespec *until, struct timespec *left) {
  const int64_t now_ns = simulated_ns(clock);
  if (now_ns < 0)
    return REAL(clock_nanosleep)(clock, flags, until, left);
  const int64_t span_ns = to_ns(until) - (flags & TIMER_ABSTIME ? now_ns : 0);
  if (span_ns <= 0)
    return 0;
  if (page->sleeps_advance && getenv("IGPU_SIM_REAL_SLEEP") == NULL)
    return (int)-SIM_CALL("sleep", span_ns);
  const struct timespec span = from_ns(span_ns);
  return REAL(clock_nanosleep)(CLOCK_MONOTONIC, 0, &span, left);
}

HOOK int nanosleep(const struct timespec *span, struct timespec *left) {
  return (int)libc_result(-clock_nanosleep(CLOCK_MONOTONIC, 0, span, left));
}

HOOK int usleep(useconds_t span_us) {
  const struct timespec span = from_ns(span_us * INT64_C(1000));
  return nanosleep(&span, NULL);
}

HOOK unsigned sleep(unsigned seconds) {
  struct timespec span = {(time_t)seconds, 0};
  return nanosleep(&span, &span) == 0 ? 0 : (unsigned)span.tv_sec;
}
