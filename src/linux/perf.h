/* A group of perf events on one PMU, read with one system call. It can be split
 * in two, for events that are to be read less often than the rest. */
#ifndef IGPU_LINUX_PERF_H
#define IGPU_LINUX_PERF_H

#include "base/error.h"
#include "linux/fd_budget.h"

#define IGPU_PMU_FOLDER "/sys/bus/event_source/devices"

/* Half of what the kernel fits into one read. */
enum { IGPU_MAX_EVENTS = 1024 };

struct igpu_perf_event {
  int fd;
  uint64_t id;    /* the kernel's; only with `check_ids` */
  uint64_t base;  /* the count that the next increase is taken from */
  int64_t change; /* over the last read; counters can step back */
};

struct igpu_perf_group {
  char name[40]; /* the PMU's folder */
  uint32_t type;
  int cpu;
  uint64_t inode;

  /* The out-of-tree i915 closes our descriptors when it is unbound, and other
   * threads then get their numbers. */
  bool check_ids;

  size_t count; /* 0 while closed */
  size_t split; /* the first event of the second part, or 0 */
  struct igpu_perf_event *events;
  uint64_t *reply;
  size_t event_room, reply_room;
  uint64_t enabled_ns;
  uint64_t span_ns; /* between the last two reads */
};

/* Looks up the PMU `name`, for a closed group. -ENOENT if there is none. */
int igpu_perf_find(struct igpu_perf_group *group, const char *name);

/* Opens one more event. Returns its index, or perf_event_open's error:
 * -EMFILE also if the descriptor cannot be spared for that use. */
int igpu_perf_add(struct igpu_perf_group *group, uint64_t config,
                  enum igpu_fd_use use);

/* Opens an event and closes it again. Returns 0, or perf_event_open's error. */
int igpu_perf_try(const struct igpu_perf_group *group, uint64_t config);

/* Sets `span_ns` and each `change`. -ESTALE if the events have stopped counting
 * because their CPU or their driver went away. */
int igpu_perf_read(struct igpu_perf_group *group);

/* The same for the first part. The changes of the second are 0. */
int igpu_perf_read_first(struct igpu_perf_group *group);

void igpu_perf_close(struct igpu_perf_group *group);

/* 0 if this process may count on the group's CPU. Does not touch the GPU. */
int igpu_perf_probe(const struct igpu_perf_group *group);

/* Whether a negative errno is about the caller rather than the event. */
bool igpu_perf_refused(int code);

/* Adds "; cause; fix" to the sentence, where `code` has a known one. */
void igpu_perf_explain(struct igpu_error *error, int code);

/* Parses a file of a PMU's events/ folder: `key`, such as "config=", and a
 * hexadecimal number. */
bool igpu_perf_parse_event(const char *text, size_t length, const char *key,
                           uint64_t *config);

#endif
