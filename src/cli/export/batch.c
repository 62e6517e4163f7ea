#include "cli/export/batch.h"

#include "cli/ui/characters.h"
#include "cli/ui/number.h"

/* For a value's line and the heading before it, less the host. */
enum { LINE_ROOM = 8 * IGPU_FIELD_SIZE };

static char *put_all(char *out, const char *const *parts) {
  while (*parts)
    out = stpcpy(out, *parts++);
  return out;
}
#define PUT(out, ...) put_all(out, (const char *const[]){__VA_ARGS__, NULL})

/* The data source of every other type is called "value". */
static bool is_in_seconds(const struct igpu_identifier *id) {
  return strcmp(id->type, "duration") == 0;
}

static char *put_family(char *out, const struct igpu_identifier *id) {
  return PUT(out, "collectd_", id->plugin, "_", id->type,
             is_in_seconds(id) ? "_seconds" : "");
}

static int by_family(const struct igpu_value *a, const struct igpu_value *b) {
  const int order = igpu_order(a->scope, b->scope);
  return order || a->series == b->series
             ? order
             : strcmp(igpu_series_type(a->series), igpu_series_type(b->series));
}

static int by_name(const struct igpu_batch_value *a,
                   const struct igpu_batch_value *b) {
  int order = by_family(&a->value, &b->value);
  if (!order)
    order = strcmp(a->gpu, b->gpu);
  if (!order)
    order = strcmp(a->value.owner, b->value.owner);
  if (!order)
    order = igpu_order(a->value.series, b->value.series);
  return order ? order : strcmp(a->value.item, b->value.item);
}

static int by_name_and_age(const void *left, const void *right) {
  const struct igpu_batch_value *a = left, *b = right;
  const int order = by_name(a, b);
  return order ? order : igpu_order(a->age_ns, b->age_ns);
}

/* node_exporter takes no times, and no series twice. So a value that came late
 * gives way to a newer one. */
static char *put_prometheus(char *out, const struct igpu_batch *self,
                            const struct igpu_batch_value *each,
                            const struct igpu_identifier *id) {
  const bool is_first = each == self->values.items;
  if (!is_first && by_name(each - 1, each) == 0)
    return out;
  if (is_first || by_family(&each[-1].value, &each->value) != 0)
    out = stpcpy(put_family(stpcpy(out, "# TYPE "), id), " gauge\n");
  out = PUT(put_family(out, id), "{", id->plugin, "=\"", id->plugin_instance,
            "\",type=\"", id->type_instance, "\",instance=\"", self->host,
            "\"} ");
  return stpcpy(igpu_put_double(out, each->value.number), "\n");
}

static char *put_influx(char *out, const struct igpu_batch *self,
                        const struct igpu_batch_value *each,
                        const struct igpu_identifier *id) {
  out =
      PUT(out, id->plugin, is_in_seconds(id) ? "_seconds" : "_value",
          ",host=", self->host, ",instance=", id->plugin_instance,
          ",type=", id->type, ",type_instance=", id->type_instance, " value=");
  out = stpcpy(igpu_put_double(out, each->value.number), " ");
  return stpcpy(igpu_put_whole(out, self->read_wall_ns - each->age_ns), "\n");
}

/* The alert IntelGpuGone takes this series of collectd's for the sign that a
 * host is up, where no other GPU is left to show that. */
static char *put_load_average(char *out, const struct igpu_batch *self) {
  double load = 0;
  if (getloadavg(&load, 1) != 1)
    return out;
  out = PUT(out, "# TYPE collectd_load_shortterm gauge\n",
            "collectd_load_shortterm{instance=\"", self->host, "\"} ");
  return stpcpy(igpu_put_double(out, load), "\n");
}

/* A tag of InfluxDB can hold neither a newline nor, safely, a backslash. */
static const char *const escapes[IGPU_EXPORT_FORMAT_COUNT][128] = {
    [IGPU_PROMETHEUS] = {['\\'] = "\\\\", ['"'] = "\\\"", ['\n'] = "\\n"},
    [IGPU_INFLUX] = {
        ['\\'] = "\\x5C", [' '] = "\\ ", [','] = "\\,", ['='] = "\\="}};

void igpu_batch_init(struct igpu_batch *self, enum igpu_export_format format,
                     const char *host) {
  self->format = format;
  char *out = self->host;
  while (*host) {
    const unsigned char byte = (unsigned char)*host;
    const char *escape = byte < 128 ? escapes[format][byte] : NULL;
    const struct igpu_character next = igpu_character_at(host, IGPU_FOR_FILE);
    if (!escape && *next.printed == '\\' && format == IGPU_PROMETHEUS)
      *out++ = '\\';
    out = stpcpy(out, escape ? escape : next.printed);
    host += next.length;
  }
}

void igpu_batch_begin(struct igpu_batch *self) {
  self->read_ns = igpu_now_ns();
  self->read_wall_ns = igpu_clock_ns(CLOCK_REALTIME);
  self->values.count = self->text.count = 0;
  self->lacks_some = false;
}

void igpu_batch_add(struct igpu_batch *self, const struct igpu_device *device,
                    const struct igpu_value *value) {
  if (!IGPU_ARRAY_RESERVE(&self->values, self->values.count + 1)) {
    self->lacks_some = true;
    return;
  }
  struct igpu_batch_value *added = &self->values.items[self->values.count++];
  added->value = *value;
  added->age_ns = igpu_value_age_ns(value, self->read_ns);
  stpcpy(added->gpu, device->instance);
}

/* Where the next line goes, or NULL. */
static char *make_room(struct igpu_batch *self) {
  struct igpu_batch_text *text = &self->text;
  if (IGPU_ARRAY_RESERVE(text, text->count + LINE_ROOM + sizeof self->host))
    return text->items + text->count;
  self->lacks_some = true;
  return NULL;
}

struct igpu_span igpu_batch_text(struct igpu_batch *self) {
  const bool is_page = self->format == IGPU_PROMETHEUS;
  struct igpu_batch_text *text = &self->text;
  if (is_page)
    IGPU_ARRAY_SORT(&self->values, by_name_and_age);
  char *out = NULL;
  for (size_t i = 0; i < self->values.count && (out = make_room(self)); i++) {
    const struct igpu_batch_value *each = &self->values.items[i];
    struct igpu_identifier id;
    igpu_series_identify(each->gpu, &each->value, &id);
    out = (is_page ? put_prometheus : put_influx)(out, self, each, &id);
    text->count = (size_t)(out - text->items);
  }
  if (is_page && !self->values.count && !self->lacks_some &&
      (out = make_room(self)))
    text->count = (size_t)(put_load_average(out, self) - text->items);
  return (struct igpu_span){text->items, text->count};
}

void igpu_batch_release(struct igpu_batch *self) {
  free(self->values.items);
  free(self->text.items);
}
