/* doctor: says whether monitoring works. It asks the running collectd, runs the
 * plugin's sources itself for a moment, and judges each card. */
#include "cli/command.h"
#include "cli/doctor/card.h"
#include "cli/doctor/counter_series.h"
#include "cli/doctor/counters.h"
#include "cli/doctor/hazards.h"
#include "cli/doctor/host.h"
#include "cli/doctor/leftover_hooks.h"
#include "cli/doctor/monitoring.h"
#include "cli/doctor/node.h"
#include "cli/doctor/rrd_files.h"
#include "cli/doctor/settings.h"
#include "cli/doctor/sources.h"
#include "cli/doctor/user.h"
#include "cli/ui/sudo.h"
#include "device/discovery.h"
#include "device/release.h"

#include <errno.h>
#include <math.h>

/* Some sources open on the load that one read shows, and need two more. */
enum { READS = 4 };
#define BETWEEN_READS_NS (200 * IGPU_NS_PER_MS)

struct doctor {
  const struct igpu_options *options;
  struct igpu_findings findings;
  struct igpu_settings settings;
  bool is_other_user; /* --user names another than the daemon's */
  struct igpu_gpus gpus;
  struct igpu_probe probes[IGPU_MAX_GPUS];
  bool was_suspended[IGPU_MAX_GPUS];
  double series;
};

/* Whether the sources' states are those that the daemon tells. */
static bool asks_daemon(const struct doctor *doctor) {
  return doctor->settings.running.state == IGPU_RUNNING_TELLS &&
         !doctor->is_other_user;
}

/* An ordinary user's failures say nothing about a daemon. */
static bool own_view_counts(const struct doctor *doctor) {
  return !asks_daemon(doctor) || !igpu_is_ordinary_user();
}

static int take_user(struct doctor *doctor, struct igpu_error *error) {
  const struct igpu_running *running = &doctor->settings.running;
  const struct passwd *user = igpu_user_find(doctor->options->user, error);
  if (!user)
    return -ENOENT;
  doctor->is_other_user =
      running->status.facts.numbers[IGPU_DAEMON_UID] != user->pw_uid;
  return asks_daemon(doctor) ? 0 : igpu_user_become(user, running->pid, error);
}

/* Against all of the machine's GPUs, whatever --device leaves. */
static void find_unmatched_gpus(struct igpu_findings *findings,
                                const struct igpu_config *config) {
  struct igpu_discovery found = {0};
  struct igpu_error error;
  if (igpu_discovery_scan(&found, &error) == 0 && found.count > 0)
    igpu_config_tell_unmatched(
        config, found.devices, found.count,
        &(struct igpu_teller){igpu_settings_warn, findings});
}

static void choose_gpus(struct doctor *doctor,
                        const struct igpu_config *config) {
  struct igpu_findings *findings = &doctor->findings;
  struct igpu_gpus *gpus = &doctor->gpus;
  struct igpu_error error;
  igpu_findings_section(findings, "machine", "Machine");
  const int code = igpu_gpus_choose(gpus, &doctor->options->devices, &error);
  size_t kept = 0;
  for (size_t i = 0; i < gpus->count; i++)
    if (!igpu_config_selects(config, &gpus->items[i].device))
      igpu_find(findings, IGPU_LEVEL_OFF, "GPUs",
                "%s is left out by Device and IgnoreSelected",
                gpus->items[i].device.address);
    else if (igpu_release_is_requested(gpus->items[i].device.address))
      igpu_find(findings, IGPU_LEVEL_WARNING, "GPUs", "%s: " IGPU_RELEASED,
                gpus->items[i].device.address);
    else
      gpus->items[kept++] = gpus->items[i];
  gpus->count = kept;
  if (kept > 0)
    igpu_find(findings, IGPU_LEVEL_OK, "GPUs", "%zu to check", kept);
  else
    igpu_find(findings, IGPU_LEVEL_FAILED, "GPUs", "%s",
              code < 0 ? error.text : "none is left to check");
  find_unmatched_gpus(findings, config);
  igpu_host_find_unbound(findings);
  igpu_leftover_hooks_find(findings);
}

static void find_daemon(struct doctor *doctor,
                        const struct igpu_config *config) {
  struct igpu_settings *settings = &doctor->settings;
  igpu_running_await(&settings->running, &doctor->gpus);
  if (!doctor->options->no_daemon &&
      (settings->path || settings->running.state == IGPU_RUNNING_TELLS))
    igpu_monitoring_find(&doctor->findings, settings, config);
}

/* Counters that the configuration does not use are tried only for a report. */
static void start_probe(struct doctor *doctor, size_t index,
                        const struct igpu_config *config) {
  const struct igpu_options *options = doctor->options;
  struct igpu_probe *probe = &doctor->probes[index];
  struct igpu_chosen *gpu = &doctor->gpus.items[index];
  igpu_config_for_gpu(config, &gpu->device, &probe->settings);
  if (options->groups.count)
    probe->settings.groups = options->groups;
  const bool is_of_use = igpu_probe_is_wanted(probe) || options->report ||
                         !(doctor->settings.conf.runs || asks_daemon(doctor));
  igpu_probe_start(probe, gpu,
                   options->groups.count ||
                       (is_of_use && own_view_counts(doctor)));
}

