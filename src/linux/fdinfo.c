#include "linux/fdinfo.h"

#include "base/span.h"

static const char *const i915_class_names[IGPU_CLASS_COUNT] = {
    "render", "copy", "video", "video-enhance", "compute"};

/* A number may follow the name. Stolen memory is left out: it is set aside at
 * boot, and xe does not say where. */
static const struct {
  const char *name;
  enum igpu_region region;
} regions[] = {{"local", IGPU_REGION_VRAM},
               {"vram", IGPU_REGION_VRAM},
               {"system", IGPU_REGION_SYSTEM},
               {"gtt", IGPU_REGION_SYSTEM}};

struct parser {
  struct igpu_fdinfo *info;
  bool is_intel, has_id;
  unsigned timed, counted, clocked; /* masks of classes */
  unsigned spoilt;                  /* a mask of regions */
};

static bool parse_quantity(struct igpu_span value, const char *unit,
                           uint64_t *number) {
  return igpu_span_number(&value, number) && igpu_span_is(value, unit);
}

static bool parse_bytes(struct igpu_span value, uint64_t *bytes) {
  static const char *const units[] = {"", " KiB", " MiB", " GiB"};
  for (size_t i = 0; i < IGPU_COUNT(units); i++)
    if (parse_quantity(value, units[i], bytes))
      return !__builtin_mul_overflow(*bytes, UINT64_C(1) << (10 * i), bytes);
  return false;
}

static void parse_resident(struct parser *parser, struct igpu_span name,
                           struct igpu_span value) {
  for (size_t i = 0; i < IGPU_COUNT(regions); i++) {
    struct igpu_span rest = name;
    if (!igpu_span_prefix(&rest, regions[i].name) ||
        (rest.length > 0 && !igpu_span_made_of(rest, "0123456789")))
      continue;
    const unsigned bit = 1U << regions[i].region;
    uint64_t *sum = &parser->info->resident_bytes[regions[i].region];
    uint64_t bytes = 0;
    parser->info->regions |= bit;
    if (!parse_bytes(value, &bytes) || __builtin_add_overflow(*sum, bytes, sum))
      parser->spoilt |= bit;
  }
}

static void parse_class(struct parser *parser, unsigned class,
                        struct igpu_span key, struct igpu_span value) {
  struct igpu_fdinfo_class *counters = &parser->info->by_class[class];
  const unsigned bit = 1U << class;
  uint64_t engines = 0;
  if (igpu_span_is(key, "engine-") &&
      parse_quantity(value, " ns", &counters->busy))
    parser->timed |= bit;
  else if (igpu_span_is(key, "cycles-") &&
           parse_quantity(value, "", &counters->busy))
    parser->counted |= bit;
  else if (igpu_span_is(key, "total-cycles-") &&
           parse_quantity(value, "", &counters->clock))
    parser->clocked |= bit;
  else if (igpu_span_is(key, "engine-capacity-") &&
           parse_quantity(value, "", &engines))
    counters->engines = IGPU_MAX(engines, 1);
}

static void parse_line(struct parser *parser, struct igpu_span key,
                       struct igpu_span value) {
  struct igpu_fdinfo *info = parser->info;
  if (igpu_span_is(key, "driver")) {
    info->in_ticks = igpu_span_is(value, "xe");
    parser->is_intel = info->in_ticks || igpu_span_is(value, "i915");
  } else if (igpu_span_is(key, "client-id")) {
    parser->has_id = parse_quantity(value, "", &info->id);
  } else if (igpu_span_is(key, "pdev") && value.length < sizeof info->address) {
    memcpy(info->address, value.at, value.length);
    info->address[value.length] = '\0';
  } else if (igpu_span_prefix(&key, "active-")) {
    if (info->memory_use != IGPU_MEMORY_ACTIVE)
      info->memory_use =
          igpu_span_is(value, "0") ? IGPU_MEMORY_INACTIVE : IGPU_MEMORY_ACTIVE;
  } else if (igpu_span_prefix(&key, "resident-")) {
    parse_resident(parser, key, value);
  } else {
    for (unsigned class = 0; class < IGPU_CLASS_COUNT; class ++) {
      struct igpu_span stem = key;
      if (igpu_span_suffix(&stem, i915_class_names[class]) ||
          igpu_span_suffix(&stem, igpu_class_engine_names[class]))
        parse_class(parser, class, stem, value);
    }
  }
}

bool igpu_fdinfo_parse(const char *text, size_t length,
                       struct igpu_fdinfo *info) {
  *info = (struct igpu_fdinfo){0};
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++)
    info->by_class[i].engines = 1;
  struct parser parser = {.info = info};
  for (struct igpu_span rest = {text, length}; rest.length > 0;) {
    struct igpu_span value = igpu_span_cut(&rest, '\n');
    struct igpu_span key = igpu_span_cut(&value, ':');
    while (igpu_span_prefix(&value, "\t") || igpu_span_prefix(&value, " "))
      continue;
    if (igpu_span_prefix(&key, "drm-"))
      parse_line(&parser, key, value);
  }
  info->classes =
      info->in_ticks ? parser.counted & parser.clocked : parser.timed;
  info->regions &= ~parser.spoilt;
  return parser.is_intel && parser.has_id && info->address[0];
}
