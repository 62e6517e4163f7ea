#include "device/release.h"

#include "base/text.h"
#include "linux/fd_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { END_DIGITS = 20 };

struct path {
  char text[sizeof IGPU_RUN_FOLDER "/.4294967295.release" + IGPU_ADDRESS_SIZE];
};

static struct path path_of(const char *address, unsigned number) {
  struct path path;
  if (number == 0)
    snprintf(path.text, sizeof path.text, IGPU_RUN_FOLDER "/%s.release",
             address);
  else
    snprintf(path.text, sizeof path.text, IGPU_RUN_FOLDER "/%s.%u.release",
             address, number);
  return path;
}

static int open_request(const struct path *path, int flags) {
  struct stat status;
  const int folder = igpu_run_folder_open(flags & O_CREAT, &status);
  if (folder < 0)
    return folder;
  const int fd =
      igpu_run_file_open(folder, status.st_uid,
                         path->text + sizeof IGPU_RUN_FOLDER, flags, &status);
  close(folder);
  return fd;
}

/* The byte of the folder in /run that stands for a GPU. */
static uint64_t byte_of(const char *address) {
  struct igpu_pci_address pci = {0};
  igpu_pci_address_parse(address, &pci);
  return igpu_pci_address_rank(&pci);
}

/* A time of CLOCK_BOOTTIME, or 0. */
static uint64_t end_ns(int request) {
  char text[END_DIGITS];
  uint64_t ns = 0;
  if (pread(request, text, sizeof text, 0) == sizeof text)
    igpu_text_number(text, sizeof text, 10, &ns);
  return ns;
}

/* Everybody may read the file, so only a write lock counts. One that others
 * could have put there is no request. */
static bool holds(const struct path *path) {
  const int fd = open_request(path, O_RDONLY);
  if (fd < 0)
    return fd != -ENOENT && fd != -EPERM && fd != -ELOOP && fd != -ENOTDIR;
  struct flock lock = {.l_type = F_RDLCK};
  const bool is_requested = fcntl(fd, F_OFD_GETLK, &lock) < 0 ||
                            lock.l_type != F_UNLCK ||
                            end_ns(fd) > igpu_clock_ns(CLOCK_BOOTTIME);
  close(fd);
  return is_requested;
}

/* `access` needs no descriptor, so a lack of those invents no request. */
bool igpu_release_is_requested(const char *address) {
  for (unsigned number = 0;; number++) {
    const struct path path = path_of(address, number);
    if (access(path.text, F_OK) < 0)
      return igpu_is_shortage(-errno);
    if (holds(&path))
      return true;
  }
}

static bool keep(struct igpu_use *use, int fd) {
  const bool fits = fd >= 0 && igpu_fd_may_keep(fd, IGPU_FD_ESSENTIAL);
  if (fits)
    use->fds[use->count++] = fd;
  else if (fd >= 0)
    close(fd);
  return fits;
}

bool igpu_use_begin(struct igpu_use *use, const char *address) {
  *use = (struct igpu_use){0};
  use->is_marked = keep(use, igpu_mark_set(address, IGPU_MARK_USE));
  struct stat status;
  const int folder = igpu_run_folder_open(false, &status);
  if (keep(use, folder))
    igpu_lock_set(folder, byte_of(address), F_RDLCK);
  return !igpu_release_is_requested(address);
}

void igpu_use_end(struct igpu_use *use) {
  while (use->count > 0)
    close(use->fds[--use->count]);
  use->is_marked = false;
}

void igpu_use_places(const char *address,
                     struct igpu_mark_place places[IGPU_USE_MARKS]) {
  places[0] = igpu_mark_place_in_sysfs(address, IGPU_MARK_USE);
  places[1] = igpu_mark_place_in_run("", byte_of(address));
}

/* -EAGAIN if somebody else has a lock on it. */
static int lock_request(const struct path *path) {
  const int fd = open_request(path, O_RDWR | O_CREAT);
  if (fd < 0)
    return fd;
  int code = igpu_lock_set(fd, 0, F_WRLCK);
  if (code == 0 && fchmod(fd, 0644) < 0)
    code = -errno;
  if (code == 0)
    return fd;
  close(fd);
  return code;
}

int igpu_release_request(const char *address, struct igpu_error *error) {
  struct path path;
  int fd = -EAGAIN;
  for (unsigned number = 0; fd == -EAGAIN; number++) {
    path = path_of(address, number);
    fd = lock_request(&path);
  }
  if (fd >= 0)
    return fd;
  if (fd == -EACCES && geteuid() != 0)
    return igpu_fail(error, fd, "only root may release a GPU; use sudo");
  return igpu_fail(error, fd,
                   "cannot lock %s: %m; it must be a plain file, in a folder "
                   "that only its owner can write. Else stop collectd instead",
                   path.text);
}

int igpu_release_extend(int request, uint64_t duration_ns,
                        struct igpu_error *error) {
  const uint64_t wanted_ns = igpu_clock_ns(CLOCK_BOOTTIME) + duration_ns;
  char text[END_DIGITS + 2];
  snprintf(text, sizeof text, "%0*" PRIu64 "\n", END_DIGITS, wanted_ns);
  if (wanted_ns > end_ns(request) && pwrite(request, text, strlen(text), 0) < 0)
    return igpu_fail(error, -errno,
                     "cannot write to " IGPU_RUN_FOLDER
                     ": %m; make room there, or give a COMMAND");
  return 0;
}
