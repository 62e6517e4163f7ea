/* A collectd.conf, through the command's file reader and the keys that it
 * shares with the plugin. */
#include "fuzz.h"

#include "cli/collectd_conf/file.h"
#include "cli/collectd_conf/parser.h"

#include <stdarg.h>
#include <stdio.h>

/* In place of the command's, which prints. */
void igpu_find(struct igpu_findings *findings, enum igpu_level level,
               const char *subject, const char *format, ...) {
  (void)subject;
  va_list args;
  va_start(args, format);
  const int length = vsnprintf(NULL, 0, format, args);
  va_end(args);
  assert(length > 0);
  findings->counts[level]++;
}

/* Such a file would have the fuzzer read whatever is on this machine. */
static bool names_a_file(const uint8_t *data, size_t size) {
  struct igpu_item *items = NULL;
  struct igpu_error error;
  size_t line = 0;
  if (igpu_conf_parse((const char *)data, size, &items, &line, &error) < 0)
    assert(!items && error.text[0] && line <= size + 1);
  bool found = false;
  for (const struct igpu_item *item = items; item; item = item->next)
    found |= strcasecmp(item->key, "Include") == 0 ||
             strcasecmp(item->key, "PluginDir") == 0 ||
             strcasecmp(item->key, "BaseDir") == 0 ||
             strcasecmp(item->key, "TypesDB") == 0;
  igpu_items_free(items);
  return found;
}

/* The C library can take any time over a regular expression with bounds,
 * back-references or many repeats. That is not ours to test. */
static bool may_have_costly_regex(const uint8_t *data, size_t size) {
  size_t operators = 0;
  for (size_t i = 0; i < size; i++)
    operators += data[i] && strchr("*+?|", data[i]);
  return memchr(data, '/', size) &&
         (operators > 6 || memchr(data, '{', size) || memchr(data, '\\', size));
}

static void use(const struct igpu_config *config) {
  static const struct igpu_device device = {.address = "0000:03:00.0",
                                            .instance = "0000_03_00_0",
                                            .vendor_id = 0x8086,
                                            .device_id = 0xe20b};
  struct igpu_gpu_config settings;
  igpu_config_selects(config, &device);
  igpu_config_for_gpu(config, &device, &settings);
  igpu_config_selects_metric(&settings,
                             "XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION");
  assert(settings.sample_period_ns >= IGPU_NS_PER_MS / 10 &&
         settings.sample_period_ns <= 4 * IGPU_NS_PER_S);
  assert(settings.statistics && settings.groups.count <= IGPU_MAX_GROUPS);
  assert(config->max_clients > 0 && IS_STRING(config->pause_group));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (names_a_file(data, size) || may_have_costly_regex(data, size))
    return 0;
  struct igpu_config *config = igpu_config_new();
  struct igpu_findings findings = {0};
  const struct igpu_conf_outcome conf =
      igpu_conf_read(as_file(data, size), "", config, &findings);
  assert(conf.runs == (findings.counts[IGPU_LEVEL_FAILED] == 0));
  assert(!conf.runs || (conf.interval_ns > 0 && conf.wants_plugin));
  assert(conf.prometheus_port <= UINT16_MAX);
  use(config);
  igpu_config_free(config);
  return 0;
}
