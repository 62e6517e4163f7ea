#include "ledger/folder.h"

#include "ledger/schema.h"
#include "ledger/sqlite.h"
#include "linux/fd_budget.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A command that tests the lock holds it for a moment. */
enum { LOCK_TRIES = 10, LOCK_PAUSE_US = 20000 };

/* SQLite's smallest page, of which the first starts with the file's header. */
struct first_page {
  char magic[16];
  char before_version[44];
  uint32_t user_version, vacuum_mode, application_id;
  char rest[440];
};

static char *joined(const char *start, const char *separator, const char *end) {
  char *text = NULL;
  return asprintf(&text, "%s%s%s", start, separator, end) < 0 ? NULL : text;
}

bool igpu_ledger_folder_init(struct igpu_ledger_folder *self,
                             const char *ledger) {
  char here[PATH_MAX];
  *self = (struct igpu_ledger_folder){.lock_fd = -1};
  if (*ledger == '/')
    self->ledger = strdup(ledger);
  else
    self->ledger = joined(getcwd(here, sizeof here) ? here : ".", "/", ledger);
  if (!self->ledger)
    return false;
  const size_t length = (size_t)(strrchr(self->ledger, '/') - self->ledger);
  self->path = strndup(self->ledger, length + 1);
  self->lock = joined(self->ledger, "", IGPU_LEDGER_LOCK_SUFFIX);
  self->request = joined(self->ledger, "", IGPU_LEDGER_SYNC_SUFFIX);
  return self->path && self->lock && self->request;
}

/* `path` ends in a slash. */
static int make_folders(const char *path) {
  char part[PATH_MAX];
  for (const char *end = path; (end = strchr(end + 1, '/'));) {
    snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
    if (mkdir(part, 0700) == 0 ? chmod(part, 0700) < 0 : errno != EEXIST)
      return -errno;
  }
  return 0;
}

