#include "device/guard_files.h"

#include "device/driver.h"
#include "linux/fanotify_group.h"
#include "linux/files.h"
#include "linux/process.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HOST_SYSFS "/proc/1/root/sys"

enum { FOLDER_SIZE = 320 };

/* Each network namespace has a sysfs with inodes of its own, and a mark on one
 * says nothing of the others. This sysctl exists only in the host's. */
static int find_sysfs(const char **root, struct igpu_error *error) {
  *root = "/sys";
  int code = igpu_file_exists(NULL, "/proc/sys/net/core/netdev_max_backlog");
  if (code > 0)
    return 0;
  *root = HOST_SYSFS;
  if (code == 0 && (code = igpu_process_sees_host()) == 0)
    return igpu_fail(error, -EXDEV,
                     "this process has a network namespace of its own, from "
                     "which the host's unbinds cannot be seen; give it the "
                     "host's network or the host's PIDs");
  if (code > 0 && (code = igpu_file_exists(NULL, "%s/bus", *root)) > 0)
    return 0;
  return igpu_fail(error, code < 0 ? code : -ENOENT,
                   "the host's sysfs cannot be reached as %s (%m); grant "
                   "CAP_SYS_PTRACE, or give this process the host's network",
                   *root);
}

/* The kernel opens a guarded file in our name for each event, and fails the
 * other program's open if it may not. The profiles of container runtimes forbid
 * writing to sysfs, and there is no harmless way to try that. */
static int check_apparmor(struct igpu_error *error) {
  char label[256];
  if (igpu_file_text(NULL, label, sizeof label, "/proc/%u/attr/current",
                     igpu_process_self()) < 0 ||
      !strstr(label, " (enforce)"))
    return 0;
  return igpu_fail(error, -EACCES,
                   "under an AppArmor profile, watching for an unbind can make "
                   "it fail; run this process unconfined (--security-opt "
                   "apparmor=unconfined)");
}

/* The kernel takes `remove` away first, and then the device. */
static int explain(int code, const char *path, struct igpu_error *error) {
  if (code == -ENOENT)
    return igpu_fail(error, -EBUSY,
                     "%s has just gone, so the GPU is being removed", path);
  const char *remedy = "see the kernel log";
  if (code == -EACCES || code == -EPERM)
    remedy = "grant CAP_DAC_READ_SEARCH, and allow that in any security module";
  else if (code == -EINVAL)
    remedy = "use a kernel with CONFIG_FANOTIFY_ACCESS_PERMISSIONS";
  else if (code == -ENOSPC)
    remedy = "raise the sysctl fs.fanotify.max_user_marks";
  return igpu_fail(error, code, "%s cannot be watched (%m); %s", path, remedy);
}

/* Only some GPUs have the readable files. */
static int add(struct igpu_guard_files *files, const char *folder,
               const char *name, bool is_readable, struct igpu_error *error) {
  if (files->count == IGPU_COUNT(files->items))
    return igpu_past_limit(error, "%d bridges and GTs for one GPU",
                           IGPU_MAX_GUARD_FILES - 3);
  struct igpu_guard_file *file = &files->items[files->count];
  snprintf(file->path, sizeof file->path, "%s/%s", folder, name);
  file->is_readable = is_readable;
  const int code = igpu_file_exists(&file->inode, "%s", file->path);
  if (code < 0 || (code == 0 && !is_readable))
    return explain(code < 0 ? code : -ENOENT, file->path, error);
  files->count += (size_t)code;
  return 0;
}

static int add_function(struct igpu_guard_files *files, const char *folder,
                        const char *address, struct igpu_error *error) {
  char text[16];
  const int code =
      igpu_file_text(NULL, text, sizeof text, "%s/removable", folder);
  if (code < 0 && code != -ENOENT && code != -ENODEV)
    return explain(code, folder, error);
  if (strcmp(text, "removable") == 0)
    return igpu_fail(error, -ENOTSUP,
                     "%s is removable, and nothing announces the pulling of a "
                     "cable; put the GPU in an internal slot",
                     address);
  return add(files, folder, "remove", false, error);
}

/* The GPU's link leads through each bridge above it. */
static int add_functions(struct igpu_guard_files *files, const char *root,
                         const struct igpu_device *device,
                         struct igpu_error *error) {
  char target[FOLDER_SIZE - sizeof HOST_SYSFS] = "", folder[FOLDER_SIZE];
  const ssize_t length = readlink(device->pci_path, target, sizeof target - 1);
  if (length < 0)
    return explain(-errno, device->pci_path, error);
  const char *below = strstr(target, "/devices/");
  if (!below || length == sizeof target - 1)
    return explain(-ENAMETOOLONG, device->pci_path, error);
  stpcpy(stpcpy(folder, root), below);
  int code = 0;
  for (char *slash; code == 0 && (slash = strrchr(folder, '/'));
       *slash = '\0') {
    struct igpu_pci_address pci;
    if (igpu_pci_address_parse(slash + 1, &pci))
      code = add_function(files, folder, slash + 1, error);
  }
  return code;
}

static int add_settings(struct igpu_guard_files *files, const char *root,
                        const struct igpu_device *device,
                        struct igpu_error *error) {
  char folder[FOLDER_SIZE];
  snprintf(folder, sizeof folder, "%s/bus/pci/devices/%s", root,
           device->address);
  int code = add(files, folder, "sriov_numvfs", true, error);
  for (unsigned gt = 0; code == 0 && gt < device->gt_count; gt++) {
    char name[48];
    snprintf(name, sizeof name, "tile%u/gt%u/ccs_mode", device->gts[gt].tile,
             device->gts[gt].id);
    code = add(files, folder, name, true, error);
  }
  return code;
}

int igpu_guard_files_find(struct igpu_guard_files *files,
                          const struct igpu_device *device,
                          struct igpu_error *error) {
  files->count = 0;
  const char *root = NULL;
  int code = check_apparmor(error);
  if (code < 0 || (code = find_sysfs(&root, error)) < 0)
    return code;
  char driver[FOLDER_SIZE];
  snprintf(driver, sizeof driver, "%s/bus/pci/drivers/%s", root,
           device->driver->name);
  code = add(files, driver, "unbind", false, error);
  if (code == -EBUSY)
    return igpu_fail(error, -ENOTSUP, "%s/unbind is missing; mount all of /sys",
                     driver);
  if (code == 0)
    code = add_functions(files, root, device, error);
  return code < 0 ? code : add_settings(files, root, device, error);
}

int igpu_guard_file_mark(const struct igpu_guard_file *file, int group,
                         struct igpu_error *error) {
  uint64_t inode = 0;
  int code = igpu_fanotify_mark(group, file->path);
  if (code == 0)
    code = igpu_file_exists(&inode, "%s", file->path);
  if (code >= 0 && inode != file->inode)
    code = -ENOENT;
  return code < 0 ? explain(code, file->path, error) : 0;
}
