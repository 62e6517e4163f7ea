#include "cli/doctor/leftover_hooks.h"

#include "base/span.h"
#include "linux/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBVIRT "/etc/libvirt/hooks"
#define SNIPPETS "/var/lib/vz/snippets"
#define MACHINES "/etc/pve/qemu-server"
#define HARM                                                                   \
  "a hook that the plugin does not need, and that can keep virtual machines "  \
  "from starting or migrating"

/* Gives "" for anything but a plain file that can be read. */
static void read_start(char *text, size_t size, const char *path) {
  struct stat status;
  const int code = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                       ? igpu_file_text(NULL, text, size, "%s", path)
                       : -ENOENT;
  text[code >= 0 || code == -EOVERFLOW ? size - 1 : 0] = '\0';
}

/* A link leads nowhere once the package's own file has gone. */
static bool is_copy(const char *path) {
  char text[PATH_MAX] = "";
  if (readlink(path, text, sizeof text - 1) > 0 &&
      strstr(text, "/collectd-intel-gpu/conf/hooks/"))
    return true;
  read_start(text, sizeof text, path);
  return strstr(text, "has collectd let go of the PCI devices") != NULL;
}

static void find_for_libvirt(struct igpu_findings *findings, const char *path) {
  if (is_copy(path))
    igpu_find(findings, IGPU_LEVEL_WARNING, "hook",
              "libvirt has " HARM
              "; run 'rm %s' and 'systemctl restart libvirtd' (or virtqemud)",
              path);
}

static int visit_libvirt(void *findings, const struct dirent *entry) {
  char path[sizeof LIBVIRT "/qemu.d/" + NAME_MAX];
  snprintf(path, sizeof path, LIBVIRT "/qemu.d/%s", entry->d_name);
  find_for_libvirt(findings, path);
  return 0;
}

static int visit_snippet(void *findings, const struct dirent *entry) {
  char path[sizeof SNIPPETS "/" + NAME_MAX];
  snprintf(path, sizeof path, SNIPPETS "/%s", entry->d_name);
  if (is_copy(path))
    igpu_find(findings, IGPU_LEVEL_WARNING, "hook",
              "Proxmox has " HARM "; run 'qm set VMID --delete hookscript' for "
              "each machine that has it, and then 'rm %s'",
              path);
  return 0;
}

/* This also finds a copy on shared storage, which may hang if it is searched. A
 * machine's snapshots follow its settings, each under a line in brackets. */
static int visit_machine(void *findings, const struct dirent *entry) {
  struct igpu_span id = {entry->d_name, strlen(entry->d_name)};
  if (!igpu_span_suffix(&id, ".conf"))
    return 0;
  char path[sizeof MACHINES "/" + NAME_MAX], text[32768];
  snprintf(path, sizeof path, MACHINES "/%s", entry->d_name);
  read_start(text, sizeof text, path);
  struct igpu_span rest = {text, strlen(text)};
  while (rest.length > 0 && *rest.at != '[') {
    struct igpu_span line = igpu_span_cut(&rest, '\n');
    if (igpu_span_prefix(&line, "hookscript: ") &&
        igpu_span_suffix(&line, ":snippets/intel-gpu"))
      igpu_find(findings, IGPU_LEVEL_WARNING, "hook",
                "a virtual machine has " HARM
                "; run 'qm set %.*s --delete hookscript'",
                (int)id.length, id.at);
  }
  return 0;
}

void igpu_leftover_hooks_find(struct igpu_findings *findings) {
  igpu_file_list(visit_machine, findings, MACHINES);
  igpu_file_list(visit_snippet, findings, SNIPPETS);
  find_for_libvirt(findings, LIBVIRT "/qemu");
  igpu_file_list(visit_libvirt, findings, LIBVIRT "/qemu.d");
}
