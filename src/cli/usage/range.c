#include "cli/usage/range.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

#define FORMS                                                                  \
  "write 2027-01-04, 2027/01/04, '4 Jan 2027', '2027-01-04 13:00', "           \
  "2027-01-04T13:00:00+01:00, 2027-01, 'December 2026', now, today, "          \
  "yesterday, 'this month', 'last week', '3 days ago', 7d, 24h, or @ and the " \
  "seconds since 1970"

enum { HOUR_S = 3600, MAX_COUNT = 100000000 };
#define YEAR_10000 UINT64_C(253402300800)

enum unit { SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, YEAR, UNIT_COUNT };

static const struct {
  const char *word, *brief;
  int64_t seconds; /* 0 if they vary */
} units[UNIT_COUNT] = {{"second", "sec", 1},  {"minute", "min", 60},
                       {"hour", "h", HOUR_S}, {"day", "d", 86400},
                       {"week", "w", 604800}, {"month", "", 0},
                       {"year", "", 0}};

struct moment {
  int64_t seconds;
  bool is_span; /* back from now, so it takes in the hour in which it starts */
};

/* These take a text and return what follows their part of it, or NULL. */
static const char *skip(const char *text, const char *word) {
  text += strspn(text, " ");
  return strncasecmp(text, word, strlen(word)) == 0 ? text + strlen(word)
                                                    : NULL;
}

static const char *skip_any(const char *text, const char *word) {
  const char *rest = skip(text, word);
  return rest ? rest : text;
}

static bool is_end(const char *text) { return text && !*skip(text, ""); }

static bool is_last(const char *text, const char *word) {
  return text && is_end(skip(text, word));
}

static bool to_local(struct tm date, struct moment *moment) {
  date.tm_isdst = -1;
  moment->seconds = mktime(&date);
  return moment->seconds != -1;
}

/* The start of the day, week, month or year that is `count` before today's. */
static bool start_period(struct tm date, enum unit unit, int count,
                         struct moment *moment) {
  if (unit == DAY)
    date.tm_mday -= count;
  else if (unit == WEEK)
    date.tm_mday -= 7 * count + (date.tm_wday + 6) % 7;
  else
    date.tm_mday = 1;
  if (unit == MONTH)
    date.tm_mon -= count;
  if (unit == YEAR) {
    date.tm_mon = 0;
    date.tm_year -= count;
  }
  return to_local(date, moment) && moment->seconds >= 0;
}

/* "last week", "3 days ago", "10 minutes ago" or "24h". */
static bool parse_relative(const char *text, time_t now, const struct tm *today,
                           struct moment *moment) {
  const char *last = skip(text, "last "), *this = skip(text, "this ");
  uint64_t count = last != NULL;
  const size_t digits = igpu_text_number(text, strlen(text), 10, &count);
  const char *rest = last ? last : this ? this : digits ? text + digits : NULL;
  for (enum unit unit = 0; rest && count < MAX_COUNT && unit < UNIT_COUNT;
       unit++) {
    const char *word = skip(rest, units[unit].word);
    const char *brief = skip(rest, units[unit].brief);
    const char initial[] = {*units[unit].word, '\0'};
    const char *after = word ? word : brief ? brief : skip(rest, initial);
    if (!after || (!word && !(digits && units[unit].seconds)))
      continue;
    after = word || brief ? skip_any(after, "s") : after;
    const bool is_ago = digits && is_last(after, "ago");
    if (!is_ago && !is_end(after))
      continue;
    if (word && unit >= DAY && (is_ago || !digits))
      return start_period(*today, unit, (int)count, moment);
    *moment = (struct moment){now - (int64_t)count * units[unit].seconds, true};
    return units[unit].seconds && moment->seconds >= 0;
  }
  return false;
}

