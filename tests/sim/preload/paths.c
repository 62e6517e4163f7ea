/* Which paths belong to the machine, and the calls that only need that. */
#include "preload.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/xattr.h>

static const struct page no_machine;
const volatile struct page *page = &no_machine;
char sim_root[80];

__attribute__((constructor)) static void attach(void) {
  const char *root = getenv("IGPU_SIM");
  if (root == NULL)
    return;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/page", root);
  const int fd = REAL(open)(path, O_RDONLY | O_CLOEXEC);
  const void *shared = mmap(NULL, sizeof *page, PROT_READ, MAP_SHARED, fd, 0);
  if (shared == MAP_FAILED || strlen(root) >= sizeof sim_root) {
    /* Going on would show the program the host's GPUs. */
    fprintf(stderr, "no simulated machine at %s\n", root);
    _exit(125);
  }
  REAL(close)(fd);
  page = shared;
  snprintf(sim_root, sizeof sim_root, "%s", root);
}

/* What follows `folder` in `path`, or NULL if the path lies elsewhere. */
static const char *below(const char *path, const char *folder) {
  const size_t length = strlen(folder);
  if (strncmp(path, folder, length) != 0)
    return NULL;
  return path[length] == '\0' || path[length] == '/' ? path + length : NULL;
}

static bool exists(const char *path) {
  const int saved_errno = errno;
  struct stat st;
  const bool found = REAL(lstat)(path, &st) == 0;
  errno = saved_errno;
  return found;
}

/* Process entries come from the tree alone, except the caller's own. Any other
 * file of /proc comes from the tree if it is there. */
static bool redirect_proc(const char *rest, char buffer[PATH_MAX]) {
  const char *own = below(rest, "/self");
  if (own != NULL) {
    snprintf(buffer, PATH_MAX, "%s/self%s", sim_root, own);
    return own[0] != '\0' && own[1] != '\0' && exists(buffer);
  }
  snprintf(buffer, PATH_MAX, "%s/fs/proc%s", sim_root, rest);
  if (rest[0] == '\0' || rest[1] == '\0')
    return !page->real_proc;
  if (isdigit((unsigned char)rest[1]))
    return !page->real_proc &&
           (strtol(rest + 1, NULL, 10) != getpid() || exists(buffer));
  return below(rest, "/sys/dev") != NULL ||
         below(rest, "/sys/net/core/netdev_max_backlog") != NULL ||
         exists(buffer);
}

static bool redirect_absolute(const char *path, char buffer[PATH_MAX]) {
  static const char *const folders[] = {"/sys",
                                        "/dev/dri",
                                        "/dev/kmsg",
                                        "/boot",
                                        "/etc/collectd",
                                        "/etc/collectd.conf",
                                        "/etc/intel-gpu-metrics.conf",
                                        "/etc/os-release",
                                        "/usr/lib/os-release",
                                        "/run/udev",
                                        "/run/collectd-intel-gpu",
                                        "/run/containers",
                                        "/var/lib/containers",
                                        "/var/lib/docker",
                                        "/var/log/containers",
                                        "/var/log/pods"};
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
    if (below(path, folders[i]) != NULL)
      return snprintf(buffer, PATH_MAX, "%s/fs%s", sim_root, path) < PATH_MAX;
  }
  if (strcmp(path, "/etc/passwd") == 0)
    return snprintf(buffer, PATH_MAX, "%s/fs%s", sim_root, path) > 0 &&
           exists(buffer);
  const char *rest = below(path, "/proc");
  return rest != NULL && redirect_proc(rest, buffer);
}

/* libudev walks down from "/" one component at a time. */
static bool redirect_step(int dirfd, const char *path, char buffer[PATH_MAX]) {
  if (dirfd < 0 || (below(path, "sys") == NULL && below(path, "dri") == NULL))
    return false;
  char link[32];
  char folder[8] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", dirfd);
  const ssize_t length = REAL(readlink)(link, folder, sizeof folder - 1);
  if (length <= 0)
    return false;
  char whole[PATH_MAX];
  snprintf(whole, sizeof whole, "%s/%s", length == 1 ? "" : folder, path);
  return redirect_absolute(whole, buffer);
}

const char *redirect(int dirfd, const char *path, char buffer[PATH_MAX]) {
  if (sim_root[0] == '\0' || path == NULL)
    return path;
  const bool ours = path[0] == '/' ? redirect_absolute(path, buffer)
                                   : redirect_step(dirfd, path, buffer);
  return ours ? buffer : path;
}