static void find_sources(struct doctor *doctor, size_t index,
                         const struct igpu_snapshot *snapshot) {
  struct igpu_findings *findings = &doctor->findings;
  const struct igpu_device *device = &doctor->gpus.items[index].device;
  struct igpu_probe *probe = &doctor->probes[index];
  igpu_probe_finish(probe);
  /* The daemon has the stream, so only this command lacks something, such as a
   * variable of the unit's. The counters' series cannot be counted then. */
  const bool fails_alone = probe->code < 0 && probe->plugin_streams &&
                           asks_daemon(doctor) &&
                           !doctor->options->groups.count;
  if (fails_alone)
    doctor->series = NAN;
  struct igpu_source_views views = {
      .own = snapshot,
      .terms = igpu_daemon_terms(&doctor->settings),
      .is_configured = doctor->settings.conf.runs,
      .own_counters = probe->supervisor.sampler ? IGPU_OK : IGPU_SKIPPED};
  if (probe->code < 0)
    views.own_counters = igpu_probe_is_wanted(probe) && !fails_alone
                             ? IGPU_FAILED
                             : IGPU_SKIPPED;
  if (asks_daemon(doctor))
    views.daemon = igpu_daemon_status_gpu(&doctor->settings.running.status,
                                          device->address);
  views.own_counts = !views.daemon || own_view_counts(doctor);
  views.daemon_knows_counters =
      views.daemon &&
      (fails_alone || (!views.own_counts && !doctor->options->groups.count));
  /* Device may leave it out, in a configuration that was not read. */
  const bool may_be_left_out =
      !views.is_configured && doctor->settings.running.status.gpu_count > 0;
  if (asks_daemon(doctor) && !views.daemon) {
    igpu_find(findings, may_be_left_out ? IGPU_LEVEL_NOTE : IGPU_LEVEL_WARNING,
              views.terms->name,
              "does not read this GPU, so what follows is this command's own "
              "view; see its log for lines with intel_gpu");
  }
  if (views.daemon)
    igpu_node_find_of_daemon(findings, device, views.daemon->node_code);
  else
    igpu_node_find(findings, device);
  if (!igpu_sources_find(findings, &views))
    igpu_probe_find(findings, probe);
}

/* Adds the counters' series to those that the other sources gave. */
static void count_series(struct doctor *doctor, size_t index,
                         struct igpu_snapshot *snapshot) {
  const struct igpu_probe *probe = &doctor->probes[index];
  if (probe->supervisor.sampler && igpu_probe_is_wanted(probe))
    igpu_counter_series(
        snapshot, igpu_sampler_stream(probe->supervisor.sampler),
        &(struct igpu_gpu){.device = doctor->gpus.items[index].device,
                           .settings = probe->settings});
  size_t clients = 0;
  for (size_t i = 0; i < snapshot->values.count; i++)
    clients += snapshot->values.items[i].scope >= IGPU_SCOPE_FIRST_CLIENT;
  const size_t count =
      snapshot->values.count + igpu_probe_is_wanted(probe); /* its `up` */
  struct igpu_error text;
  igpu_fail(&text, 0, "up to %zu at each interval", count);
  if (clients > 0)
    igpu_error_append(&text, ", %zu of them for the present clients", clients);
  igpu_find(&doctor->findings, IGPU_LEVEL_FACT, "series", "%s", text.text);
  doctor->series += (double)count;
}

static bool has_source(const struct igpu_snapshot *snapshot, const char *name) {
  for (size_t i = 0; i < snapshot->source_count; i++)
    if (strcmp(snapshot->sources[i].source, name) == 0)
      return snapshot->sources[i].result != IGPU_ABSENT;
  return false;
}

static void find_card(struct doctor *doctor, size_t index,
                      const struct igpu_snapshot *snapshot) {
  const struct igpu_probe *probe = &doctor->probes[index];
  const struct igpu_device *device = &doctor->gpus.items[index].device;
  const struct igpu_card card = {&doctor->findings, device, snapshot,
                                 doctor->was_suspended[index],
                                 probe->plugin_streams || probe->lent};
  igpu_card_find_sensors(&card);
  igpu_card_find_errors(&card);
  igpu_card_find_sleep(&card);
}

static void find_gpu(struct doctor *doctor, size_t index,
                     struct igpu_snapshot *snapshot) {
  const struct igpu_chosen *gpu = &doctor->gpus.items[index];
  char heading[256];
  igpu_chosen_describe(gpu, heading, sizeof heading);
  igpu_findings_section(&doctor->findings, gpu->device.address, heading);
  if (doctor->findings.json.out)
    igpu_find(&doctor->findings, IGPU_LEVEL_FACT, "device", "%s", heading);
  find_sources(doctor, index, snapshot);
  find_card(doctor, index, snapshot);
  igpu_hazards_find(&doctor->findings, &gpu->device,
                    has_source(snapshot, "pmu"),
                    igpu_probe_is_wanted(&doctor->probes[index]) ||
                        doctor->probes[index].plugin_streams);
  if (isfinite(doctor->series))
    count_series(doctor, index, snapshot);
  if (snapshot->values.lacks_some)
    igpu_find(&doctor->findings, IGPU_LEVEL_FAILED, "doctor", IGPU_LACKS_SOME);
}

