#include "cli/collectd_conf/plugin_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* collectd compares the names case-blind. */
int igpu_plugin_dir_search(const char *folder, const char *plugin) {
  DIR *entries = opendir(folder);
  if (!entries)
    return -errno;
  const size_t length = strlen(plugin);
  int code = -ENOENT;
  for (const struct dirent *entry; code < 0 && (entry = readdir(entries));) {
    struct stat status;
    if (strncasecmp(entry->d_name, plugin, length) != 0 ||
        strcasecmp(entry->d_name + length, ".so") != 0)
      continue;
    if (fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) <
        0)
      code = -errno;
    else
      code = S_ISREG(status.st_mode) ? 0 : -EINVAL;
  }
  closedir(entries);
  return code;
}
