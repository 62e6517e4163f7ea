#include "model/config_keys.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static int refuse(struct igpu_error *why, const char *reason) {
  return igpu_fail(why, -EINVAL, "%s", reason);
}

static int check_range(const struct igpu_key *key, double number,
                       struct igpu_error *why) {
  return number >= key->least && number <= key->most
             ? 0
             : refuse(why, "out of range");
}

static int parse_boolean(const struct igpu_line *line, struct igpu_error *why) {
  return igpu_argument_boolean(line->arguments, line->field)
             ? 0
             : refuse(why, "not a truth value");
}

static int parse_count(const struct igpu_line *line, struct igpu_error *why) {
  double number = 0;
  if (!igpu_argument_number(line->arguments, &number) ||
      number != floor(number))
    return refuse(why, "not a whole number");
  const int code = check_range(line->key, number, why);
  if (code == 0)
    *(unsigned *)line->field = (unsigned)number;
  return code;
}

static int parse_duration(const struct igpu_line *line,
                          struct igpu_error *why) {
  double seconds = 0;
  if (!igpu_argument_seconds(line->arguments, &seconds))
    return refuse(why, "not a time");
  const int code = check_range(line->key, seconds, why);
  /* Not llround: libm would cost collectd 300 KiB. */
  const double rounded_ns = seconds * 1e9 + 0.5;
  if (code == 0)
    *(uint64_t *)line->field = (uint64_t)rounded_ns;
  return code;
}

static int parse_duration_or_off(const struct igpu_line *line,
                                 struct igpu_error *why) {
  bool on = true;
  if (!igpu_argument_boolean(line->arguments, &on) || on)
    return parse_duration(line, why);
  *(uint64_t *)line->field = 0;
  return 0;
}

static int parse_bandwidth(const struct igpu_line *line,
                           struct igpu_error *why) {
  double bytes_per_s = 0;
  if (!igpu_argument_bytes_per_s(line->arguments, &bytes_per_s))
    return refuse(why, "not a bandwidth");
  const int code = check_range(line->key, bytes_per_s, why);
  if (code == 0)
    *(double *)line->field = bytes_per_s;
  return code;
}

static int parse_selectors(const struct igpu_line *line, struct igpu_error *why,
                           int (*add)(struct igpu_selectors *, const char *,
                                      struct igpu_error *)) {
  int code = 0;
  for (size_t i = 0; code == 0 && i < line->count; i++)
    code = line->arguments[i].kind == IGPU_STRING
               ? add(line->field, line->arguments[i].string, why)
               : refuse(why, "the quotes are missing");
  return code;
}

static int parse_devices(const struct igpu_line *line, struct igpu_error *why) {
  return parse_selectors(line, why, igpu_selectors_add_device);
}

static int parse_metrics(const struct igpu_line *line, struct igpu_error *why) {
  return parse_selectors(line, why, igpu_selectors_add_name);
}

static bool is_none(const struct igpu_argument *argument) {
  static const char *const none[] = {"none"};
  return igpu_argument_word(argument, none, 1) == 0;
}

static int parse_groups(const struct igpu_line *line, struct igpu_error *why) {
  struct igpu_groups *groups = line->field;
  if (line->count == 1 && is_none(line->arguments)) {
    groups->count = 0;
    return 0;
  }
  for (size_t i = 0; i < line->count; i++) {
    const struct igpu_argument *name = &line->arguments[i];
    if (name->kind != IGPU_STRING ||
        !igpu_text_is_name(name->string, IGPU_NAME_SIZE) || is_none(name))
      return refuse(why, "not a list of group names");
    if (groups->count == IGPU_MAX_GROUPS)
      return igpu_fail(why, -EINVAL, "more than %d groups", IGPU_MAX_GROUPS);
    stpcpy(groups->names[groups->count++], name->string);
  }
  return 0;
}