/* Takes `config` over. False if memory is short. */
static bool examine(struct doctor *doctor, struct igpu_config *config) {
  for (size_t i = 0; i < doctor->gpus.count; i++)
    doctor->was_suspended[i] =
        igpu_card_is_suspended(&doctor->gpus.items[i].device);
  for (size_t i = 0; i < doctor->gpus.count; i++)
    start_probe(doctor, i, config);
  struct igpu_snapshots *snapshots =
      igpu_snapshots_new(&doctor->gpus, config,
                         &(struct igpu_snapshot_settings){
                             .interval_ns = doctor->settings.conf.interval_ns,
                             .always_wake = true});
  const struct timespec pause = igpu_timespec(BETWEEN_READS_NS);
  for (int i = 0; snapshots && i < READS; i++) {
    if (i > 0)
      nanosleep(&pause, NULL);
    igpu_snapshots_read(snapshots);
  }
  for (size_t i = 0; i < doctor->gpus.count; i++) {
    if (snapshots)
      find_gpu(doctor, i, &snapshots->of[i]);
    igpu_supervisor_release(&doctor->probes[i].supervisor);
  }
  const bool whole = snapshots != NULL;
  igpu_snapshots_free(snapshots);
  return whole;
}

static void check(struct doctor *doctor) {
  struct igpu_findings *findings = &doctor->findings;
  struct igpu_config *config = igpu_settings_read(&doctor->settings, findings);
  bool whole = config != NULL;
  if (doctor->settings.conf.runs)
    igpu_rrd_files_find(findings, &doctor->settings);
  if (config) {
    choose_gpus(doctor, config);
    find_daemon(doctor, config);
  }
  /* The facts explain no failure of the file or of the daemon itself. */
  const unsigned failed_before = findings->counts[IGPU_LEVEL_FAILED];
  doctor->series =
      doctor->settings.conf.runs && own_view_counts(doctor) ? 0 : NAN;
  if (doctor->gpus.count > 0)
    whole = examine(doctor, config);
  else
    igpu_config_free(config);
  if (!whole)
    igpu_find(findings, IGPU_LEVEL_FAILED, "doctor", "out of memory");

  if (doctor->options->report || doctor->gpus.count == 0 ||
      findings->counts[IGPU_LEVEL_FAILED] > failed_before) {
    igpu_findings_section(findings, "facts", "Facts");
    igpu_host_find_facts(findings, !asks_daemon(doctor));
  }
}

static int run(const struct igpu_options *options) {
  static struct doctor doctor;
  doctor.options = options;
  igpu_settings_choose(&doctor.settings, options);
  struct igpu_error error;
  int status = IGPU_EXIT_USAGE;
  if (options->user && take_user(&doctor, &error) < 0) {
    igpu_say("%s", error.text);
  } else {
    if (igpu_is_ordinary_user() && !asks_daemon(&doctor))
      igpu_sudo_advise(
          "run this with sudo to check for a collectd that runs as root; "
          "what follows holds for your own user");
    igpu_findings_begin(&doctor.findings, options->json, options->report);
    check(&doctor);
    status =
        igpu_findings_end(&doctor.findings, doctor.series, options->strict);
  }
  igpu_running_release(&doctor.settings.running);
  return status;
}

const struct igpu_command igpu_doctor_command = {
    .name = "doctor",
    .summary = "check that monitoring works, and that each GPU is well",
    .description = "Checks collectd's configuration, and asks the running "
                   "collectd how each source\n"
                   "fares on each GPU. Where collectd is not set up for the "
                   "plugin, it tries the\n"
                   "sources itself. A failure comes with its fix. It also "
                   "warns of heat, throttling,\n"
                   "lowered limits, a weak link, errors and hangs, and says "
                   "why an idle GPU does not\n"
                   "sleep. Exits with 0 if nothing failed, else with 1.\n\n"
                   "  sudo " IGPU_PROGRAM " doctor\n",
    .options =
        (const struct igpu_option_use[]){
            {IGPU_OPTION_CONFIG,
             "check this collectd.conf, not the installed one"},
            {IGPU_OPTION_NO_DAEMON,
             "check the file and the machine, but not collectd"},
            {IGPU_OPTION_GROUP, "require that this metric group works"},
            {IGPU_OPTION_USER, "check as this user; needs root"},
            {IGPU_OPTION_DEVICE, "only this GPU; may be repeated"},
            {IGPU_OPTION_REPORT,
             "add the facts for a bug report, without names"},
            {IGPU_OPTION_STRICT, "exit with 1 on a warning too"},
            {IGPU_OPTION_JSON, "print JSON"},
            {0}},
    .run = run};