/* The name under which the program knows a path of the tree. */
static const char *undirect(const char *path) {
  const char *rest = sim_root[0] == '\0' ? NULL : below(path, sim_root);
  const char *inside = rest == NULL ? NULL : below(rest, "/fs");
  return inside == NULL ? path : inside;
}

HOOK ssize_t readlinkat(int dirfd, const char *path, char *out, size_t size) {
  char target[PATH_MAX];
  const ssize_t length =
      REAL(readlinkat)(dirfd, AT(dirfd, path), target, sizeof target - 1);
  if (length < 0)
    return length;
  target[length] = '\0';
  const char *seen = undirect(target);
  const size_t used = strnlen(seen, size);
  memcpy(out, seen, used);
  return (ssize_t)used;
}

HOOK ssize_t readlink(const char *path, char *out, size_t size) {
  return readlinkat(AT_FDCWD, path, out, size);
}

HOOK char *realpath(const char *path, char *out) {
  char resolved[PATH_MAX];
  if (REAL(realpath)(PATH(path), resolved) == NULL)
    return NULL;
  const char *seen = undirect(resolved);
  return out == NULL ? strdup(seen) : memcpy(out, seen, strlen(seen) + 1);
}

HOOK char *canonicalize_file_name(const char *path) {
  return realpath(path, NULL);
}

FORTIFIED(char *, __realpath_chk, (const char *path, char *out, size_t room),
          fitting(PATH_MAX, room) ? realpath(path, out) : NULL)
FORTIFIED(ssize_t, __readlink_chk,
          (const char *path, char *out, size_t size, size_t room),
          readlink(path, out, fitting(size, room)))
FORTIFIED(ssize_t, __readlinkat_chk,
          (int dirfd, const char *path, char *out, size_t size, size_t room),
          readlinkat(dirfd, path, out, fitting(size, room)))

#define FORWARD(name, parameters, ...)                                         \
  HOOK int name parameters { return REAL(name)(__VA_ARGS__); }

FORWARD(access, (const char *path, int how), PATH(path), how)
FORWARD(euidaccess, (const char *path, int how), PATH(path), how)
FORWARD(inotify_add_watch, (int fd, const char *path, uint32_t mask), fd,
        PATH(path), mask)
FORWARD(chdir, (const char *path), PATH(path))
FORWARD(mkdirat, (int dirfd, const char *path, mode_t mode), dirfd,
        AT(dirfd, path), mode)
FORWARD(rmdir, (const char *path), PATH(path))
FORWARD(unlink, (const char *path), PATH(path))
FORWARD(unlinkat, (int dirfd, const char *path, int flags), dirfd,
        AT(dirfd, path), flags)
FORWARD(rename, (const char *from, const char *to), PATH(from), PATH(to))
FORWARD(chmod, (const char *path, mode_t mode), PATH(path), mode)
FORWARD(chown, (const char *path, uid_t user, gid_t group), PATH(path), user,
        group)
FORWARD(lchown, (const char *path, uid_t user, gid_t group), PATH(path), user,
        group)

HOOK int faccessat(int dirfd, const char *path, int how, int flags) {
  const int code = REAL(faccessat)(dirfd, AT(dirfd, path), how, flags);
  if (code < 0 || sim_root[0] == '\0' || how == F_OK ||
      below(path, "/dev/dri") == NULL)
    return code;
  return (int)libc_result(sim_call(
      &(struct sim_call){.op = "access", .in = path, .in_size = strlen(path)}));
}

HOOK ssize_t getxattr(const char *path, const char *name, void *out,
                      size_t size) {
  return REAL(getxattr)(PATH(path), name, out, size);
}

HOOK ssize_t lgetxattr(const char *path, const char *name, void *out,
                       size_t size) {
  return REAL(lgetxattr)(PATH(path), name, out, size);
}

#define SCANDIR(name, entry)                                                   \
  FORWARD(name,                                                                \
          (const char *path, struct entry ***list,                             \
           int (*keep)(const struct entry *),                                  \
           int (*order)(const struct entry **, const struct entry **)),        \
          PATH(path), list, keep, order)

SCANDIR(scandir, dirent)
SCANDIR(scandir64, dirent64)

/* A sanitizer makes the folder of its reports as it starts. */
EARLY HOOK int mkdir(const char *path, mode_t mode) {
  return REAL(mkdir)(sim_root[0] == '\0' ? path : PATH(path), mode);
}