/* Sets bit `first` for words[first], and so on up to `end`. */
static int parse_words(const struct igpu_line *line, const char *const *words,
                       size_t first, size_t end, struct igpu_error *why) {
  unsigned mask = line->repeated ? *(unsigned *)line->field : 0;
  for (size_t i = 0; i < line->count; i++) {
    const int word =
        igpu_argument_word(&line->arguments[i], words + first, end - first);
    if (word < 0)
      return refuse(why, "unknown word");
    mask |= 1U << (first + (size_t)word);
  }
  *(unsigned *)line->field = mask;
  return 0;
}

static int parse_statistics(const struct igpu_line *line,
                            struct igpu_error *why) {
  return parse_words(line, igpu_statistic_names, 0, IGPU_STATISTIC_COUNT, why);
}

static int parse_client_kinds(const struct igpu_line *line,
                              struct igpu_error *why) {
  if (line->count > 1 || !is_none(line->arguments))
    return parse_words(line, igpu_scope_names, IGPU_SCOPE_FIRST_CLIENT,
                       IGPU_SCOPE_STORED_COUNT, why);
  *(unsigned *)line->field = 0;
  return 0;
}

static int parse_factor(const struct igpu_line *line, struct igpu_error *why) {
  const int precision = igpu_argument_word(
      &line->arguments[0], igpu_precision_names, IGPU_PRECISION_COUNT);
  double factor = 0;
  if (precision < 0)
    return refuse(why, "unknown precision");
  if (!igpu_argument_number(&line->arguments[1], &factor))
    return refuse(why, "the factor is not a number");
  const int code = check_range(line->key, factor, why);
  if (code == 0)
    ((double *)line->field)[precision] = factor;
  return code;
}

static int parse_unix_group(const struct igpu_line *line,
                            struct igpu_error *why) {
  const struct igpu_argument *name = line->arguments;
  if (name->kind != IGPU_STRING || !*name->string ||
      strlen(name->string) >= IGPU_NAME_SIZE)
    return refuse(why, "not a group's name");
  stpcpy(line->field, name->string);
  return 0;
}

static int parse_name_folder(const struct igpu_line *line,
                             struct igpu_error *why) {
  struct igpu_name_folders *folders = line->field;
  const int store = igpu_argument_word(&line->arguments[0], igpu_store_words,
                                       IGPU_COUNT(igpu_store_words));
  const struct igpu_argument *path = &line->arguments[1];
  if (store < 0)
    return refuse(why, "unknown kind");
  if (path->kind != IGPU_STRING || path->string[0] != '/')
    return refuse(why, "not an absolute path");
  if (strlen(path->string) >= IGPU_NAME_FOLDER_SIZE)
    return igpu_fail(why, -EINVAL, "the path has more than %d bytes",
                     IGPU_NAME_FOLDER_SIZE - 1);
  if (folders->count == IGPU_MAX_NAME_FOLDERS)
    return igpu_fail(why, -EINVAL, "more than %d folders",
                     IGPU_MAX_NAME_FOLDERS);
  struct igpu_name_folder *folder = &folders->items[folders->count++];
  folder->store = (enum igpu_name_store)store;
  stpcpy(folder->path, path->string);
  return 0;
}

static int parse_ledger(const struct igpu_line *line, struct igpu_error *why) {
  const struct igpu_argument *path = line->arguments;
  if (path->kind != IGPU_STRING || !*path->string ||
      path->string[strlen(path->string) - 1] == '/')
    return refuse(why, "not a file's path");
  if (strlen(path->string) >= IGPU_LEDGER_PATH_SIZE)
    return igpu_fail(why, -EINVAL, "the path has more than %d bytes",
                     IGPU_LEDGER_PATH_SIZE - 1);
  stpcpy(line->field, is_none(path) ? "" : path->string);
  return 0;
}

#define FIELD(type, name) offsetof(type, name), sizeof(((type *)0)->name)
#define GLOBAL(name) false, FIELD(struct igpu_config, name)
#define PER_GPU(name) true, FIELD(struct igpu_gpu_config, name)

