#include "cli/doctor/monitoring.h"

#include "cli/doctor/host.h"
#include "cli/ui/sudo.h"
#include "linux/locks.h"
#include "linux/privilege.h"

#include <math.h>

#define ENABLE_CAPABILITIES "collectd-intel-gpu-setup enable --now capabilities"
#define REPLACED                                                               \
  "runs %s that has since been replaced or removed; " IGPU_RESTART

/* Two intervals and this much without a read are no mere delay. */
#define LATE_S 5.0

static const struct igpu_daemon_terms
    collectd = {"collectd", "collectd", "a plugin",
                "other plugins hold up its ReadThreads",
                "run '" ENABLE_CAPABILITIES "'"},
    export = {"export", "intel-gpu-metrics", "a program",
              "nothing reads its output", "run it as root, as its unit does"};

const struct igpu_daemon_terms *
igpu_daemon_terms(const struct igpu_settings *settings) {
  return settings->is_export ? &export : &collectd;
}

/* Only an installed configuration is sure to be meant for a daemon. */
static void find_absence(struct igpu_findings *findings,
                         const struct igpu_settings *settings) {
  const struct igpu_running *running = &settings->running;
  const struct igpu_daemon_terms *terms = igpu_daemon_terms(settings);
  if (settings->is_export ||
      strcmp(running->config, running->default_config) == 0)
    igpu_find(findings, IGPU_LEVEL_FAILED, terms->name,
              "is not running, so nothing is monitored; start it with "
              "'systemctl start %s', and see 'journalctl -u %s' if "
              "it ends again%s",
              terms->unit, terms->unit,
              settings->is_export
                  ? "; or, for collectd, remove " IGPU_EXPORT_CONFIG
                  : "");
  else if (running->state == IGPU_RUNNING_STOPPED)
    igpu_find(findings, IGPU_LEVEL_WARNING, terms->name,
              "has run with this file, and has ended; start it again if it is "
              "to monitor");
  else
    igpu_find(findings, IGPU_LEVEL_OFF, terms->name,
              "does not run with this file, so only the file and the machine "
              "are checked");
}

static FILE *open_proc(unsigned pid, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
  return fopen(path, "re");
}

/* The kernel shows which plugins a process has, though only to root. */
static void find_silence(struct igpu_findings *findings, unsigned pid) {
  FILE *maps = open_proc(pid, "maps");
  const char *plugin = NULL;
  char line[PATH_MAX + 128];
  while (maps && !plugin && fgets(line, sizeof line, maps))
    plugin = strcasestr(line, "/intel_gpu.so");
  if (maps && !plugin)
    igpu_find(findings, IGPU_LEVEL_FAILED, collectd.name,
              "runs without the plugin, so no GPU is monitored; " IGPU_RESTART,
              collectd.unit);
  else if (plugin && strstr(plugin, " (deleted)"))
    igpu_find(findings, IGPU_LEVEL_FAILED, collectd.name, REPLACED,
              collectd.code, collectd.unit);
  else
    igpu_find(findings, IGPU_LEVEL_WARNING, collectd.name,
              "runs, but keeps no status in " IGPU_RUN_FOLDER
              ", so what follows is this command's own view; let it write "
              "there with '" ENABLE_CAPABILITIES
              "', or name its user with --user");
  if (maps)
    fclose(maps);
}

/* The table has the sockets of other processes too. Only root can tell them
 * apart. */
static bool may_own(unsigned pid, char *line) {
  enum { INODE_COLUMN = 9 };
  char *rest = NULL;
  const char *inode = strtok_r(line, " ", &rest);
  for (int i = 0; inode && i < INODE_COLUMN; i++)
    inode = strtok_r(NULL, " ", &rest);
  char link[32];
  snprintf(link, sizeof link, "socket:[%s]", inode ? inode : "");
  return igpu_is_ordinary_user() ||
         igpu_host_has_open(pid, (const char *const[]){link, NULL}) != 0;
}

/* 1 or 0, or -1 if that cannot be learnt. Listening sockets come first. */
static int listens(unsigned pid, const char *table, unsigned port) {
  FILE *sockets = open_proc(pid, table);
  if (!sockets)
    return -1;
  char line[256], wanted[16];
  snprintf(wanted, sizeof wanted, ":%04X ", port);
  int found = 0;
  for (bool goes_on = fgets(line, sizeof line, sockets); goes_on && !found;) {
    goes_on = fgets(line, sizeof line, sockets) && strstr(line, ":0000 0A ");
    found = goes_on && strstr(line, wanted) && may_own(pid, line);
  }
  fclose(sockets);
  return found;
}

