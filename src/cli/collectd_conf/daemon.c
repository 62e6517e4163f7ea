#include "cli/collectd_conf/daemon.h"

#include "cli/collectd_conf/plugin_dir.h"
#include "cli/ui/anonymous.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PLUGIN "intel_gpu"
#define STOPS " (collectd will not start)"

enum { PROMETHEUS_PORT = 9103 };

static const char *shown(const struct igpu_daemon *daemon, const char *path) {
  return daemon->findings->anonymous ? igpu_anonymous_path(path) : path;
}

void igpu_daemon_find(const struct igpu_daemon *daemon, enum igpu_level level,
                      const char *path, size_t line, const char *text) {
  path = shown(daemon, path);
  if (line > 0)
    igpu_find(daemon->findings, level, "config", "%s:%zu: %s", path, line,
              text);
  else
    igpu_find(daemon->findings, level, "config", "%s: %s", path, text);
}

static void warn_of_skipped(const struct igpu_daemon *daemon, const char *path,
                            const struct igpu_item *item) {
  struct igpu_error warning;
  if (item->skipped > ' ' && item->skipped <= '~')
    igpu_fail(&warning, 0, "collectd skips the character %c", item->skipped);
  else
    igpu_fail(&warning, 0, "collectd skips the byte 0x%02x", item->skipped);
  igpu_error_append(&warning, " and reads: %s", item->key);
  for (size_t i = 0; i < item->count; i++)
    igpu_argument_quote(&item->arguments[i], &warning);
  igpu_daemon_find(daemon, IGPU_LEVEL_WARNING, path, item->line, warning.text);
}

static void apply_items(const struct igpu_daemon *daemon, const char *path,
                        const struct igpu_item *item,
                        struct igpu_config_block *block) {
  for (; item; item = item->next) {
    struct igpu_error error;
    struct igpu_config_block *inner = NULL;
    const int code =
        item->children || igpu_item_is(item, "GPU")
            ? igpu_config_add_block(daemon->config, block, item->key,
                                    item->arguments, item->count, &inner,
                                    &error)
            : igpu_config_set(daemon->config, block, item->key, item->arguments,
                              item->count, &error);
    if (code < 0)
      igpu_daemon_find(daemon, IGPU_LEVEL_FAILED, path, item->line, error.text);
    else if (item->skipped >= 0)
      warn_of_skipped(daemon, path, item);
    if (code == 0 && inner)
      apply_items(daemon, path, item->children, inner);
  }
}

static bool is_interval(double seconds) { return seconds > 0 && seconds < 1e9; }

static double global_interval_s(const struct igpu_daemon *daemon) {
  return daemon->global_interval_s > 0 ? daemon->global_interval_s
                                       : igpu_seconds(IGPU_DEFAULT_INTERVAL_NS);
}

/* Such as "intel-gpu", which without its quotes is two words. */
static bool resembles_ours(const struct igpu_item *item) {
  struct igpu_error words = {""};
  for (size_t i = 0; i < item->count; i++)
    igpu_argument_quote(&item->arguments[i], &words);
  return strcasestr(words.text, "intel") && strcasestr(words.text, "gpu");
}

/* Any plugin that is missing stops collectd, not only ours. */
static void find_plugin(struct igpu_daemon *daemon, const char *path,
                        const struct igpu_item *item) {
  const char *name = igpu_item_string(item);
  name = strcmp(name, "libvirt") == 0 ? "virt" : name; /* its old name */
  if (!*daemon->plugin_dir || igpu_selectors_match_name(&daemon->loaded, name))
    return;
  struct igpu_error error;
  const int code = igpu_plugin_dir_search(daemon->plugin_dir, name);
  if (code == 0) {
    igpu_selectors_add_name(&daemon->loaded, name, &error);
    return;
  }
  const char *folder = shown(daemon, daemon->plugin_dir);
  if (code == -EINVAL)
    igpu_fail(&error, code,
              "%.60s.so in %s is not a regular file; put a copy in its place",
              name, folder);
  else if (code != -ENOENT)
    igpu_fail(&error, code, "cannot search %s for plugins: %m", folder);
  else if (strcasecmp(name, PLUGIN) != 0 && resembles_ours(item))
    igpu_fail(&error, code, "there is no plugin \"%.60s\"; write " PLUGIN,
              name);
  else
    igpu_fail(
        &error, code,
        "there is no %.60s.so in %s; install it there, or name its folder "
        "with PluginDir above this line",
        name, folder);
  igpu_error_append(&error, STOPS);
  igpu_daemon_find(daemon, IGPU_LEVEL_FAILED, path, item->line, error.text);
}

