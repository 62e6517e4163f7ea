/* The files in sysfs with which a GPU is unbound, removed or reconfigured. */
#ifndef IGPU_DEVICE_GUARD_FILES_H
#define IGPU_DEVICE_GUARD_FILES_H

#include "base/error.h"
#include "device/device.h"

enum { IGPU_MAX_GUARD_FILES = 32 };

struct igpu_guard_files {
  size_t count;
  struct igpu_guard_file {
    char path[384];
    uint64_t inode;
    bool is_readable; /* the others can only be written */
  } items[IGPU_MAX_GUARD_FILES];
};

/* Finds them in the host's own sysfs, and does not wake the GPU. The codes are
 * those of igpu_guard_arm. */
int igpu_guard_files_find(struct igpu_guard_files *files,
                          const struct igpu_device *device,
                          struct igpu_error *error);

/* Marks a file for a fanotify group, and makes sure that it is still the one
 * that was found. */
int igpu_guard_file_mark(const struct igpu_guard_file *file, int group,
                         struct igpu_error *error);

#endif