static void find_port(struct igpu_findings *findings, unsigned pid,
                      unsigned port) {
  if (port && listens(pid, "net/tcp", port) == 0 &&
      listens(pid, "net/tcp6", port) < 1)
    igpu_find(findings, IGPU_LEVEL_FAILED, collectd.name,
              "does not listen on port %u for Prometheus, which it tries only "
              "as it starts; see that no other program has the port, and run "
              "'collectd-intel-gpu-setup enable --now prometheus'",
              port);
}

static void find_reading(struct igpu_findings *findings,
                         const struct igpu_daemon_terms *terms,
                         const struct igpu_running *running) {
  const uint64_t *numbers = running->status.facts.numbers;
  const double interval_s = igpu_seconds(numbers[IGPU_DAEMON_INTERVAL_NS]);
  const double age_s =
      fdim(igpu_seconds(igpu_now_ns()), igpu_seconds(running->status.read_ns));
  if (age_s > 2 * interval_s + LATE_S)
    igpu_find(findings, IGPU_LEVEL_FAILED, terms->name,
              "has not read the GPUs for %.0f s, at an interval of %g s; it is "
              "stopped, or %s; see its log, "
              "and " IGPU_RESTART,
              age_s, interval_s, terms->holdup, terms->unit);
  else if (numbers[IGPU_DAEMON_OUTPUT_ERRNO])
    igpu_find(findings, IGPU_LEVEL_FAILED, terms->name,
              "cannot write its file: %s; see 'journalctl -u %s'",
              strerror((int)numbers[IGPU_DAEMON_OUTPUT_ERRNO]), terms->unit);
  else
    igpu_find(findings, IGPU_LEVEL_OK, terms->name,
              "runs%s, and last read the GPUs %.0f s ago",
              igpu_running_is_in_container(running) ? " in a container" : "",
              age_s);
  igpu_host_find_privileges(findings, numbers[IGPU_DAEMON_UID],
                            numbers[IGPU_DAEMON_CAPABILITIES]);
}

/* For ClientsBy, or for the load of a GPU that has no PMU. */
static bool reads_clients(const struct igpu_daemon_status *status) {
  for (size_t i = 0; i < status->gpu_count; i++)
    for (size_t row = 0; igpu_sources[row]; row++)
      if (strcmp(igpu_sources[row]->name, "clients") == 0 &&
          status->gpus[i].sources[row].result == IGPU_OK)
        return true;
  return false;
}

/* With the kernel's list of clients, the daemon does not notice this lack until
 * the first client comes. */
static void find_blindness(struct igpu_findings *findings,
                           const struct igpu_daemon_terms *terms,
                           const struct igpu_running *running) {
  const uint64_t needed =
      1U << IGPU_CAP_SYS_PTRACE | 1U << IGPU_CAP_DAC_READ_SEARCH;
  if (reads_clients(&running->status) &&
      needed & ~running->status.facts.numbers[IGPU_DAEMON_CAPABILITIES])
    igpu_find(findings, IGPU_LEVEL_WARNING, terms->name,
              "needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH to see other "
              "users' clients; %s",
              terms->grant);
}

/* The interval of `export` can come from an option. */
static void find_changes(struct igpu_findings *findings,
                         const struct igpu_settings *settings,
                         const struct igpu_config *config) {
  const struct igpu_daemon_terms *terms = igpu_daemon_terms(settings);
  const struct igpu_conf_outcome *conf = &settings->conf;
  const struct igpu_daemon_facts *facts = &settings->running.status.facts;
  const bool has_other_interval =
      !settings->is_export &&
      fabs((double)conf->interval_ns -
           (double)facts->numbers[IGPU_DAEMON_INTERVAL_NS]) > 1e3;
  if (igpu_status_id_of(facts->plugin) != facts->numbers[IGPU_DAEMON_PLUGIN_ID])
    igpu_find(findings, IGPU_LEVEL_FAILED, terms->name, REPLACED, terms->code,
              terms->unit);
  else if (conf->runs &&
           (config->digest != facts->numbers[IGPU_DAEMON_SETTINGS] ||
            has_other_interval))
    igpu_find(findings, IGPU_LEVEL_WARNING, terms->name,
              "runs with other settings for the plugin than the file has "
              "now; " IGPU_RESTART,
              terms->unit);
  if (conf->runs)
    find_port(findings, settings->running.pid, conf->prometheus_port);
}

void igpu_monitoring_find(struct igpu_findings *findings,
                          const struct igpu_settings *settings,
                          const struct igpu_config *config) {
  const struct igpu_running *running = &settings->running;
  igpu_findings_section(findings, "daemon", "Daemon");
  if (running->state == IGPU_RUNNING_TELLS) {
    find_reading(findings, igpu_daemon_terms(settings), running);
    find_blindness(findings, igpu_daemon_terms(settings), running);
    if (!igpu_running_is_in_container(running))
      find_changes(findings, settings, config);
  } else if (running->state == IGPU_RUNNING_SILENT) {
    find_silence(findings, running->pid);
  } else {
    find_absence(findings, settings);
  }
}
