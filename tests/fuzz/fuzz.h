/* What every fuzz target includes. scripts/fuzz builds and runs them. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* The path of a file that holds these bytes until the next call. */
static inline const char *as_file(const void *bytes, size_t size) {
  static char path[32];
  static int fd = -1;
  if (fd >= 0)
    close(fd);
  fd = memfd_create("input", MFD_CLOEXEC);
  const ssize_t written = write(fd, bytes, size);
  assert(written == (ssize_t)size);
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  return path;
}

#endif
