#include "cli/options.h"

#include "base/text.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* getopt_long returns this plus the option's number. */
enum { FIRST_CODE = 256 };

struct rule {
  const char *name;
  char letter;       /* or 0 */
  const char *value; /* its name in --help; NULL for a switch */
  size_t offset;
  int (*parse)(const struct rule *rule, const char *text, void *field,
               struct igpu_error *why);
  double unit_s, least_s, most_s; /* of a time */
};

static int parse_text(const struct rule *rule, const char *text, void *field,
                      struct igpu_error *why) {
  if (*(const char **)field)
    return igpu_fail(why, -EINVAL, "give only one %s", rule->value);
  *(const char **)field = text;
  return *text ? 0 : igpu_fail(why, -EINVAL, "the value is empty");
}

static int add_text(struct igpu_texts *texts, const char *text,
                    struct igpu_error *error) {
  if (!IGPU_ARRAY_RESERVE(texts, texts->count + 1))
    return igpu_out_of_memory(error);
  texts->items[texts->count++] = text;
  return 0;
}

static int parse_texts(const struct rule *rule, const char *text, void *field,
                       struct igpu_error *why) {
  (void)rule;
  return *text ? add_text(field, text, why)
               : igpu_fail(why, -EINVAL, "the value is empty");
}

static int parse_device(const struct rule *rule, const char *text, void *field,
                        struct igpu_error *why) {
  (void)rule;
  struct igpu_words *words = field;
  if (words->count == IGPU_COUNT(words->items))
    return igpu_fail(why, -EINVAL, "too many devices");
  words->items[words->count++] = text;
  unsigned index = 0;
  if (igpu_text_numbered(text, "", &index))
    return 0;
  struct igpu_selectors selectors = {0};
  const int code = igpu_selectors_add_device(&selectors, text, why);
  igpu_selectors_release(&selectors);
  if (code < 0)
    igpu_error_append(why, "; write an index such as 0, or 03:00.0, "
                           "8086:e20b or /^0000:0[34]/");
  return code;
}

static int parse_group(const struct rule *rule, const char *text, void *field,
                       struct igpu_error *why) {
  (void)rule;
  struct igpu_groups *groups = field;
  if (!igpu_text_is_name(text, IGPU_NAME_SIZE))
    return igpu_fail(why, -EINVAL,
                     "not one name, such as auto or ComputeBasic");
  if (groups->count == IGPU_MAX_GROUPS)
    return igpu_fail(why, -EINVAL, "more than %d groups", IGPU_MAX_GROUPS);
  stpcpy(groups->names[groups->count++], text);
  return 0;
}

static int parse_metric(const struct rule *rule, const char *text, void *field,
                        struct igpu_error *why) {
  (void)rule;
  return igpu_selectors_add_name(field, text, why);
}

static int parse_clients(const struct rule *rule, const char *text, void *field,
                         struct igpu_error *why) {
  (void)rule;
  igpu_fail(why, -EINVAL, "write one of");
  for (enum igpu_scope scope = IGPU_SCOPE_FIRST_CLIENT;
       scope < IGPU_SCOPE_STORED_COUNT; scope++) {
    if (strcasecmp(text, igpu_scope_names[scope]) == 0) {
      *(enum igpu_scope *)field = scope;
      return 0;
    }
    igpu_error_append(why, " %s", igpu_scope_names[scope]);
  }
  return -EINVAL;
}

static int parse_format(const struct rule *rule, const char *text, void *field,
                        struct igpu_error *why) {
  (void)rule;
  enum igpu_export_format *format = field;
  if (strcasecmp(text, "prometheus") == 0)
    *format = IGPU_PROMETHEUS;
  else if (strcasecmp(text, "influx") == 0)
    *format = IGPU_INFLUX;
  else
    return igpu_fail(why, -EINVAL, "write prometheus or influx");
  return 0;
}

static int parse_time(const struct rule *rule, const char *text, void *field,
                      struct igpu_error *why) {
  const struct igpu_argument argument = {.kind = IGPU_STRING, .string = text};
  double seconds = NAN;
  if (igpu_argument_number(&argument, &seconds))
    seconds *= rule->unit_s;
  else if (!igpu_argument_seconds(&argument, &seconds))
    seconds = NAN;
  if (!(seconds >= rule->least_s && seconds <= rule->most_s))
    return igpu_fail(why, -EINVAL,
                     "write %s from %.10g to %.10g with a decimal point, or a "
                     "time with its unit (us, ms, s, min or h)",
                     rule->unit_s < 1 ? "milliseconds" : "seconds",
                     rule->least_s / rule->unit_s, rule->most_s / rule->unit_s);
  *(uint64_t *)field = (uint64_t)llround(seconds * 1e9);
  return 0;
}

