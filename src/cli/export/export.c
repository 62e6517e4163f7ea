/* export: the plugin without collectd. Settings come in from a file of
 * collectd's, and the series go out as text. */
#include "cli/collectd_conf/defaults.h"
#include "cli/command.h"
#include "cli/export/batch.h"
#include "cli/export/destination.h"
#include "collect/collector.h"
#include "collect/status_writer.h"
#include "model/values.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

struct export {
  const char *out; /* NULL for standard output */
  uint64_t interval_ns;
  struct igpu_child signals;
  struct igpu_batch batch;
  struct igpu_status_writer status;
  struct igpu_error trouble; /* that the log last told of, or "" */
};

static void take_gpu(void *context, const struct igpu_device *device,
                     unsigned index) {
  (void)index;
  igpu_status_writer_add_gpu(&((struct export *)context)->status, device);
}

static void take_value(void *context, const struct igpu_device *device,
                       const struct igpu_value *value) {
  igpu_batch_add(&((struct export *)context)->batch, device, value);
}

static void take_status(void *context, const struct igpu_device *device,
                        const struct igpu_status *status) {
  (void)device;
  igpu_status_writer_add_source(&((struct export *)context)->status, status);
}

static void log_message(void *context, const struct igpu_device *device,
                        const struct igpu_message *message) {
  (void)context;
  igpu_say("%s%s%s", device ? device->address : "", device ? ": " : "",
           message->text);
}

/* A file that cannot be written is no reason to stop the ledger. A reader that
 * has gone is the usual end of a pipe. */
static int write_batch(struct export *self) {
  struct igpu_error error = {""};
  const struct igpu_span text = igpu_batch_text(&self->batch);
  if (self->batch.lacks_some)
    igpu_fail(&error, 0, IGPU_LACKS_SOME);
  if (self->out)
    self->status.facts.numbers[IGPU_DAEMON_OUTPUT_ERRNO] =
        (uint64_t)-igpu_export_file_replace(self->out, text, &error);
  else if (igpu_export_print(text, &self->signals, &error) < 0 ||
           (self->batch.format == IGPU_PROMETHEUS &&
            igpu_export_print((struct igpu_span){"\n", 1}, &self->signals,
                              &error) < 0))
    return igpu_say("%s", error.text);
  if (strcmp(error.text, self->trouble.text) != 0)
    igpu_say("%s", *error.text ? error.text : "writing works again");
  self->trouble = error;
  return IGPU_EXIT_OK;
}

static void wait_until(struct igpu_child *signals, uint64_t due_ns) {
  for (uint64_t now_ns; !signals->over && (now_ns = igpu_now_ns()) < due_ns;) {
    const struct timespec left = igpu_timespec(due_ns - now_ns);
    if (ppoll(&(struct pollfd){.fd = signals->signals, .events = POLLIN}, 1,
              &left, NULL) > 0)
      igpu_child_attend(signals);
  }
}

static int follow(struct export *self, struct igpu_collector *collector) {
  const struct igpu_output output = {.context = self,
                                     .gpu = take_gpu,
                                     .value = take_value,
                                     .message = log_message,
                                     .status = take_status};
  int status = IGPU_EXIT_OK;
  for (uint64_t due_ns = igpu_now_ns(); !self->signals.over;) {
    igpu_batch_begin(&self->batch);
    if (igpu_collector_read(collector, &output)) {
      if ((status = write_batch(self)) != IGPU_EXIT_OK)
        break;
      igpu_status_writer_end_read(&self->status);
    }
    due_ns = IGPU_MAX(due_ns + self->interval_ns,
                      igpu_now_ns() + self->interval_ns / 2);
    wait_until(&self->signals, due_ns);
  }
  /* Its values carry no times, so they would pass for new ones. */
  if (self->out && self->batch.format == IGPU_PROMETHEUS)
    unlink(self->out);
  return status;
}

/* collectd makes its BaseDir for all to enter, as other plugins need. */
static int place_ledger(struct igpu_config *config,
                        const struct igpu_conf_outcome *conf,
                        const struct igpu_collectd_defaults *defaults) {
  if (!config->accounting || !*config->ledger || *config->ledger == '/')
    return IGPU_EXIT_OK;
  const char *base = *conf->base_dir ? conf->base_dir : defaults->base_dir;
  char path[sizeof config->ledger];
  if (snprintf(path, sizeof path, "%s/%s", base, config->ledger) >=
      (int)sizeof path)
    return igpu_say("BaseDir and Ledger together have more than %zu bytes; "
                    "choose a shorter path",
                    sizeof path - 1);
  mkdir(base, 0755);
  stpcpy(config->ledger, path);
  return IGPU_EXIT_OK;
}

