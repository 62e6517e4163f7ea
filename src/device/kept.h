/* Keeps the sysfs files of a repeated round of reads open, which makes each
 * read one system call in place of three, with no path to walk. An open file
 * holds nothing of its device, and fails with ENODEV once that has gone. */
#ifndef IGPU_DEVICE_KEPT_H
#define IGPU_DEVICE_KEPT_H

#include "core/base.h"

#include <sys/types.h>

enum { IGPU_MAX_KEPT = 64 };

/* A zeroed struct holds nothing. */
struct igpu_kept {
  size_t count, next;
  struct igpu_kept_file {
    char *path;
    int fd;
    bool used;
  } files[IGPU_MAX_KEPT];
};

/* Between these two, the calling thread's reads go through `kept`. The end
 * closes the files that the round has not read. */
void igpu_kept_begin(struct igpu_kept *kept);
void igpu_kept_end(struct igpu_kept *kept);

void igpu_kept_release(struct igpu_kept *kept);

/* One read from the start of any file, in a round or outside one. Returns the
 * length or a negative errno. */
ssize_t igpu_kept_read(const char *path, char *bytes, size_t size);

#endif
