/* The plugin: settings in from collectd, values and messages out to it. This is
 * the only file that sees collectd's headers, and it keeps to calls that are
 * the same from collectd 5.9 on. */
#include <plugin.h>

#include "collect/collector.h"
#include "collect/status_writer.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME "intel_gpu"

/* `collectd -T` reads once. It gets rates over this span... */
#define TEST_SPAN_NS IGPU_NS_PER_S
/* ...and the writers get this long, since it drops what is queued at its exit.
 */
#define TEST_WRITE_NS (500 * IGPU_NS_PER_MS)

/* The daemon calls config, init, read and shutdown one after the other. */
static struct igpu_config *config; /* until the collector takes it */
static struct igpu_collector *collector;
static cdtime_t interval; /* 0 unless init has succeeded */
static struct igpu_status_writer status_writer;

static int apply_children(const oconfig_item_t *parent,
                          struct igpu_config_block *block);

static struct igpu_argument to_argument(const oconfig_value_t *value) {
  if (value->type == OCONFIG_TYPE_STRING)
    return (struct igpu_argument){.kind = IGPU_STRING,
                                  .string = value->value.string};
  if (value->type == OCONFIG_TYPE_NUMBER)
    return (struct igpu_argument){.kind = IGPU_NUMBER,
                                  .number = value->value.number};
  return (struct igpu_argument){.kind = IGPU_BOOLEAN,
                                .boolean = value->value.boolean};
}

/* collectd does not tell an empty block from a key, hence the test of the name.
 */
static int apply_item(const oconfig_item_t *item,
                      struct igpu_config_block *block) {
  const size_t count = (size_t)item->values_num;
  struct igpu_argument *arguments = calloc(count + 1, sizeof *arguments);
  for (size_t i = 0; arguments && i < count; i++)
    arguments[i] = to_argument(&item->values[i]);

  struct igpu_error error;
  struct igpu_config_block *inner = NULL;
  int code;
  if (!arguments)
    code = igpu_out_of_memory(&error);
  else if (item->children_num > 0 || strcasecmp(item->key, "GPU") == 0)
    code = igpu_config_add_block(config, block, item->key, arguments, count,
                                 &inner, &error);
  else
    code = igpu_config_set(config, block, item->key, arguments, count, &error);
  free(arguments);
  if (code < 0) {
    igpu_text_make_printable(error.text);
    ERROR(NAME ": %s", error.text);
    return -1;
  }
  return inner ? apply_children(item, inner) : 0;
}

/* Goes on after a mistake, so that one start shows them all. */
static int apply_children(const oconfig_item_t *parent,
                          struct igpu_config_block *block) {
  int status = 0;
  for (int i = 0; i < parent->children_num; i++)
    status |= apply_item(&parent->children[i], block);
  return status;
}

static bool have_config(void) {
  if (!config && !(config = igpu_config_new()))
    ERROR(NAME ": out of memory");
  return config != NULL;
}

static int on_config(oconfig_item_t *item) {
  return have_config() ? apply_children(item, &config->top) : -1;
}

/* One read's values on their way to collectd. */
struct dispatch {
  value_list_t list;
  cdtime_t time;    /* of the read */
  uint64_t time_ns; /* the same on our clock */
};

static void dispatch_value(void *context, const struct igpu_device *device,
                           const struct igpu_value *value) {
  struct dispatch *dispatch = context;
  value_list_t *list = &dispatch->list;
  struct igpu_identifier identifier;
  igpu_series_identify(device->instance, value, &identifier);
  _Static_assert(sizeof list->plugin >= IGPU_FIELD_SIZE,
                 "collectd was built with too short a DATA_MAX_NAME_LEN");
  stpcpy(list->plugin, identifier.plugin);
  stpcpy(list->plugin_instance, identifier.plugin_instance);
  stpcpy(list->type, identifier.type);
  stpcpy(list->type_instance, identifier.type_instance);
  list->values[0].gauge = value->number;
  const uint64_t age_ns = igpu_value_age_ns(value, dispatch->time_ns);
  list->time = dispatch->time - NS_TO_CDTIME_T(age_ns);
  plugin_dispatch_values(list);
}

static void notify(const struct igpu_device *device,
                   const struct igpu_message *message) {
  static const int severities[] = {[IGPU_INFO] = NOTIF_OKAY,
                                   [IGPU_WARNING] = NOTIF_WARNING,
                                   [IGPU_FAILURE] = NOTIF_FAILURE};
  notification_t notification = {.severity = severities[message->severity],
                                 .time = cdtime(),
                                 .plugin = NAME,
                                 .type = "gauge"};
  snprintf(notification.host, sizeof notification.host, "%s", hostname_g);
  stpcpy(notification.plugin_instance, device->instance);
  snprintf(notification.type_instance, sizeof notification.type_instance,
           "fault-%s", message->condition);
  snprintf(notification.message, sizeof notification.message, "%s: %.*s",
           device->address,
           (int)(sizeof notification.message - sizeof device->address - 2),
           message->text);
  plugin_dispatch_notification(&notification);
}

