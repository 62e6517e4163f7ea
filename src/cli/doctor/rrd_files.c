#include "cli/doctor/rrd_files.h"

#include "cli/rrd/heartbeat.h"
#include "cli/ui/anonymous.h"

#define SUBJECT "RRD"

struct tally {
  const struct igpu_conf_outcome *conf;
  unsigned losing;
  int code; /* of the last that could not be read */
};

static void count(void *context, const struct igpu_rrd_file *file) {
  struct tally *tally = context;
  if (file->code < 0)
    tally->code = file->code;
  else
    tally->losing += igpu_rrd_loses_values(tally->conf, file->heartbeat_s);
}

static void append_quoted(struct igpu_error *command, const char *word) {
  igpu_error_append(command, "'");
  for (; *word; word++)
    igpu_error_append(command, *word == '\'' ? "'\\'%c" : "%c", *word);
  igpu_error_append(command, "'");
}

static void find_losing(struct igpu_findings *findings,
                        const struct igpu_settings *settings, unsigned files) {
  struct igpu_error command = {"collectd-intel-gpu-setup mend-rrd"};
  const char *path = settings->real_path;
  if (strcmp(path, settings->defaults.config) != 0) {
    igpu_error_append(&command, " --config ");
    append_quoted(&command,
                  findings->anonymous ? igpu_anonymous_path(path) : path);
  }
  igpu_find(findings, IGPU_LEVEL_FAILED, SUBJECT,
            "new values are lost in %u file%s made for a shorter Interval than "
            "%g s; as root, run: %s",
            files, files == 1 ? "" : "s",
            igpu_seconds(settings->conf.interval_ns), command.text);
}

void igpu_rrd_files_find(struct igpu_findings *findings,
                         const struct igpu_settings *settings) {
  const struct igpu_conf_outcome *conf = &settings->conf;
  for (size_t i = 0; i < IGPU_COUNT(conf->rrd.writers); i++) {
    const unsigned long heartbeat_s = conf->rrd.writers[i].heartbeat_s;
    if (heartbeat_s > 0 && igpu_rrd_loses_values(conf, heartbeat_s))
      igpu_find(findings, IGPU_LEVEL_FAILED, SUBJECT,
                "with HeartBeat %lu, new files lose the values of an Interval "
                "of %g s; remove that line from collectd's configuration",
                heartbeat_s, igpu_seconds(conf->interval_ns));
  }
  struct tally tally = {.conf = conf};
  igpu_rrd_visit_short(conf, settings->defaults.base_dir, count, &tally);
  if (tally.losing > 0)
    find_losing(findings, settings, tally.losing);
  if (tally.code < 0)
    igpu_find(findings, IGPU_LEVEL_OFF, SUBJECT,
              "some files are not checked: %s", strerror(-tally.code));
}