/* The time of day and the zone after a date, if there are any. */
static bool parse_clock(const char *text, struct tm date,
                        struct moment *moment) {
  struct tm clock = {0}, zone = {0};
  const char *rest = strptime(skip_any(text, "T"), "%H:%M", &clock);
  if (rest && *rest == ':' && !(rest = strptime(rest, ":%S", &clock)))
    return false;
  if (rest) {
    text = *rest == '.' ? rest + 1 + strspn(rest + 1, "0123456789") : rest;
    date.tm_hour = clock.tm_hour;
    date.tm_min = clock.tm_min;
    date.tm_sec = clock.tm_sec;
  }
  if (is_end(text))
    return to_local(date, moment);
  if (!is_last(text, "UTC") && !is_last(text, "Z") &&
      !(rest && is_end(strptime(text, " %z", &zone))))
    return false;
  moment->seconds = timegm(&date);
  moment->seconds -= zone.tm_gmtoff;
  return date.tm_year >= 70 && moment->seconds > -86400;
}

/* No form has both day and month as numbers before the year, since countries
 * differ on their order. */
static bool parse_date(const char *text, struct moment *moment) {
  static const char *const forms[] = {
      "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y",
      "%b %d %Y", "%Y-%m",    "%Y/%m",    "%b %Y",    "%Y"};
  for (size_t i = 0; i < IGPU_COUNT(forms); i++) {
    struct tm date = {.tm_mday = 1};
    const char *rest = strptime(text, forms[i], &date);
    struct tm normal = date;
    if (!rest || date.tm_year < 70)
      continue;
    /* strptime stops within a number that grows too large. */
    if (strspn(rest, "0123456789") || timegm(&normal) == -1 ||
        normal.tm_mday != date.tm_mday)
      return false;
    return (strstr(forms[i], "%d") || !strchr(rest, ':')) &&
           parse_clock(rest, date, moment);
  }
  return false;
}

static bool parse_moment(const char *text, time_t now, struct moment *moment) {
  struct tm today;
  tzset();
  localtime_r(&now, &today);
  today.tm_hour = today.tm_min = today.tm_sec = 0;
  text = skip(text, "");
  uint64_t seconds = 0;
  if (*text == '@') {
    const size_t digits =
        igpu_text_number(text + 1, strlen(text + 1), 10, &seconds);
    moment->seconds = (int64_t)seconds;
    return digits && is_end(text + 1 + digits) && seconds < YEAR_10000;
  }
  if (is_last(text, "now")) {
    moment->seconds = now + 1; /* in an hour's first second too */
    return true;
  }
  const char *rest = skip(text, "yesterday");
  if (rest)
    today.tm_mday--;
  else if (strspn(text, "0123456789") == strcspn(text, ":") &&
           strchr(text, ':'))
    rest = text;
  else
    rest = skip(text, "today");
  return rest ? parse_clock(rest, today, moment)
              : parse_date(text, moment) ||
                    parse_relative(text, now, &today, moment);
}

static int64_t to_hour(struct moment moment) {
  return (moment.seconds + (moment.is_span ? 0 : HOUR_S - 1)) / HOUR_S * HOUR_S;
}

int igpu_range_parse(struct igpu_range *range, const char *since,
                     const char *until, time_t now, struct igpu_error *error) {
  struct moment start = {INT64_MIN, false}, end = {INT64_MAX, false};
  if (since && !parse_moment(since, now, &start))
    return igpu_fail(error, -EINVAL, "--since '%.80s': " FORMS, since);
  if (until && !parse_moment(until, now, &end))
    return igpu_fail(error, -EINVAL, "--until '%.80s': " FORMS, until);
  if (start.seconds >= end.seconds)
    return igpu_fail(error, -EINVAL,
                     "--since must be before --until, which is the first "
                     "moment that does not count");
  range->since = since ? to_hour(start) : INT64_MIN;
  range->until = until ? IGPU_MAX(to_hour(end), range->since) : INT64_MAX;
  return 0;
}