/* Opens or makes a plain file of root, this user or the folder's owner. */
static int open_plain(const char *path, int access, uid_t folder_owner,
                      struct stat *status) {
  const int fd =
      open(path, access | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (fd < 0)
    return errno == EISDIR ? IGPU_LEDGER_NOT_PLAIN : -errno;
  if (fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
      (status->st_uid == 0 || status->st_uid == geteuid() ||
       status->st_uid == folder_owner))
    return fd;
  close(fd);
  return IGPU_LEDGER_NOT_PLAIN;
}

/* An empty file may just have been made, under any umask. */
static int make_private(int fd, const struct stat *status) {
  const mode_t mode = status->st_mode & 0777;
  const bool is_wrong = status->st_size ? (mode & 0077) != 0 : mode != 0600;
  return is_wrong && fchmod(fd, 0600) < 0 ? -errno : 0;
}

static void unlock(struct igpu_ledger_folder *self) {
  if (self->lock_fd >= 0)
    close(self->lock_fd);
  self->lock_fd = -1;
}

/* A lock on a file that has been deleted keeps nobody out. */
static int lock(struct igpu_ledger_folder *self, uid_t folder_owner) {
  struct stat held, named = {0};
  if (self->lock_fd >= 0 && fstat(self->lock_fd, &held) == 0 &&
      lstat(self->lock, &named) == 0 && held.st_dev == named.st_dev &&
      held.st_ino == named.st_ino)
    return 0;
  unlock(self);
  const int fd = open_plain(self->lock, O_RDWR, folder_owner, &named);
  if (fd < 0)
    return fd;
  self->lock_fd = fd;
  int code = make_private(fd, &named);
  for (int tries = 1; code == 0 && flock(fd, LOCK_EX | LOCK_NB) < 0; tries++)
    if (errno == EWOULDBLOCK && tries < LOCK_TRIES)
      usleep(LOCK_PAUSE_US);
    else
      code = errno == EWOULDBLOCK ? IGPU_LEDGER_TAKEN : -errno;
  if (code < 0)
    unlock(self);
  return code;
}

/* SQLite is not asked: it would roll back or checkpoint another's database. It
 * does judge one without the magic, which its journal may yet repair. */
static int check_header(int fd) {
  struct first_page page;
  const ssize_t length = pread(fd, &page, sizeof page, 0);
  if (length <= 0)
    return length < 0 ? -errno : 0;
  if ((size_t)length < sizeof page)
    return IGPU_LEDGER_DAMAGED;
  if (memcmp(page.magic, "SQLite format 3", sizeof page.magic) != 0)
    return 0;
  if (be32toh(page.application_id) != IGPU_LEDGER_APPLICATION_ID)
    return IGPU_LEDGER_FOREIGN;
  return be32toh(page.user_version) > IGPU_LEDGER_VERSION ? IGPU_LEDGER_TOO_NEW
                                                          : 0;
}

int igpu_ledger_folder_prepare(struct igpu_ledger_folder *self) {
  struct stat folder, file = {0};
  int code = stat(self->path, &folder) == 0 ? 0 : make_folders(self->path);
  if (code == 0)
    code = stat(self->path, &folder) < 0 ? -errno : lock(self, folder.st_uid);
  if (code < 0)
    return code;
  const int fd = open_plain(self->ledger, O_RDONLY, folder.st_uid, &file);
  if (fd < 0)
    return fd;
  code = check_header(fd);
  if (code == 0)
    code = make_private(fd, &file);
  else if (code == IGPU_LEDGER_DAMAGED)
    make_private(fd, &file);
  close(fd);
  return code;
}

/* Whoever else might take the free name would need the lock. */
int igpu_ledger_folder_set_aside(const struct igpu_ledger_folder *self,
                                 struct igpu_error *notice) {
  char journal[PATH_MAX], aside[PATH_MAX], aside_journal[PATH_MAX];
  struct stat status;
  unsigned number = 0;
  do {
    snprintf(aside, PATH_MAX, "%s" IGPU_LEDGER_DAMAGED_SUFFIX "%u",
             self->ledger, ++number);
    snprintf(aside_journal, PATH_MAX,
             "%s" IGPU_LEDGER_DAMAGED_SUFFIX "%u-journal", self->ledger,
             number);
  } while (lstat(aside, &status) == 0 || lstat(aside_journal, &status) == 0);
  snprintf(journal, PATH_MAX, "%s-journal", self->ledger);
  if ((rename(journal, aside_journal) < 0 && errno != ENOENT) ||
      rename(self->ledger, aside) < 0)
    return -errno;
  return igpu_fail(notice, 0,
                   "%s is damaged, so it is set aside as %s and a new one is "
                   "begun; check the disk, and salvage its rows with sqlite3's "
                   ".dump",
                   self->ledger, strrchr(aside, '/') + 1);
}

static bool is_same_request(const struct stat *a, const struct stat *b) {
  return a->st_ino == b->st_ino && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
         a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

bool igpu_ledger_folder_notice_request(struct igpu_ledger_folder *self,
                                       bool is_touched) {
  struct stat now;
  if (lstat(self->request, &now) < 0 ||
      (!is_touched && is_same_request(&now, &self->noticed)))
    return false;
  self->noticed = now;
  return true;
}

void igpu_ledger_folder_answer_request(struct igpu_ledger_folder *self) {
  struct stat now;
  if (lstat(self->request, &now) == 0 &&
      is_same_request(&now, &self->noticed) && unlink(self->request) == 0)
    self->noticed = (struct stat){0};
}

static const char *cause_of(int code) {
  switch (code) {
  case IGPU_LEDGER_DAMAGED:
    return "it is damaged; check the disk";
  case IGPU_LEDGER_FOREIGN:
    return "it is another program's database; name another file with Ledger";
  case IGPU_LEDGER_TOO_NEW:
    return "it is from a later version of this plugin; upgrade, or name "
           "another file with Ledger";
  case IGPU_LEDGER_NOT_PLAIN:
    return "it or its " IGPU_LEDGER_LOCK_SUFFIX " file is a link, another "
           "user's or not a plain file; remove that, or name another file with "
           "Ledger";
  case IGPU_LEDGER_TAKEN:
    return "another collectd or export keeps this ledger; stop that one, or "
           "name another "
           "file with Ledger";
  case IGPU_LEDGER_LOCKED:
    return "another program has it locked; end that program's transaction";
  case IGPU_LEDGER_HUNG:
    return "a write has not returned; look for a slow disk or a file system "
           "that hangs, or name another file with Ledger";
  case IGPU_LEDGER_NO_LIBRARY:
    return IGPU_SQLITE_LIBRARY " of SQLite 3.24 or later is missing; install "
                               "the package that has it";
  default:
    return NULL;
  }
}

static const char *fix_for(int code) {
  switch (-code) {
  case ENOSPC:
  case EDQUOT:
    return "make room on the disk";
  case EFBIG:
    return "raise the limit on the size of files (LimitFSIZE)";
  case EACCES:
  case EPERM:
  case EROFS:
    return "it or its folder is read-only to collectd: make both writable, or "
           "name another file with Ledger";
  case EMFILE:
  case ENFILE:
    return IGPU_FD_REMEDY;
  case ENOMEM:
    return "free some or raise the memory limit";
  default:
    return "check the path and the disk, or name another file with Ledger";
  }
}

void igpu_ledger_folder_explain(const struct igpu_ledger_folder *self, int code,
                                struct igpu_error *error) {
  const char *cause = cause_of(code);
  if (cause)
    igpu_fail(error, code, "cannot write %s: %s", self->ledger, cause);
  else
    igpu_fail(error, code, "cannot write %s: %m; %s", self->ledger,
              fix_for(code));
}

void igpu_ledger_folder_release(struct igpu_ledger_folder *self) {
  unlock(self);
  free(self->path);
  free(self->ledger);
  free(self->lock);
  free(self->request);
}
