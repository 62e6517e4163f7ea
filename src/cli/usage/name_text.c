#include "cli/usage/name_text.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 character at `text`, or 0 if it is not valid. */
static size_t decode(const unsigned char *text, uint32_t *point) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  *point = *text;
  if (*text < 0x80)
    return 1;
  if (*text < 0xc0 || *text > 0xf4)
    return 0;
  const size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  *point &= 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    *point = *point << 6 | (text[i] & 0x3fU);
  }
  const bool is_surrogate = *point >= 0xd800 && *point <= 0xdfff;
  return *point < least[length] || *point > 0x10ffff || is_surrogate ? 0
                                                                     : length;
}

/* Those of C0 and C1, and those that break a line or turn it around. */
static bool is_control(uint32_t point) {
  return point < ' ' || (point >= 0x7f && point <= 0x9f) ||
         (point >= 0x2028 && point <= 0x202e) ||
         (point >= 0x2066 && point <= 0x2069);
}

static bool resembles_escape(const char *text) {
  uint64_t byte = 0;
  return text[0] == '\\' && text[1] == 'x' &&
         strspn(text + 2, "0123456789ABCDEF") >= 2 &&
         igpu_text_number(text + 2, 2, 16, &byte) &&
         (byte < ' ' || byte >= 0x7f || byte == '\\' || byte == ';');
}

/* Where the decimal mark is a comma, a spreadsheet starts a cell after ';'. */
static bool starts_formula(const char *text) {
  return *text == ';' && strspn(text + 1 + strspn(text + 1, " \""), "=+-@");
}

/* False for what a spreadsheet may take for a formula, a date, a truth value,
 * or a number that it would not show as it is written. */
static bool is_safe_in_cell(const char *name) {
  static const char *const months[] = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const size_t digits = strspn(name, "0123456789");
  if (digits)
    return !name[digits] && digits <= 10 && (*name != '0' || digits == 1);
  size_t letters = 0;
  while (isalpha((unsigned char)name[letters]))
    letters++;
  if (!letters) /* 0xef starts the full-width forms of signs and digits */
    return !*name || ((unsigned char)*name >= 0xc3 && *name != '\xef');
  const char *rest = name + letters + strspn(name + letters, " -/.,");
  for (size_t i = 0; i < IGPU_COUNT(months); i++)
    if (letters >= 3 && isdigit((unsigned char)*rest) &&
        strncasecmp(name, months[i], letters) == 0)
      return false;
  return strcasecmp(name, "true") != 0 && strcasecmp(name, "false") != 0;
}

/* Returns the bytes that it has taken. */
static size_t print_character(const char *at, enum igpu_name_form form) {
  uint32_t point = 0;
  const size_t length = decode((const unsigned char *)at, &point);
  const bool is_json = form == IGPU_NAME_JSON;
  if (length && is_json && is_control(point)) {
    printf("\\u%04x", (unsigned)point);
    return length;
  }
  if (!length || is_control(point) || resembles_escape(at) ||
      (form == IGPU_NAME_CSV && starts_formula(at)) ||
      (form == IGPU_NAME_ASCII && length > 1)) {
    printf("%sx%02X", is_json ? "\\\\" : "\\", (unsigned char)*at);
    return 1;
  }
  if (is_json && (*at == '"' || *at == '\\'))
    putchar_unlocked('\\');
  if (form == IGPU_NAME_CSV && *at == '"')
    putchar_unlocked('"');
  for (size_t i = 0; i < length; i++)
    putchar_unlocked(at[i]);
  return length;
}

void igpu_name_print(const char *name, enum igpu_name_form form) {
  const bool is_csv = form == IGPU_NAME_CSV;
  const bool is_quoted =
      form == IGPU_NAME_JSON || (is_csv && strpbrk(name, ",;\" "));
  if (is_quoted)
    putchar('"');
  if (is_csv && !is_safe_in_cell(name))
    putchar('\'');
  while (*name)
    name += print_character(name, form);
  if (is_quoted)
    putchar('"');
}
