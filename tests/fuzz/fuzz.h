/* What every fuzz target includes. scripts/fuzz builds and runs them. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whether an array of char holds a string with nothing but printable ASCII. */
#define IS_PRINTABLE(array) is_printable(array, sizeof(array))

static inline bool is_printable(const char *text, size_t size) {
  size_t at = 0;
  while (at < size && text[at] >= ' ' && text[at] <= '~')
    at++;
  return at < size && text[at] == '\0';
}

#define IS_STRING(array) (memchr(array, '\0', sizeof(array)) != NULL)

#endif