static int parse_bandwidth(const struct rule *rule, const char *text,
                           void *field, struct igpu_error *why) {
  (void)rule;
  const struct igpu_argument argument = {.kind = IGPU_STRING, .string = text};
  double *bytes_per_s = field;
  return igpu_argument_bytes_per_s(&argument, bytes_per_s) &&
                 *bytes_per_s >= 1e9 && *bytes_per_s <= 1e14
             ? 0
             : igpu_fail(why, -EINVAL,
                         "write a rate from 1GB/s to 100TB/s, such as 456GB/s");
}

#define AT(name) .offset = offsetof(struct igpu_options, name)

static const struct rule rules[IGPU_OPTION_COUNT] = {
    [IGPU_OPTION_DEVICE] = {"device", 'd', "GPU", AT(devices), parse_device},
    [IGPU_OPTION_GROUP] = {"group", 'g', "GROUP", AT(groups), parse_group},
    [IGPU_OPTION_GROUPS] = {"groups", AT(all_groups)},
    [IGPU_OPTION_METRIC] = {"metric", 'm', "NAME", AT(metrics), parse_metric},
    [IGPU_OPTION_CLIENTS] = {"clients", 0, "KIND", AT(clients), parse_clients},
    [IGPU_OPTION_PERIOD] = {"period-ms", 'p', "MS", AT(period_ns), parse_time,
                            1e-3, 1e-4, 4},
    [IGPU_OPTION_READ] = {"read-ms", 0, "MS", AT(read_ns), parse_time, 1e-3,
                          1e-3, 10},
    [IGPU_OPTION_DURATION] = {"duration", 't', "SECONDS", AT(duration_ns),
                              parse_time, 1, 1e-3, 366 * 86400},
    [IGPU_OPTION_FOR] = {"for", 0, "SECONDS", AT(duration_ns), parse_time, 1, 1,
                         3600},
    [IGPU_OPTION_INTERVAL] = {"interval", 'n', "SECONDS", AT(interval_ns),
                              parse_time, 1, 0.1, 3600},
    [IGPU_OPTION_ONCE] = {"once", AT(once)},
    [IGPU_OPTION_READABLE_NAMES] = {"names", AT(readable_names)},
    [IGPU_OPTION_FORMAT] = {"format", 0, "FORMAT", AT(format), parse_format},
    [IGPU_OPTION_OUT] = {"out", 'o', "FILE", AT(out), parse_text},
    [IGPU_OPTION_SUMMARY] = {"summary", 0, "FILE", AT(summary), parse_text},
    [IGPU_OPTION_SENSORS] = {"sensors", AT(sensors)},
    [IGPU_OPTION_AS_ROOT] = {"as-root", AT(as_root)},
    [IGPU_OPTION_HTML] = {"html", 0, "OUT", AT(html), parse_text},
    [IGPU_OPTION_TRACE] = {"trace", 0, "OUT", AT(trace), parse_text},
    [IGPU_OPTION_ALIGN] = {"align", 0, "TRACE", AT(align), parse_text},
    [IGPU_OPTION_PEAK_MEMORY] = {"peak-memory", 0, "RATE",
                                 AT(peak_memory_bytes_per_s), parse_bandwidth},
    [IGPU_OPTION_FORCE] = {"force", 'f', AT(force)},
    [IGPU_OPTION_CONFIG] = {"config", 'c', "FILE", AT(config), parse_text},
    [IGPU_OPTION_NO_DAEMON] = {"no-daemon", AT(no_daemon)},
    [IGPU_OPTION_USER] = {"user", 'u', "USER", AT(user), parse_text},
    [IGPU_OPTION_REPORT] = {"report", AT(report)},
    [IGPU_OPTION_STRICT] = {"strict", AT(strict)},
    [IGPU_OPTION_BY] = {"by", 0, "KIND", AT(clients), parse_clients},
    [IGPU_OPTION_NAME] = {"name", 0, "NAME", AT(names), parse_texts},
    [IGPU_OPTION_SINCE] = {"since", 0, "TIME", AT(since), parse_text},
    [IGPU_OPTION_UNTIL] = {"until", 0, "TIME", AT(until), parse_text},
    [IGPU_OPTION_CSV] = {"csv", AT(csv)},
    [IGPU_OPTION_JSON] = {"json", AT(json)},
    [IGPU_OPTION_HELP] = {"help", 'h', AT(help)},
};

