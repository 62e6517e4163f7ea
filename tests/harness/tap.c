/* A collectd plugin that hands the test everything the daemon emits, and holds
 * the only read thread between intervals (collectd.py).
 *
 * Its read callback is always due, so it runs after the others. It sends a
 * marker down the write queue, behind their values, and then waits. */
#include <plugin.h>

#include "../sim/link.h"

#include <malloc.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Touched by the only write thread alone. */
static FILE *values;
static char *values_text;
static size_t values_size;

static void send_text(const char *op, int number, const char *text,
                      size_t size) {
  sim_call(&(struct sim_call){
      .op = op, .arg = {number}, .in = text, .in_size = size});
}

static int tap_write(const data_set_t *set, const value_list_t *list,
                     user_data_t *unused) {
  (void)unused;
  if (values == NULL)
    values = open_memstream(&values_text, &values_size);
  if (strcmp(list->plugin, "tap") == 0) {
    fclose(values);
    values = NULL;
    /* Every value has left collectd's queue by now. */
    const struct mallinfo2 heap = mallinfo2();
    send_text("tap.values", (int)(heap.uordblks + heap.hblkhd - values_size),
              values_text, values_size);
    free(values_text);
    return 0;
  }
  const bool one_gauge = set->ds_num == 1 && set->ds[0].type == DS_TYPE_GAUGE;
  fprintf(values, "%s%s%s/%s%s%s%c%a %a %a%c", list->plugin,
          list->plugin_instance[0] ? "-" : "", list->plugin_instance,
          list->type, list->type_instance[0] ? "-" : "", list->type_instance, 0,
          one_gauge ? list->values[0].gauge : (double)NAN,
          CDTIME_T_TO_DOUBLE(list->time), CDTIME_T_TO_DOUBLE(list->interval),
          0);
  return 0;
}

static int tap_read(user_data_t *unused) {
  (void)unused;
  static bool behind_the_others;
  if (!behind_the_others) {
    behind_the_others = true;
    return 0;
  }
  plugin_dispatch_values(&(value_list_t){.values = &(value_t){.gauge = 0},
                                         .values_len = 1,
                                         .plugin = "tap",
                                         .type = "gauge"});
  if (SIM_CALL("tap.wait", 0) != 1)
    plugin_unregister_read("tap");
  return 0;
}

static void tap_log(int severity, const char *message, user_data_t *unused) {
  (void)unused;
  /* collectd complains at each step that this plugin's read took long. */
  if (strstr(message, "`tap'") == NULL)
    send_text("tap.log", severity, message, strlen(message));
}

static int tap_notify(const notification_t *note, user_data_t *unused) {
  (void)unused;
  char text[sizeof *note];
  const int size = snprintf(text, sizeof text, "%s\n%s\n%s\n%s\n%s",
                            note->plugin, note->plugin_instance, note->type,
                            note->type_instance, note->message);
  send_text("tap.notification", note->severity, text, (size_t)size);
  return 0;
}

__attribute__((visibility("default"))) void module_register(void) {
  /* collectd never frees this name, which a leak checker would report. */
  static const char *volatile name __attribute__((unused));
  name = plugin_get_ctx().name;
  plugin_register_log("tap", tap_log, NULL);
  plugin_register_notification("tap", tap_notify, NULL);
  plugin_register_write("tap", tap_write, NULL);
  plugin_register_complex_read(NULL, "tap", tap_read, 1, NULL);
}
