#include "linux/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int igpu_lock_set(int fd, uint64_t byte, short type) {
  struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};
  return fcntl(fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

int igpu_lock_is_set(int fd, uint64_t byte) {
  struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1};
  return fcntl(fd, F_OFD_GETLK, &lock) < 0 ? -errno : lock.l_type != F_UNLCK;
}

static int give_up(int fd, int code) {
  close(fd);
  return code;
}

int igpu_run_folder_open(bool make, struct stat *status) {
  const bool made = make && mkdir(IGPU_RUN_FOLDER, 0755) == 0;
  const int cause = make && !made && errno != EEXIST ? -errno : 0;
  const int fd =
      open(IGPU_RUN_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0)
    return errno == ENOENT && cause ? cause : -errno;
  if ((made && fchmod(fd, 0755) < 0) || fstat(fd, status) < 0)
    return give_up(fd, -errno);
  return status->st_mode & (S_IWGRP | S_IWOTH) ? give_up(fd, -EPERM) : fd;
}

int igpu_run_file_open(int folder, uid_t owner, const char *name, int flags,
                       struct stat *status) {
  const int fd =
      openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (fd < 0)
    return -errno;
  if (fstat(fd, status) < 0)
    return give_up(fd, -errno);
  if (!S_ISREG(status->st_mode) || status->st_nlink != 1 ||
      (status->st_uid != 0 && status->st_uid != owner))
    return give_up(fd, -EPERM);
  return fd;
}

struct igpu_mark_place igpu_mark_place_in_sysfs(const char *address,
                                                enum igpu_mark mark) {
  struct igpu_mark_place place = {.byte = mark};
  snprintf(place.path, sizeof place.path, "/sys/bus/pci/devices/%s", address);
  snprintf(place.pattern, sizeof place.pattern, "/sys/*/%s", address);
  return place;
}

struct igpu_mark_place igpu_mark_place_in_run(const char *name, uint64_t byte) {
  struct igpu_mark_place place = {.byte = byte};
  snprintf(place.path, sizeof place.path, IGPU_RUN_FOLDER "%s%s",
           *name ? "/" : "", name);
  memcpy(place.pattern, place.path, sizeof place.pattern);
  return place;
}

static int open_place(const struct igpu_mark_place *place) {
  const int fd = open(place->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return fd < 0 ? -errno : fd;
}

int igpu_mark_set(const char *address, enum igpu_mark mark) {
  const struct igpu_mark_place place = igpu_mark_place_in_sysfs(address, mark);
  const int fd = open_place(&place);
  if (fd >= 0)
    igpu_lock_set(fd, mark, F_RDLCK);
  return fd;
}

bool igpu_mark_place_is_locked(const struct igpu_mark_place *place) {
  const int fd = open_place(place);
  if (fd < 0)
    return igpu_is_shortage(fd);
  const bool is_locked = igpu_lock_is_set(fd, place->byte) > 0;
  close(fd);
  return is_locked;
}