static int configure(struct export *self, const struct igpu_options *options,
                     struct igpu_config *config) {
  struct igpu_collectd_defaults defaults;
  igpu_collectd_defaults_read(&defaults);
  const char *path = options->config;
  if (!path && igpu_export_config_exists())
    path = IGPU_EXPORT_CONFIG;
  else if (!path && igpu_conf_read_silently(defaults.config).wants_plugin)
    path = defaults.config;
  struct igpu_conf_outcome conf = {.runs = true,
                                   .interval_ns = IGPU_DEFAULT_INTERVAL_NS};
  struct igpu_findings findings = {.is_for_log = true};
  if (path)
    conf = igpu_conf_read(path, NULL, config, &findings);
  if (!conf.runs || conf.is_denied)
    return igpu_say("export reads its settings as collectd does, and has not "
                    "started; mend that, or give another --config");
  igpu_say("the settings are %s%s", path ? "those of " : "the defaults",
           path ? path : "");
  self->interval_ns =
      options->interval_ns ? options->interval_ns : conf.interval_ns;

  char host[IGPU_HOST_NAME_SIZE];
  igpu_conf_host_name(&conf, host);
  igpu_batch_init(&self->batch, options->format, host);

  struct igpu_daemon_facts *facts = &self->status.facts;
  igpu_status_writer_init(&self->status, "/proc/self/exe");
  if (!path || !realpath(path, facts->config))
    stpcpy(facts->config, IGPU_EXPORT_CONFIG);
  facts->numbers[IGPU_DAEMON_IS_EXPORT] = true;
  facts->numbers[IGPU_DAEMON_SETTINGS] = config->digest;
  facts->numbers[IGPU_DAEMON_INTERVAL_NS] = self->interval_ns;
  return place_ledger(config, &conf, &defaults);
}

static int run(const struct igpu_options *options) {
  if (!options->format) {
    igpu_say("export needs --format prometheus or --format influx");
    return IGPU_EXIT_USAGE;
  }
  static struct export export;
  if (options->out && strcmp(options->out, "-") != 0)
    export.out = options->out;
  struct igpu_error error;
  if (export.out && igpu_export_file_check(export.out, &error) < 0)
    return igpu_say("%s", error.text);
  struct igpu_config *config = igpu_config_new();
  if (!config)
    return igpu_say("out of memory");
  int status = configure(&export, options, config);
  if (status == IGPU_EXIT_OK)
    status = igpu_child_start(&export.signals, NULL, NULL);
  if (status != IGPU_EXIT_OK) {
    igpu_config_free(config);
    return status;
  }
  struct igpu_collector *collector = igpu_collector_new(
      config,
      &(struct igpu_front){.timing = igpu_timing_for(export.interval_ns),
                           .lease_role = IGPU_LEASE_OFFER,
                           .keeps_ledger = true});
  if (!collector)
    igpu_config_free(config);
  status = collector ? follow(&export, collector) : igpu_say("out of memory");
  igpu_collector_free(collector, &(struct igpu_output){.message = log_message});
  igpu_status_writer_release(&export.status);
  igpu_batch_release(&export.batch);
  igpu_child_finish(&export.signals);
  return status;
}

const struct igpu_command igpu_export_command = {
    .name = "export",
    .summary = "write the plugin's series for node_exporter or Telegraf",
    .description =
        "Does the plugin's work without collectd, with its settings and its "
        "ledger, and\nwrites the series at each interval until it is stopped. "
        "It opens no port. The\nsettings are in " IGPU_EXPORT_CONFIG
        ", or else in collectd's file.\n\n"
        "  " IGPU_PROGRAM " export --format prometheus --out intel_gpu.prom\n"
        "  " IGPU_PROGRAM " export --format influx -n 1\n",
    .options =
        (const struct igpu_option_use[]){
            {IGPU_OPTION_FORMAT, "prometheus, or influx for the line protocol"},
            {IGPU_OPTION_OUT, "replace this file each time, and print nothing"},
            {IGPU_OPTION_INTERVAL, "time between reads (the Interval, or 10)"},
            {IGPU_OPTION_CONFIG, "read this file, in collectd's syntax"},
            {0}},
    .run = run};
