/* The locks through which the plugin and the commands take turns, and the
 * places where they are set. A lock belongs to an open file, not to a process,
 * and the kernel drops it however that process ends. */
#ifndef IGPU_LINUX_LOCKS_H
#define IGPU_LINUX_LOCKS_H

#include "base/base.h"

#include <errno.h>
#include <sys/stat.h>

#define IGPU_RUN_FOLDER "/run/collectd-intel-gpu"

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. Does not wait. */
int igpu_lock_set(int fd, uint64_t byte, short type);

/* 1 if another open file has a lock on that byte, 0 if not, or an errno. */
int igpu_lock_is_set(int fd, uint64_t byte);

/* These three return a descriptor or a negative errno. This one gives -EPERM if
 * anybody but its owner could put things into the folder. */
int igpu_run_folder_open(bool make, struct stat *status);

/* -EPERM for anything but a plain file with no other name, which belongs to
 * root or to the folder's owner. A new one has mode 0600. */
int igpu_run_file_open(int folder, uid_t owner, const char *name, int flags,
                       struct stat *status);

/* /run may be read-only, or have lost the folder. A GPU's folder in sysfs is
 * always there, so the locks that say "in use" are set on it. Any user can set
 * those. Closing the descriptor removes the mark. */
enum igpu_mark { IGPU_MARK_STREAM = 1, IGPU_MARK_USE };
int igpu_mark_set(const char *address, enum igpu_mark mark);

/* Where to look for the marks of others. */
struct igpu_mark_place {
  char path[64];
  char pattern[64]; /* for fnmatch: what a descriptor of it links to in /proc */
  uint64_t byte;
};

struct igpu_mark_place igpu_mark_place_in_sysfs(const char *address,
                                                enum igpu_mark mark);

/* `name` is that of a file in IGPU_RUN_FOLDER, or "" for the folder. */
struct igpu_mark_place igpu_mark_place_in_run(const char *name, uint64_t byte);

/* Also true if a shortage of descriptors or memory keeps that from being known.
 */
bool igpu_mark_place_is_locked(const struct igpu_mark_place *place);

/* True of an error from `open` that says nothing about the file. */
static inline bool igpu_is_shortage(int code) {
  return code == -ENFILE || code == -EMFILE || code == -ENOMEM;
}

#endif
