#include "linux/kernel_log.h"

#include "base/span.h"
#include "linux/fd_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { RECORD_SIZE = 8192 }; /* the longest that any kernel gives */

/* The lines of one hang come within this time. */
enum { SAME_HANG_US = 2000000, SAME_HANGS_DUMP_US = 60000000 };

#define TIMEOUT "Timedout job: "

/* These texts are no stable interface. They are those of Linux 6.1 to 7.2. */
static const struct {
  const char *words;
  enum igpu_log_kind kind;
  const char *later_words;
} signs[] = {
    {" context reset due to GPU hang", IGPU_LOG_JOB, ""}, /* i915 */
    {"GPU HANG: ", IGPU_LOG_DUMP, ""},
    {"Resetting ", IGPU_LOG_RESET, " for "}, /* the display resets things too */
    {TIMEOUT, IGPU_LOG_JOB, ""},             /* xe */
    {"Engine reset: ", IGPU_LOG_HANG, ""},
    {"reset started", IGPU_LOG_RESET, ""},
    {"Engine memory CAT error", IGPU_LOG_BAD_ACCESS, ""},
};

static const char *const failed_resets[] = {
    "Engine reset failed on ", /* i915 */
    "Failed to reset chip",
    "Failed to initialise HW following reset",
    "GuC engine reset request failed on ", /* xe */
    ": reset failed (",
};

static const char *find(struct igpu_span text, const char *words) {
  return memmem(text.at, text.length, words, strlen(words));
}

static bool has_sign(struct igpu_span line, size_t sign) {
  const char *at = find(line, signs[sign].words);
  return at &&
         find((struct igpu_span){at, line.length - (size_t)(at - line.at)},
              signs[sign].later_words);
}

/* Either "... in NAME [PID]" or "[drm] NAME[PID] context reset ...". xe writes
 * a pid of -1 for a process that has gone. */
static void find_process(struct igpu_span line,
                         struct igpu_log_record *record) {
  const char *end = find(line, signs->words);
  const char *marker = end ? "[drm] " : " in ", *start = find(line, marker);
  if (!end)
    end = line.at + line.length;
  if (!start || start + strlen(marker) >= end || end[-1] != ']' ||
      find(line, "[-1]"))
    return;
  start += strlen(marker);
  snprintf(record->process, sizeof record->process, "%.*s", (int)(end - start),
           start);
  igpu_text_make_printable(record->process);
}

/* "LEVEL,NUMBER,MICROSECONDS,FLAGS;TEXT", then a line for each key. Only the
 * kernel can give a record keys. */
void igpu_log_record_parse(const char *text, size_t length,
                           struct igpu_log_record *record) {
  *record = (struct igpu_log_record){.kind = IGPU_LOG_OTHER};
  struct igpu_span rest = {text, length}, line = igpu_span_cut(&rest, '\n');
  struct igpu_span head = igpu_span_cut(&line, ';');
  igpu_span_cut(&head, ',');
  igpu_span_cut(&head, ',');
  igpu_span_number(&head, &record->time_us);
  while (rest.length > 0) {
    struct igpu_span key = igpu_span_cut(&rest, '\n');
    if (igpu_span_prefix(&key, " DEVICE=+pci:"))
      snprintf(record->address, sizeof record->address, "%.*s", (int)key.length,
               key.at);
  }
  for (size_t i = 0;
       record->address[0] && !record->kind && i < IGPU_COUNT(signs); i++)
    if (has_sign(line, i))
      record->kind = signs[i].kind;
  for (size_t i = 0; record->address[0] && i < IGPU_COUNT(failed_resets); i++)
    record->is_failed_reset |= find(line, failed_resets[i]) != NULL;
  record->is_timeout = record->kind && find(line, TIMEOUT);
  if (record->kind)
    find_process(line, record);
}

bool igpu_hang_lines_add(struct igpu_hang_lines *lines,
                         const struct igpu_log_record *record) {
  const unsigned kind = 1U << record->kind;
  const uint64_t span_us =
      record->kind == IGPU_LOG_DUMP ? SAME_HANGS_DUMP_US : SAME_HANG_US;
  const bool is_new = !lines->kinds ||
                      record->time_us > lines->time_us + span_us ||
                      (lines->kinds & kind && record->kind != IGPU_LOG_JOB);
  if (is_new)
    *lines = (struct igpu_hang_lines){.time_us = record->time_us};
  lines->kinds |= kind;
  return is_new;
}

int igpu_kernel_log_open(bool with_past) {
  const int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0)
    return -errno;
  const bool fits = igpu_fd_may_keep(fd, IGPU_FD_OPTIONAL);
  if (fits && (with_past || lseek(fd, 0, SEEK_END) >= 0))
    return fd;
  const int code = fits ? -errno : -EMFILE;
  close(fd);
  return code;
}

int igpu_kernel_log_read(int fd, struct igpu_log_record *record) {
  char text[RECORD_SIZE];
  const ssize_t length = read(fd, text, sizeof text);
  if (length <= 0) /* a container may have /dev/null in its place */
    return length < 0 ? -errno : -ENODATA;
  igpu_log_record_parse(text, (size_t)length, record);
  return 0;
}
