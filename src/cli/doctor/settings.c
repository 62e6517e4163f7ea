#include "cli/doctor/settings.h"

#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

static void resolve(const char *path, char real[PATH_MAX]) {
  char found[PATH_MAX];
  if (!realpath(path, found))
    snprintf(found, sizeof found, "%s", path);
  stpcpy(real, found);
}

static void take(struct igpu_settings *self, const char *path) {
  resolve(path, self->real_path);
  self->path = self->running.config = self->real_path;
  char exports[PATH_MAX];
  resolve(IGPU_EXPORT_CONFIG, exports);
  self->is_export |= strcmp(self->real_path, exports) == 0;
}

void igpu_settings_choose(struct igpu_settings *self,
                          const struct igpu_options *options) {
  struct igpu_running *running = &self->running;
  char *installed = self->defaults.config;
  igpu_collectd_defaults_read(&self->defaults);
  resolve(installed, installed);
  running->default_config = installed;
  struct igpu_conf_outcome outcome = {0};
  if (options->config) {
    take(self, options->config);
    self->path = options->config;
  } else if (igpu_running_prefers_export(installed)) {
    take(self, IGPU_EXPORT_CONFIG);
    outcome = igpu_conf_read_silently(self->path);
  } else {
    outcome = igpu_conf_read_silently(installed);
    /* Where this user cannot tell, a status that a daemon has left decides. */
    if (outcome.wants_plugin ||
        (outcome.is_denied && igpu_running_has_run(installed)))
      take(self, installed);
  }
  if (!options->no_daemon)
    igpu_running_find(running);
  self->is_export |= igpu_running_is_export(running);
  /* `export` can run without a file. */
  if (!self->path && running->state == IGPU_RUNNING_TELLS &&
      !igpu_running_is_in_container(running) &&
      (!self->is_export || access(igpu_running_config(running), F_OK) == 0)) {
    take(self, igpu_running_config(running));
    outcome = igpu_conf_read_silently(self->path);
  }
  self->is_denied = self->path && outcome.is_denied;
}

void igpu_settings_warn(void *findings, const char *sentence) {
  igpu_find(findings, IGPU_LEVEL_WARNING, "config", "%s", sentence);
}

static void read_file(struct igpu_settings *self, struct igpu_config *config,
                      struct igpu_findings *findings) {
  igpu_findings_section(findings, "config", "Configuration");
  if (self->is_denied) {
    igpu_find(findings, IGPU_LEVEL_OFF, "config",
              "not checked, since this user may not read all of it; run this "
              "with sudo");
    return;
  }
  const char *plugin_dir = self->is_export ? NULL : self->defaults.plugin_dir;
  if (plugin_dir && !*plugin_dir)
    igpu_find(findings, IGPU_LEVEL_OFF, "config",
              "collectd is not on the PATH, so plugins are looked for only "
              "after a PluginDir line");
  self->conf = igpu_conf_read(self->path, plugin_dir, config, findings);
  if (self->conf.runs && *config->pause_group && !getgrnam(config->pause_group))
    igpu_settings_warn(
        findings, "PauseGroup names a group that this machine does not have; "
                  "make the group, or correct the name");
}

struct igpu_config *igpu_settings_read(struct igpu_settings *self,
                                       struct igpu_findings *findings) {
  struct igpu_config *config = igpu_config_new();
  if (config && self->path)
    read_file(self, config, findings);
  if (self->conf.runs)
    return config;
  self->conf.interval_ns = IGPU_DEFAULT_INTERVAL_NS;
  igpu_config_free(config);
  config = igpu_config_new();
  if (config)
    config->clients_by = 1U << IGPU_SCOPE_PROCESS;
  return config;
}