static void load_plugin(struct igpu_daemon *daemon, const char *path,
                        const struct igpu_item *load) {
  if (daemon->interval_s > 0) {
    if (load->children)
      igpu_daemon_find(
          daemon, IGPU_LEVEL_WARNING, path, load->line,
          "the plugin is loaded already, so collectd ignores this block");
    return;
  }
  daemon->interval_s = global_interval_s(daemon);
  for (const struct igpu_item *item = load->children; item; item = item->next) {
    const struct igpu_argument *value = item->arguments;
    if (!igpu_item_is(item, "Interval")) {
      if (!igpu_item_is(item, "Globals") &&
          strncasecmp(item->key, "Flush", 5) != 0)
        igpu_daemon_find(
            daemon, IGPU_LEVEL_WARNING, path, item->line,
            "collectd ignores this key here; the plugin's settings go in "
            "<Plugin " PLUGIN ">");
    } else if (item->count == 1 && value->kind == IGPU_NUMBER &&
               is_interval(value->number)) {
      daemon->interval_s = value->number;
      daemon->has_own_interval = true;
      if (item->skipped >= 0)
        warn_of_skipped(daemon, path, item);
    } else {
      igpu_daemon_find(
          daemon, IGPU_LEVEL_WARNING, path, item->line,
          "collectd ignores this Interval; write seconds without quotes or "
          "unit, as in 10 or 0.5");
    }
  }
}

static void configure_plugin(struct igpu_daemon *daemon, const char *path,
                             const struct igpu_item *block) {
  if (daemon->auto_load && daemon->interval_s == 0)
    daemon->interval_s = global_interval_s(daemon);
  if (daemon->interval_s == 0 && block->children && !daemon->is_export)
    igpu_daemon_find(daemon, IGPU_LEVEL_FAILED, path, block->line,
                     "collectd ignores this block; put LoadPlugin " PLUGIN
                     " before it");
  apply_items(daemon, path, block->children, &daemon->config->top);
}

static void read_types(struct igpu_daemon *daemon, const char *path,
                       const struct igpu_item *item) {
  for (size_t i = 0; i < item->count; i++) {
    if (item->arguments[i].kind != IGPU_STRING)
      continue;
    const char *file = item->arguments[i].string;
    struct igpu_error error;
    const char *name = shown(daemon, file);
    const int code = igpu_types_read(&daemon->types, file);
    if (code < 0 && igpu_fail(&error, code, "cannot read %s: %m", name))
      igpu_daemon_find(daemon, IGPU_LEVEL_WARNING, path, item->line,
                       error.text);
  }
}

/* One that collectd cannot use brings the default back. */
static void set_interval(struct igpu_daemon *daemon, const char *path,
                         const struct igpu_item *item) {
  const char *text = igpu_item_string(item);
  double seconds = 0;
  const bool usable = igpu_argument_number(item->arguments, &seconds) &&
                      is_interval(seconds) &&
                      !(text && text[strlen(text) - 1] == ' ');
  daemon->global_interval_s = usable ? seconds : 0;
  if (!usable)
    igpu_daemon_find(daemon, IGPU_LEVEL_WARNING, path, item->line,
                     "collectd ignores this Interval; write seconds without a "
                     "unit, as in 10 or 0.5");
  else if (item->skipped >= 0)
    warn_of_skipped(daemon, path, item);
  else if (daemon->interval_s > 0 && daemon->interval_s != seconds &&
           !daemon->has_own_interval)
    igpu_daemon_find(
        daemon, IGPU_LEVEL_WARNING, path, item->line,
        "this Interval comes too late for the plugin; move it above "
        "the line that loads " PLUGIN);
}

/* collectd makes the folder, but not its parent. */
static bool can_be_folder(const char *path) {
  struct stat status;
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  if (stat(path, &status) == 0 ||
      (errno == ENOENT && stat(dirname(copy), &status) == 0))
    return S_ISDIR(status.st_mode);
  return errno != ENOENT && errno != ENOTDIR;
}

