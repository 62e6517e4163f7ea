#include "linux/opener.h"

#include "base/text.h"
#include "linux/files.h"
#include "linux/process.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The text is the call's number in decimal, and its arguments in hexadecimal.
 * Only `open` and `openat` have their flags among those. */
static enum igpu_opening parse_call(const char *text) {
  uint64_t words[4] = {0};
  for (size_t i = 0; i < IGPU_COUNT(words); i++) {
    const size_t used =
        igpu_text_number(text, strlen(text), i ? 16 : 10, &words[i]);
    if (used == 0 || text[used] != ' ')
      return IGPU_OPENING_UNKNOWN;
    text += used + 1;
  }
  size_t flags_at = words[0] == SYS_openat ? 3 : 0;
#ifdef SYS_open
  if (words[0] == SYS_open)
    flags_at = 2;
#endif
  if (flags_at == 0)
    return IGPU_OPENING_NOTHING;
  return (words[flags_at] & O_ACCMODE) == O_RDONLY ? IGPU_OPENING_TO_READ
                                                   : IGPU_OPENING_TO_WRITE;
}

enum igpu_opening igpu_opener_call(unsigned thread, unsigned patience_ms) {
  for (unsigned waited_ms = 0; thread != 0; waited_ms++) {
    char text[256];
    const int code =
        igpu_file_text(NULL, text, sizeof text, "/proc/%u/syscall", thread);
    if (code < 0)
      return igpu_process_gone(code) ? IGPU_OPENING_NOTHING
                                     : IGPU_OPENING_UNKNOWN;
    if (strcmp(text, "running") != 0 || waited_ms == patience_ms)
      return parse_call(text);
    poll(NULL, 0, 1);
  }
  return IGPU_OPENING_UNKNOWN;
}

bool igpu_opener_is_ours(unsigned thread) {
  return thread != 0 && syscall(SYS_tgkill, getpid(), (pid_t)thread, 0) == 0;
}

struct search {
  unsigned thread;
  uint64_t inode;
};

/* The link is read first, since `stat` can block on a network's file. */
static int is_wanted(void *context, const struct dirent *entry) {
  const struct search *search = context;
  char link[sizeof "/proc/4294967295/fd/" + sizeof entry->d_name];
  snprintf(link, sizeof link, "/proc/%u/fd/%s", search->thread, entry->d_name);
  char target[256] = "";
  if (readlink(link, target, sizeof target - 1) < 0)
    return errno == ENOENT ? 0 : -errno;
  if (!strstr(target, "/bus/pci/drivers/") && !strstr(target, "/devices/pci"))
    return 0;
  uint64_t inode = 0;
  const int code = igpu_file_exists(&inode, "%s", link);
  return code <= 0 ? code : inode == search->inode;
}

int igpu_opener_holds(unsigned thread, uint64_t inode) {
  if (thread == 0)
    return -EACCES;
  struct search search = {thread, inode};
  const int code = igpu_file_list(is_wanted, &search, "/proc/%u/fd", thread);
  return igpu_process_gone(code) ? 0 : code;
}