/* A notification is logged too: collectd may have nothing loaded to receive it.
 */
static void dispatch_message(void *context, const struct igpu_device *device,
                             const struct igpu_message *message) {
  static const int levels[] = {[IGPU_INFO] = LOG_INFO,
                               [IGPU_WARNING] = LOG_WARNING,
                               [IGPU_FAILURE] = LOG_ERR};
  (void)context;
  plugin_log(levels[message->severity], NAME ": %s%s%s",
             device ? device->address : "", device ? ": " : "", message->text);
  if (device && message->condition)
    notify(device, message);
}

static void note_gpu(void *context, const struct igpu_device *device,
                     unsigned index) {
  (void)context, (void)index;
  igpu_status_writer_add_gpu(&status_writer, device);
}

static void note_status(void *context, const struct igpu_device *device,
                        const struct igpu_status *status) {
  (void)context, (void)device;
  igpu_status_writer_add_source(&status_writer, status);
}

static bool is_test_run(void) {
  const char *threads = global_option_get("ReadThreads");
  return threads && strcmp(threads, "-1") == 0;
}

static void pause_ns(uint64_t ns) {
  const struct timespec span = igpu_timespec(ns);
  nanosleep(&span, NULL);
}

static bool have_collector(void) {
  if (collector || !have_config())
    return collector != NULL;
  status_writer.facts.numbers[IGPU_DAEMON_SETTINGS] = config->digest;
  status_writer.facts.numbers[IGPU_DAEMON_INTERVAL_NS] =
      CDTIME_T_TO_NS(interval);
  collector = igpu_collector_new(
      config, &(struct igpu_front){
                  .timing = igpu_timing_for(
                      is_test_run() ? TEST_SPAN_NS : CDTIME_T_TO_NS(interval)),
                  .lease_role = IGPU_LEASE_OFFER,
                  .keeps_ledger = !is_test_run()});
  if (collector)
    config = NULL;
  return collector != NULL;
}

/* Never fails for a source: collectd would then read less and less often. */
static int on_read(void) {
  if (!interval)
    return -1;
  const bool test_run = is_test_run();
  if (!have_collector())
    return test_run ? -1 : 0;
  if (test_run) {
    igpu_collector_read(collector,
                        &(struct igpu_output){.message = dispatch_message});
    pause_ns(TEST_SPAN_NS);
  }
  struct dispatch dispatch = {
      .list = {.values = &(value_t){0}, .values_len = 1, .interval = interval},
      .time = cdtime(),
      .time_ns = igpu_now_ns()};
  const bool has_read = igpu_collector_read(
      collector, &(struct igpu_output){.context = &dispatch,
                                       .gpu = note_gpu,
                                       .value = dispatch_value,
                                       .message = dispatch_message,
                                       .status = note_status});
  if (test_run)
    pause_ns(TEST_WRITE_NS);
  else if (has_read)
    igpu_status_writer_end_read(&status_writer);
  return 0;
}

/* Dispatching a value of an unknown type succeeds, and fails later in silence.
 */
static bool have_types(void) {
  for (enum igpu_series series = 0; series < IGPU_SERIES_COUNT; series++) {
    const char *type = igpu_series_type(series);
    const data_set_t *set = plugin_get_ds(type);
    if (!set || set->ds_num != 1 || set->ds[0].type != DS_TYPE_GAUGE) {
      ERROR(NAME ": " IGPU_LACKS_TYPE, type);
      return false;
    }
  }
  return true;
}

/* If this failed for lack of memory, collectd would never read the plugin. */
static int on_init(void) {
  if (!have_types())
    return -1;
  interval = plugin_get_interval();
  if (!have_collector())
    ERROR(NAME ": out of memory; trying again at each read");
  return 0;
}

static int on_shutdown(void) {
  igpu_collector_free(collector,
                      &(struct igpu_output){.message = dispatch_message});
  igpu_config_free(config);
  igpu_status_writer_release(&status_writer);
  collector = NULL;
  config = NULL;
  return 0;
}

__attribute__((visibility("default"))) void module_register(void) {
  Dl_info own;
  igpu_status_writer_init(&status_writer,
                          dladdr(&status_writer, &own) ? own.dli_fname : "");
  plugin_register_complex_config(NAME, on_config);
  plugin_register_init(NAME, on_init);
  plugin_register_read(NAME, on_read);
  plugin_register_shutdown(NAME, on_shutdown);
}
