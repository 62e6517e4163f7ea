#include "device/kept.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The upper half of a daemon's usual 1024 descriptors is left to the others. */
enum { HIGHEST_KEPT_FD = 511 };

static _Thread_local struct igpu_kept *current;

/* Rounds read in much the same order, so the search starts at the last hit. */
static struct igpu_kept_file *find(struct igpu_kept *kept, const char *path) {
  for (size_t tried = 0; tried < kept->count; tried++) {
    struct igpu_kept_file *file = &kept->files[kept->next++ % kept->count];
    if (strcmp(file->path, path) == 0)
      return file;
  }
  return NULL;
}

static bool keep(struct igpu_kept *kept, const char *path, int fd) {
  if (kept->count == IGPU_MAX_KEPT || fd > HIGHEST_KEPT_FD)
    return false;
  char *copy = strdup(path);
  if (copy)
    kept->files[kept->count++] = (struct igpu_kept_file){copy, fd, true};
  return copy != NULL;
}

static void drop(struct igpu_kept *kept, struct igpu_kept_file *file) {
  close(file->fd);
  free(file->path);
  *file = kept->files[--kept->count];
}

static ssize_t read_from_start(int fd, char *bytes, size_t size) {
  const ssize_t length = TEMP_FAILURE_RETRY(pread(fd, bytes, size, 0));
  return length < 0 ? -errno : length;
}

ssize_t igpu_kept_read(const char *path, char *bytes, size_t size) {
  /* A path in /proc may stand for another process by the next round. */
  struct igpu_kept *kept = strncmp(path, "/sys/", 5) == 0 ? current : NULL;
  struct igpu_kept_file *file = kept ? find(kept, path) : NULL;
  if (file) {
    file->used = true;
    const ssize_t length = read_from_start(file->fd, bytes, size);
    if (length < 0)
      drop(kept, file);
    if (length != -ENODEV) /* or else the path may have a new file by now */
      return length;
  }
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return -errno;
  const ssize_t length = read_from_start(fd, bytes, size);
  if (length < 0 || !kept || !keep(kept, path, fd))
    close(fd);
  return length;
}

void igpu_kept_begin(struct igpu_kept *kept) {
  for (size_t i = 0; i < kept->count; i++)
    kept->files[i].used = false;
  kept->next = 0;
  current = kept;
}

void igpu_kept_end(struct igpu_kept *kept) {
  current = NULL;
  for (size_t i = kept->count; i-- > 0;)
    if (!kept->files[i].used)
      drop(kept, &kept->files[i]);
}

void igpu_kept_release(struct igpu_kept *kept) {
  while (kept->count > 0)
    drop(kept, &kept->files[kept->count - 1]);
}