/* What getopt_long wants to know of a command's options. */
struct spellings {
  size_t count;
  struct option names[IGPU_OPTION_COUNT + 1];
  char letters[2 * IGPU_OPTION_COUNT + 3];
};

static void spell(struct spellings *spellings, enum igpu_option option) {
  const struct rule *rule = &rules[option];
  spellings->names[spellings->count++] =
      (struct option){rule->name, rule->value ? required_argument : no_argument,
                      NULL, FIRST_CODE + (int)option};
  if (rule->letter)
    sprintf(strchr(spellings->letters, '\0'), "%c%s", rule->letter,
            rule->value ? ":" : "");
}

static const struct rule *rule_of(int code) {
  for (int i = 0; code && i < IGPU_OPTION_COUNT; i++)
    if (code == FIRST_CODE + i || code == rules[i].letter)
      return &rules[i];
  return NULL;
}

static int apply(struct igpu_options *options, const struct rule *rule,
                 const char *text, struct igpu_error *error) {
  void *field = (char *)options + rule->offset;
  if (!rule->value) {
    *(bool *)field = true;
    return 0;
  }
  struct igpu_error why;
  const int code = rule->parse(rule, text, field, &why);
  return code < 0 ? igpu_fail(error, code, "--%s '%.80s': %s", rule->name, text,
                              why.text)
                  : 0;
}

int igpu_options_parse(struct igpu_options *options,
                       const struct igpu_option_use *uses, bool takes_files,
                       int count, char **words, struct igpu_error *error) {
  *options = (struct igpu_options){.period_ns = 100 * IGPU_NS_PER_MS};
  struct spellings spellings = {.letters = "+:"};
  for (; uses->help; uses++)
    spell(&spellings, uses->option);
  spell(&spellings, IGPU_OPTION_HELP);

  for (;;) {
    const char *word = optind < count ? words[optind] : NULL;
    const int code =
        getopt_long(count, words, spellings.letters, spellings.names, NULL);
    const bool is_word = code == -1 && word && strcmp(word, "--") != 0;
    if (is_word && takes_files) {
      if (add_text(&options->files, words[optind++], error) < 0)
        return -ENOMEM;
      continue;
    }
    if (is_word)
      return igpu_fail(error, -EINVAL, "'%.80s' is not an option", word);
    if (code == -1)
      break;
    const struct rule *rule = rule_of(code);
    if (!rule)
      return igpu_fail(error, -EINVAL, "%s %.80s",
                       code == ':' ? "a value is missing after"
                                   : "unknown or ambiguous option",
                       word);
    if (apply(options, rule, optarg, error) < 0)
      return -EINVAL;
  }
  while (takes_files && optind < count)
    if (add_text(&options->files, words[optind++], error) < 0)
      return -ENOMEM;
  options->child = optind < count ? words + optind : NULL;
  return 0;
}

void igpu_options_release(struct igpu_options *options) {
  igpu_selectors_release(&options->metrics);
  free(options->names.items);
  free(options->files.items);
}

static void print_option(enum igpu_option option, const char *help) {
  const struct rule *rule = &rules[option];
  char name[32];
  snprintf(name, sizeof name, "--%s %s", rule->name,
           rule->value ? rule->value : "");
  if (rule->letter)
    printf("  -%c, %-19s %s\n", rule->letter, name, help);
  else
    printf("      %-19s %s\n", name, help);
}

void igpu_options_print(const struct igpu_option_use *uses) {
  bool has_device = false;
  for (; uses->help; uses++) {
    print_option(uses->option, uses->help);
    has_device |= uses->option == IGPU_OPTION_DEVICE;
  }
  print_option(IGPU_OPTION_HELP, "show this help");
  if (has_device)
    puts("\nGPU is an index from 'list', a PCI address (03:00.0), a PCI id "
         "(8086:e20b)\nor a /regex/.");
}
