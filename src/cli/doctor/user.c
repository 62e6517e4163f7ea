#include "cli/doctor/user.h"

#include "cli/ui/sudo.h"
#include "linux/files.h"
#include "linux/privilege.h"
#include "linux/process.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

const struct passwd *igpu_user_find(const char *name,
                                    struct igpu_error *error) {
  const struct passwd *user = getpwnam(name);
  char *end = NULL;
  const unsigned long uid = strtoul(name, &end, 10);
  if (!user && !*end && uid == (uid_t)uid)
    user = getpwuid((uid_t)uid);
  if (!user)
    igpu_fail(error, -ENOENT, "there is no user '%s'", name);
  return user;
}

static uint64_t capabilities_of(unsigned pid, uid_t uid) {
  static const char label[] = "\nCapEff:\t";
  char user[IGPU_NAME_SIZE], status[8192];
  if (igpu_process_user(pid, user) < 0 || strtoul(user, NULL, 10) != uid ||
      igpu_file_text(NULL, status, sizeof status, "/proc/%u/status", pid) < 0)
    return 0;
  const char *line = strstr(status, label);
  return line ? strtoull(line + strlen(label), NULL, 16) & igpu_capabilities()
              : 0;
}

/* As ambient ones, so that a sampler has them too. */
static int keep_capabilities(uint64_t mask) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  const uint32_t low = (uint32_t)mask, high = (uint32_t)(mask >> 32);
  struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
  long code = syscall(SYS_capset, &header, sets);
  for (unsigned long number = 0; code == 0 && number < 64; number++)
    if (mask >> number & 1)
      code = prctl(PR_CAP_AMBIENT, (unsigned long)PR_CAP_AMBIENT_RAISE, number,
                   0UL, 0UL);
  return (int)code;
}

int igpu_user_become(const struct passwd *user, unsigned pid,
                     struct igpu_error *error) {
  if (user->pw_uid == geteuid())
    return 0;
  const uint64_t mask = capabilities_of(pid, user->pw_uid);
  if (setenv("HOME", user->pw_dir, 1) < 0 || setgid(user->pw_gid) < 0 ||
      initgroups(user->pw_name, user->pw_gid) < 0 ||
      prctl(PR_SET_KEEPCAPS, mask ? 1UL : 0UL) < 0 ||
      setuid(user->pw_uid) < 0 || (mask && keep_capabilities(mask) < 0))
    return igpu_fail(error, -errno, "cannot become '%s': %m; --user needs %s",
                     user->pw_name,
                     igpu_is_ordinary_user() ? "root, so run this with sudo"
                                             : "CAP_SETUID and CAP_SETGID");
  return 0;
}
