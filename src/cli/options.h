/* The options of all commands. One has the same spelling and the same rules in
 * every command that takes it. */
#ifndef IGPU_CLI_OPTIONS_H
#define IGPU_CLI_OPTIONS_H

#include "base/array.h"
#include "model/config.h"

enum igpu_option {
  IGPU_OPTION_DEVICE,
  IGPU_OPTION_GROUP,
  IGPU_OPTION_GROUPS,
  IGPU_OPTION_METRIC,
  IGPU_OPTION_CLIENTS,
  IGPU_OPTION_PERIOD,
  IGPU_OPTION_READ,
  IGPU_OPTION_DURATION,
  IGPU_OPTION_FOR,
  IGPU_OPTION_INTERVAL,
  IGPU_OPTION_ONCE,
  IGPU_OPTION_READABLE_NAMES,
  IGPU_OPTION_FORMAT,
  IGPU_OPTION_OUT,
  IGPU_OPTION_SUMMARY,
  IGPU_OPTION_SENSORS,
  IGPU_OPTION_AS_ROOT,
  IGPU_OPTION_HTML,
  IGPU_OPTION_TRACE,
  IGPU_OPTION_ALIGN,
  IGPU_OPTION_PEAK_MEMORY,
  IGPU_OPTION_FORCE,
  IGPU_OPTION_CONFIG,
  IGPU_OPTION_NO_DAEMON,
  IGPU_OPTION_USER,
  IGPU_OPTION_REPORT,
  IGPU_OPTION_STRICT,
  IGPU_OPTION_BY,
  IGPU_OPTION_NAME,
  IGPU_OPTION_SINCE,
  IGPU_OPTION_UNTIL,
  IGPU_OPTION_CSV,
  IGPU_OPTION_JSON,
  IGPU_OPTION_HELP,
  IGPU_OPTION_COUNT
};

/* An option that a command takes, and what it means there. */
struct igpu_option_use {
  enum igpu_option option;
  const char *help;
};

struct igpu_words {
  size_t count;
  const char *items[IGPU_MAX_GPUS];
};

IGPU_ARRAY(igpu_texts, const char *);

enum igpu_export_format {
  IGPU_PROMETHEUS = 1,
  IGPU_INFLUX,
  IGPU_EXPORT_FORMAT_COUNT
};

/* What was not given is zero, but for `period_ns`. */
struct igpu_options {
  struct igpu_words devices; /* indices and selectors */
  struct igpu_groups groups;
  struct igpu_selectors metrics;
  enum igpu_scope clients;
  enum igpu_export_format format;
  uint64_t period_ns, read_ns, duration_ns, interval_ns;
  const char *out, *summary, *config, *user, *html, *trace, *align, *since,
      *until;
  double peak_memory_bytes_per_s;
  struct igpu_texts names;
  struct igpu_texts files; /* in place of a child */
  bool all_groups, once, readable_names, sensors, as_root, force, no_daemon,
      report, strict, csv, json, help;
  char **child; /* the words after "--", ending in NULL */
};

/* `words` starts with the command's name. Release `options` after a failure
 * too. */
int igpu_options_parse(struct igpu_options *options,
                       const struct igpu_option_use *uses, bool takes_files,
                       int count, char **words, struct igpu_error *error);
void igpu_options_release(struct igpu_options *options);

void igpu_options_print(const struct igpu_option_use *uses);

#endif