static void set_base_dir(struct igpu_daemon *daemon, const char *text) {
  daemon->bad_base_dir = text && !can_be_folder(text);
  snprintf(daemon->base_dir, sizeof daemon->base_dir, "%s", text ? text : "");
}

static bool is_global_option(const struct igpu_item *item) {
  static const char *const keys[] = {"AutoLoadPlugin",
                                     "BaseDir",
                                     "CollectInternalStats",
                                     "FQDNLookup",
                                     "Hostname",
                                     "Interval",
                                     "MaxReadInterval",
                                     "PIDFile",
                                     "PostCacheChain",
                                     "PreCacheChain",
                                     "ReadThreads",
                                     "Timeout",
                                     "WriteQueueLimitHigh",
                                     "WriteQueueLimitLow",
                                     "WriteThreads"};
  for (size_t i = 0; i < IGPU_COUNT(keys); i++)
    if (igpu_item_is(item, keys[i]))
      return true;
  return false;
}

/* What collectd wants of an item's values and does not get, or NULL. */
static const char *wanted_form(const struct igpu_item *item) {
  const char *text = igpu_item_string(item);
  const bool is_one = text && item->count == 1;
  if (igpu_item_is(item, "Plugin"))
    return text ? NULL : "the name of a plugin";
  if (igpu_item_is(item, "LoadPlugin") && !is_one)
    return resembles_ours(item) ? "one name, such as " PLUGIN
                                  ", and a line for each plugin"
                                : "one name, and a line for each plugin";
  if (item->children)
    return NULL;
  if (igpu_item_is(item, "PluginDir") && !(is_one && *text))
    return "one folder in quotes";
  return is_global_option(item) && item->count != 1
             ? "one value: a number with a decimal point and no unit, or a "
               "text in quotes"
             : NULL;
}

static void set_option(struct igpu_daemon *daemon, const char *path,
                       const struct igpu_item *item) {
  const char *text = igpu_item_string(item);
  const struct igpu_argument *value = item->arguments;
  if (igpu_item_is(item, "TypesDB"))
    read_types(daemon, path, item);
  else if (igpu_item_is(item, "PluginDir"))
    snprintf(daemon->plugin_dir, sizeof daemon->plugin_dir, "%s", text);
  else if (igpu_item_is(item, "Interval"))
    set_interval(daemon, path, item);
  else if (igpu_item_is(item, "BaseDir"))
    set_base_dir(daemon, text);
  else if (igpu_item_is(item, "Timeout"))
    daemon->bad_timeout = text
                              ? strtol(text, NULL, 10) < 2
                              : value->kind != IGPU_NUMBER || value->number < 2;
  else if (igpu_item_is(item, "AutoLoadPlugin") &&
           !igpu_argument_boolean(value, &daemon->auto_load))
    daemon->auto_load = false;
}

/* The name of a service is left unknown. */
static void note_prometheus(struct igpu_daemon *daemon,
                            const struct igpu_item *item) {
  const bool loads = igpu_item_is(item, "LoadPlugin");
  if ((loads || daemon->auto_load) && !daemon->has_prometheus) {
    daemon->has_prometheus = true;
    daemon->prometheus_port = PROMETHEUS_PORT;
  }
  for (item = item->children; item && daemon->has_prometheus;
       item = item->next) {
    double port = 0;
    if (!loads && igpu_item_is(item, "Port") && item->count == 1)
      daemon->prometheus_port = igpu_argument_number(item->arguments, &port) &&
                                        port > 0 && port <= UINT16_MAX
                                    ? (unsigned)port
                                    : 0;
  }
}

static void note_rrd_writer(const struct igpu_daemon *daemon,
                            const struct igpu_item *item,
                            struct igpu_rrd_writer *writer) {
  const bool loads = igpu_item_is(item, "LoadPlugin");
  writer->is_loaded |= loads || daemon->auto_load;
  if (loads || !writer->is_loaded)
    return;
  for (item = item->children; item; item = item->next) {
    const char *text = igpu_item_string(item);
    double seconds = 0;
    if (igpu_item_is(item, "DataDir") && text)
      snprintf(writer->data_dir, sizeof writer->data_dir, "%s", text);
    else if (igpu_item_is(item, "HeartBeat") && item->count == 1 &&
             igpu_argument_number(item->arguments, &seconds) &&
             is_interval(seconds))
      writer->heartbeat_s = (unsigned long)seconds;
  }
}

