#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static unsigned digit_value(char c) {
  if (c >= '0' && c <= '9')
    return (unsigned)(c - '0');
  if (c >= 'a' && c <= 'f')
    return (unsigned)(c - 'a') + 10;
  if (c >= 'A' && c <= 'F')
    return (unsigned)(c - 'A') + 10;
  return UINT_MAX;
}

size_t igpu_text_number(const char *text, size_t length, unsigned base,
                        uint64_t *number) {
  const bool prefixed = base == 16 && length > 2 && text[0] == '0' &&
                        (text[1] == 'x' || text[1] == 'X');
  const size_t first = prefixed ? 2 : 0;
  uint64_t value = 0;
  size_t at = first;
  for (; at < length && digit_value(text[at]) < base; at++)
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit_value(text[at]), &value))
      return 0;
  if (at == first)
    return 0;
  *number = value;
  return at;
}

bool igpu_text_numbered(const char *text, const char *prefix,
                        unsigned *number) {
  const size_t skipped = strlen(prefix);
  if (strncmp(text, prefix, skipped) != 0)
    return false;
  const size_t length = strlen(text + skipped);
  uint64_t value = 0;
  if (length == 0 ||
      igpu_text_number(text + skipped, length, 10, &value) != length ||
      value > INT_MAX)
    return false;
  *number = (unsigned)value;
  return true;
}

void igpu_text_to_true_name(char name[IGPU_TRUE_NAME_SIZE], const char *text,
                            size_t length) {
  snprintf(name, IGPU_TRUE_NAME_SIZE, "%.*s",
           (int)IGPU_MIN(length, (size_t)IGPU_TRUE_NAME_SIZE),
           length ? text : "");
}

static char name_byte(char c) {
  if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
      (c >= '0' && c <= '9'))
    return c;
  return '_';
}

static void make_name(char *name, size_t size, const char *text, size_t length,
                      bool keeps_dashes) {
  if (length == 0) {
    text = "unknown";
    length = strlen(text);
  }
  const size_t kept = IGPU_MIN(length, size - 1);
  for (size_t i = 0; i < kept; i++)
    name[i] = (char)(keeps_dashes && text[i] == '-' ? '-' : name_byte(text[i]));
  name[kept] = '\0';
  if (kept < length) {
    const size_t suffix_size = sizeof "_12345678";
    snprintf(name + size - suffix_size, suffix_size, "_%08" PRIx32,
             igpu_hash(IGPU_HASH_START, text, length));
  }
}

void igpu_text_to_name(char *name, size_t size, const char *text,
                       size_t length) {
  make_name(name, size, text, length, false);
}

void igpu_text_to_owner(char *name, size_t size, const char *text,
                        size_t length) {
  make_name(name, size, text, length, true);
}

bool igpu_text_is_name(const char *text, size_t size) {
  size_t length = 0;
  while (text[length] && name_byte(text[length]) == text[length])
    length++;
  return length > 0 && length < size && text[length] == '\0';
}

void igpu_text_make_printable(char *text) {
  for (; *text; text++)
    if (*text < ' ' || *text > '~')
      *text = '?';
}
