/* The inside of a <Plugin intel_gpu> block, through the command's file reader
 * and the keys that it shares with the plugin. Include is not followed. */
#include "fuzz.h"

#include "cli/conf_parser.h"
#include "core/config.h"

static void apply(struct igpu_config *config, struct igpu_config_block *block,
                  const struct igpu_item *item) {
  for (; item; item = item->next) {
    struct igpu_error error;
    struct igpu_config_block *inner = NULL;
    const int code =
        item->children
            ? igpu_config_add_block(config, block, item->key, item->arguments,
                                    item->count, &inner, &error)
            : igpu_config_set(config, block, item->key, item->arguments,
                              item->count, &error);
    if (code < 0)
      assert(error.text[0] && IS_PRINTABLE(error.text));
    else if (inner)
      apply(config, inner, item->children);
  }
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
  struct igpu_item *items = NULL;
  struct igpu_error error;
  size_t line = 0;
  if (igpu_conf_parse((const char *)data, size, &items, &line, &error) < 0) {
    assert(!items && error.text[0] && line <= size + 1);
    return 0;
  }
  struct igpu_config *config = igpu_config_new();
  apply(config, &config->top, items);
  use(config);
  igpu_config_free(config);
  igpu_items_free(items);
  return 0;
}