static void note_host_option(struct igpu_host_settings *host,
                             const struct igpu_item *item) {
  const char *text = igpu_item_string(item);
  bool looks_up = false;
  if (igpu_item_is(item, "Hostname") && text)
    snprintf(host->name, sizeof host->name, "%s", text);
  else if (igpu_item_is(item, "FQDNLookup"))
    host->skips_fqdn_lookup =
        !igpu_argument_boolean(item->arguments, &looks_up) || !looks_up;
}

void igpu_daemon_apply(struct igpu_daemon *daemon, const char *path,
                       const struct igpu_item *item) {
  const char *name = igpu_item_string(item), *form = wanted_form(item);
  const bool ours = name && strcasecmp(name, PLUGIN) == 0;
  const bool is_of_plugin = name && (igpu_item_is(item, "LoadPlugin") ||
                                     igpu_item_is(item, "Plugin"));
  if (daemon->is_export &&
      (igpu_item_is(item, "TypesDB") || igpu_item_is(item, "PluginDir") ||
       (is_of_plugin && !resembles_ours(item))))
    return;
  daemon->wants_plugin |= is_of_plugin && resembles_ours(item);
  if (is_of_plugin && strcasecmp(name, "write_prometheus") == 0)
    note_prometheus(daemon, item);
  else if (is_of_plugin && strcasecmp(name, "rrdtool") == 0)
    note_rrd_writer(daemon, item, &daemon->rrd.writers[0]);
  else if (is_of_plugin && strcasecmp(name, "rrdcached") == 0)
    note_rrd_writer(daemon, item, &daemon->rrd.writers[1]);
  if (form) {
    struct igpu_error error;
    igpu_fail(&error, -EINVAL, "%s takes %s" STOPS, item->key, form);
    igpu_daemon_find(daemon, IGPU_LEVEL_FAILED, path, item->line, error.text);
  } else if (name && igpu_item_is(item, "LoadPlugin")) {
    find_plugin(daemon, path, item);
    if (ours)
      load_plugin(daemon, path, item);
  } else if (name && igpu_item_is(item, "Plugin")) {
    if (daemon->auto_load)
      find_plugin(daemon, path, item);
    if (ours)
      configure_plugin(daemon, path, item);
    else if (resembles_ours(item) &&
             !igpu_selectors_match_name(&daemon->loaded, name))
      igpu_daemon_find(
          daemon, IGPU_LEVEL_WARNING, path, item->line,
          "this block does not reach the plugin; write <Plugin " PLUGIN ">");
  } else if (igpu_config_is_key(item->key) || igpu_item_is(item, "GPU")) {
    igpu_daemon_find(daemon, IGPU_LEVEL_WARNING, path, item->line,
                     "collectd ignores this here; move it into <Plugin " PLUGIN
                     ">");
  } else if (!item->children) {
    set_option(daemon, path, item);
    note_host_option(&daemon->host, item);
  }
}

bool igpu_daemon_start(struct igpu_daemon *daemon, const char *path) {
  if (daemon->is_export && daemon->interval_s == 0)
    daemon->interval_s = global_interval_s(daemon);
  struct igpu_error verdict;
  const char *type = igpu_types_lacking(&daemon->types);
  bool runs = false;
  if (daemon->bad_timeout) {
    igpu_fail(&verdict, 0, "Timeout counts intervals; write 2 or more" STOPS);
  } else if (daemon->bad_base_dir) {
    igpu_fail(&verdict, 0,
              "BaseDir is no folder and collectd cannot make it; make it "
              "yourself" STOPS);
  } else if (daemon->interval_s == 0) {
    igpu_fail(&verdict, 0,
              "the plugin is not loaded; add the line LoadPlugin " PLUGIN);
  } else if (type) {
    igpu_fail(&verdict, 0, IGPU_LACKS_TYPE ", below the others", type);
  } else {
    igpu_fail(&verdict, 0, "the plugin is loaded, with an interval of %g s",
              daemon->interval_s);
    runs = true;
  }
  igpu_daemon_find(daemon, runs ? IGPU_LEVEL_OK : IGPU_LEVEL_FAILED, path, 0,
                   verdict.text);
  return runs;
}