const struct igpu_key igpu_keys[] = {
    {"Device", GLOBAL(devices), 0, parse_devices, 0, 0,
     "PCI addresses, PCI ids or regular expressions, each in quotes: "
     "\"0000:03:00.0\", \"8086:e20b\" or \"/^0000:0[34]/\""},
    {"IgnoreSelected", GLOBAL(ignore_selected), 1, parse_boolean, 0, 0,
     "true or false"},
    {"MetricGroup", PER_GPU(groups), 0, parse_groups, 0, 0,
     "\"auto\", or each group in its own quotes, as in \"VectorEngineProfile\" "
     "\"ComputeBasic\", or \"none\" alone"},
    {"RotateGroups", PER_GPU(rotate_groups), 1, parse_boolean, 0, 0,
     "true or false"},
    {"SamplePeriod", PER_GPU(sample_period_ns), 1, parse_duration, 0.0001, 4,
     "seconds from 0.0001 to 4 with a decimal point, as in 0.5, or a time in "
     "quotes, as in \"100ms\""},
    {"Metric", PER_GPU(metrics), 0, parse_metrics, 0, 0,
     "each name or extended regular expression in its own quotes, as in "
     "\"GPU_BUSY\" \"/^XVE_/\""},
    {"IgnoreSelectedMetrics", PER_GPU(ignore_selected_metrics), 1,
     parse_boolean, 0, 0, "true or false"},
    {"Statistics", PER_GPU(statistics), 0, parse_statistics, 0, 0,
     "any of \"mean\" \"peak\" \"total\""},
    {"ReleaseAfterIdle", PER_GPU(release_after_idle_ns), 1,
     parse_duration_or_off, 0.1, 604800,
     "seconds from 0.1 to 604800 with a decimal point, a time in quotes, as in "
     "\"5min\", or off"},
    {"ReportByEngine", PER_GPU(report_by_engine), 1, parse_boolean, 0, 0,
     "true or false"},
    /* Blocks override this one by precision, not as a whole: hence no size. */
    {"OperationsPerSlot", true,
     offsetof(struct igpu_gpu_config, operations_per_slot), 0, 2, parse_factor,
     1, 65536,
     "a precision (fp16, bf16, fp32, fp64, xmx_int2, xmx_int4, xmx_int8, "
     "xmx_fp4, xmx_fp8, xmx_fp16, "
     "xmx_bf16 or xmx_fp64) and a factor from 1 to 65536, as in \"xmx_fp16\" "
     "256"},
    {"PeakMemoryBandwidth", PER_GPU(peak_memory_bytes_per_s), 1,
     parse_bandwidth, 1e9, 1e14,
     "bytes per second from 1e9 to 1e14, or a rate in quotes, as in "
     "\"456GB/s\" or \"3.2TB/s\""},
    {"ClientsBy", GLOBAL(clients_by), 0, parse_client_kinds, 0, 0,
     "any of \"process\" \"container\" \"pod\" \"job\" \"unit\" \"user\" "
     "\"namespace\", or "
     "\"none\" alone"},
    {"ReadableNames", GLOBAL(readable_names), 1, parse_boolean, 0, 0,
     "true or false"},
    {"NameDirectory", GLOBAL(name_folders), 2, parse_name_folder, 0, 0,
     "\"pods\", \"docker\" or \"podman\", and then a folder, as in \"docker\" "
     "\"/srv/docker\""},
    {"Accounting", GLOBAL(accounting), 1, parse_boolean, 0, 0, "true or false"},
    {"Ledger", GLOBAL(ledger), 1, parse_ledger, 0, 0,
     "a file in quotes, as in \"/var/lib/collectd/" IGPU_LEDGER_DEFAULT
     "\", or \"none\""},
    {"LedgerDays", GLOBAL(ledger_days), 1, parse_count, 1, 36500,
     "a whole number from 1 to 36500"},
    {"MaxClients", GLOBAL(max_clients), 1, parse_count, 1, 512,
     "a whole number from 1 to 512"},
    {"MaxClientNamesPerDay", GLOBAL(max_client_names_per_day), 1, parse_count,
     1, 65536, "a whole number from 1 to 65536"},
    {"UnguardedEvents", GLOBAL(unguarded_events), 1, parse_boolean, 0, 0,
     "true or false"},
    {"PauseGroup", GLOBAL(pause_group), 1, parse_unix_group, 0, 0,
     "the name of a Unix group in quotes, as in \"render\""},
    {0},
};
