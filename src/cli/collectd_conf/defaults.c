#include "cli/collectd_conf/defaults.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A link that leads nowhere counts, so that reading it tells of the mistake. */
bool igpu_export_config_exists(void) {
  struct stat status;
  return lstat(IGPU_EXPORT_CONFIG, &status) == 0;
}

static void take(const char *line, const char *label, char path[PATH_MAX]) {
  const char *value = strstr(line, label);
  if (!value)
    return;
  value += strlen(label);
  value += strspn(value, " ");
  snprintf(path, PATH_MAX, "%.*s", (int)strcspn(value, "\n"), value);
}

void igpu_collectd_defaults_read(struct igpu_collectd_defaults *defaults) {
  *defaults->config = *defaults->plugin_dir = '\0';
  stpcpy(defaults->base_dir, "/var/lib/collectd");
  /* NOLINTNEXTLINE(cert-env33-c): the command is fixed */
  FILE *help = popen("PATH=${PATH:+$PATH:}/usr/sbin collectd -h 2>&1", "re");
  if (!help)
    return;
  for (char line[PATH_MAX]; fgets(line, sizeof line, help);) {
    take(line, "Config file  ", defaults->config);
    take(line, "Plugin directory", defaults->plugin_dir);
    take(line, "Data directory", defaults->base_dir);
  }
  pclose(help);
}
