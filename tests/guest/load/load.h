/* A DRM client that submits one batch again and again, through either driver.
 * Every failure ends the program with a message. */
#ifndef GUEST_LOAD_H
#define GUEST_LOAD_H

#include <stdint.h>

/* The batch, and after it the memory that the client is asked to hold. */
enum { BATCH_BYTES = 65536, BATCH_ADDRESS = 2 << 20, HELD_ADDRESS = 4 << 20 };

struct driver {
  const char *name;
  /* Takes the first engine of the class, which both drivers number alike, and
   * holds memory in VRAM if there is any. Returns the batch's mmap offset. */
  uint64_t (*prepare)(int fd, uint16_t engine_class, uint64_t held_bytes);
  /* Submits the batch and waits for its end. */
  void (*run)(int fd);
};

extern const struct driver i915_driver, xe_driver;

void call(int fd, unsigned long request, void *argument, const char *name);
#define CALL(fd, request, argument) call(fd, request, argument, #request)

#endif
