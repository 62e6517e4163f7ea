#include "linux/perf.h"

#include "base/array.h"
#include "base/text.h"
#include "linux/files.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPLY_COUNT, REPLY_ENABLED, REPLY_VALUES };

bool igpu_perf_parse_event(const char *text, size_t length, const char *key,
                           uint64_t *config) {
  const size_t at = strlen(key);
  return length > at && memcmp(text, key, at) == 0 &&
         igpu_text_number(text + at, length - at, 16, config);
}

static int first_cpu(const char *name) {
  char list[256];
  const int length = igpu_file_text(NULL, list, sizeof list,
                                    IGPU_PMU_FOLDER "/%s/cpumask", name);
  if (length < 0)
    return length;
  uint64_t cpu = 0;
  return igpu_text_number(list, (size_t)length, 10, &cpu) && cpu <= INT_MAX
             ? (int)cpu
             : -EBADMSG;
}

int igpu_perf_find(struct igpu_perf_group *group, const char *name) {
  int code = igpu_file_exists(&group->inode, IGPU_PMU_FOLDER "/%s", name);
  if (code <= 0)
    return code < 0 ? code : -ENOENT;
  uint64_t type = 0;
  if ((code = igpu_file_u64(NULL, &type, IGPU_PMU_FOLDER "/%s/type", name)) <
          0 ||
      (code = first_cpu(name)) < 0)
    return code;
  snprintf(group->name, sizeof group->name, "%s", name);
  group->type = (uint32_t)type;
  group->cpu = code;
  return 0;
}

static int open_event(uint32_t type, uint64_t config, int cpu, int leader) {
  struct perf_event_attr attributes = {
      .type = type,
      .size = sizeof attributes,
      .config = config,
      .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED};
  const long fd = syscall(SYS_perf_event_open, &attributes, -1, cpu, leader,
                          PERF_FLAG_FD_CLOEXEC);
  return fd < 0 ? -errno : (int)fd;
}

static int try_event(uint32_t type, uint64_t config, int cpu) {
  const int fd = open_event(type, config, cpu, -1);
  if (fd >= 0)
    close(fd);
  return IGPU_MIN(fd, 0);
}

int igpu_perf_try(const struct igpu_perf_group *group, uint64_t config) {
  return try_event(group->type, config, group->cpu);
}

/* A software event that counts nothing passes the same checks as the GPU's. */
int igpu_perf_probe(const struct igpu_perf_group *group) {
  const int code =
      try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, group->cpu);
  return igpu_perf_refused(code) ? code : 0;
}

static bool make_room(struct igpu_perf_group *group) {
  const size_t events = group->count + 1, words = REPLY_VALUES + events;
  group->events = igpu_array_grow(group->events, &group->event_room, events,
                                  sizeof *group->events);
  group->reply = igpu_array_grow(group->reply, &group->reply_room, words,
                                 sizeof *group->reply);
  return group->event_room >= events && group->reply_room >= words;
}

int igpu_perf_add(struct igpu_perf_group *group, uint64_t config,
                  enum igpu_fd_use use) {
  if (group->count == IGPU_MAX_EVENTS)
    return -E2BIG;
  if (!make_room(group))
    return -ENOMEM;
  const int leader =
      group->count > group->split ? group->events[group->split].fd : -1;
  const int fd = open_event(group->type, config, group->cpu, leader);
  if (fd < 0)
    return fd;
  struct igpu_perf_event event = {.fd = fd};
  int code = igpu_fd_may_keep(fd, use) ? 0 : -EMFILE;
  if (code == 0 && group->check_ids &&
      ioctl(fd, PERF_EVENT_IOC_ID, &event.id) < 0)
    code = -errno;
  if (code < 0) {
    close(fd);
    return code;
  }
  group->events[group->count] = event;
  return (int)group->count++;
}

static bool is_lost(const struct igpu_perf_group *group,
                    const struct igpu_perf_event *event) {
  if (!group->check_ids)
    return false;
  uint64_t id = 0;
  if (ioctl(event->fd, PERF_EVENT_IOC_ID, &id) == 0)
    return id != event->id;
  return errno != EINTR && errno != ENOMEM && errno != EIO;
}

/* Before Linux 6.16 the events of an unbound driver read as those of a GPU on
 * which nothing moves. Its PMU's name and type can both recur. */
static int check_still_bound(const struct igpu_perf_group *group) {
  uint64_t inode = 0;
  const int found =
      igpu_file_exists(&inode, IGPU_PMU_FOLDER "/%s", group->name);
  if (found < 0)
    return found;
  return found && inode == group->inode ? 0 : -ESTALE;
}

/* Returns 1 if any count has risen. */
static int read_part(struct igpu_perf_group *group, size_t first, size_t end) {
  struct igpu_perf_event *events = &group->events[first];
  const size_t count = end - first;
  if (is_lost(group, events))
    return -ESTALE;
  const size_t size = (REPLY_VALUES + count) * sizeof group->reply[0];
  const ssize_t length = read(events->fd, group->reply, size);
  if (length < 0)
    return errno == EBADF ? -ESTALE : -errno;
  if ((size_t)length != size || group->reply[REPLY_COUNT] != count)
    return -ESTALE;

  if (first == 0) {
    group->span_ns = group->reply[REPLY_ENABLED] - group->enabled_ns;
    group->enabled_ns = group->reply[REPLY_ENABLED];
  }
  bool moved = false;
  for (size_t i = 0; i < count; i++) {
    events[i].change =
        (int64_t)(group->reply[REPLY_VALUES + i] - events[i].base);
    events[i].base = group->reply[REPLY_VALUES + i];
    moved |= events[i].change > 0;
  }
  return moved;
}

/* The second part comes first, so that nothing delays it. */
static int read_parts(struct igpu_perf_group *group, bool both) {
  const size_t split = group->split ? group->split : group->count;
  for (size_t i = split; i < group->count; i++)
    group->events[i].change = 0;
  const int second =
      both && split < group->count ? read_part(group, split, group->count) : 0;
  const int first = second < 0 ? second : read_part(group, 0, split);
  if (first < 0)
    return first;
  return first || second || group->span_ns == 0 ? 0 : check_still_bound(group);
}

int igpu_perf_read(struct igpu_perf_group *group) {
  return read_parts(group, true);
}

int igpu_perf_read_first(struct igpu_perf_group *group) {
  return read_parts(group, false);
}

void igpu_perf_close(struct igpu_perf_group *group) {
  while (group->count > 0) {
    const struct igpu_perf_event *event = &group->events[--group->count];
    if (!is_lost(group, event))
      close(event->fd);
  }
  group->enabled_ns = 0;
  group->split = group->event_room = group->reply_room = 0;
  free(group->events);
  free(group->reply);
  group->events = NULL;
  group->reply = NULL;
}
