#include "cli/doctor/status_reader.h"

#include <stdio.h>

/* Takes the next line, and gives what follows its key. */
static bool take_value(struct igpu_span *text, const char *key,
                       struct igpu_span *value) {
  *value = igpu_span_cut(text, '\n');
  return igpu_span_is(igpu_span_cut(value, ' '), key);
}

static bool take_path(struct igpu_span *text, const char *key,
                      char path[PATH_MAX]) {
  struct igpu_span value;
  return take_value(text, key, &value) && value.length < PATH_MAX &&
         snprintf(path, PATH_MAX, "%.*s", (int)value.length, value.at) >= 0;
}

static bool take_source(struct igpu_span *text, const char *name,
                        struct igpu_daemon_source *source) {
  struct igpu_span line = igpu_span_cut(text, '\n');
  const struct igpu_span word = igpu_span_cut(&line, ' ');
  int result = 0;
  while (result < IGPU_STATUS_RESULT_COUNT &&
         !igpu_span_is(word, igpu_status_results[result]))
    result++;
  const bool is_named = igpu_span_is(igpu_span_cut(&line, ' '), name);
  *source = (struct igpu_daemon_source){
      (enum igpu_result)IGPU_MIN(result, (int)IGPU_FAILED),
      result == IGPU_STATUS_JUST_FAILED, line};
  return is_named && result < IGPU_STATUS_RESULT_COUNT;
}

static bool take_gpu(struct igpu_span *text, struct igpu_daemon_gpu *gpu) {
  struct igpu_span value;
  uint64_t cause = 0;
  bool is_whole = take_value(text, "gpu", &value);
  gpu->address = igpu_span_cut(&value, ' ');
  is_whole &= igpu_span_number(&value, &cause) && cause <= INT_MAX;
  gpu->node_code = is_whole ? -(int)cause : 0;
  for (size_t row = 0; is_whole && igpu_sources[row]; row++)
    is_whole = take_source(text, igpu_sources[row]->name, &gpu->sources[row]);
  return is_whole;
}

bool igpu_daemon_status_parse(struct igpu_span text,
                              struct igpu_daemon_status *status) {
  struct igpu_daemon_facts *facts = &status->facts;
  struct igpu_span value = igpu_span_cut(&text, '\n');
  bool has_facts = igpu_span_prefix(&value, IGPU_STATUS_HEADING) &&
                   igpu_span_number(&value, &status->read_ns);
  for (size_t i = 0; has_facts && i < IGPU_DAEMON_NUMBER_COUNT; i++)
    has_facts = take_value(&text, igpu_daemon_keys[i], &value) &&
                igpu_span_number(&value, &facts->numbers[i]);
  has_facts = has_facts && take_path(&text, "plugin", facts->plugin) &&
              take_path(&text, "config", facts->config);

  size_t count = 0;
  bool has_gpus = has_facts;
  while (has_gpus && text.length > 0)
    has_gpus = count < IGPU_MAX_GPUS && take_gpu(&text, &status->gpus[count++]);
  status->gpu_count = has_gpus ? count : 0;
  return has_facts;
}

const struct igpu_daemon_gpu *
igpu_daemon_status_gpu(const struct igpu_daemon_status *status,
                       const char *address) {
  for (size_t i = 0; i < status->gpu_count; i++)
    if (igpu_span_is(status->gpus[i].address, address))
      return &status->gpus[i];
  return NULL;
}
