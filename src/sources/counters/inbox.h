/* Takes a sampler's messages apart, trusting none of their contents: the driver
 * shares that process's memory. Does no I/O. */
#ifndef IGPU_SOURCES_COUNTERS_INBOX_H
#define IGPU_SOURCES_COUNTERS_INBOX_H

#include "sources/counters/sampler.h"

/* A zeroed struct has received nothing. */
struct igpu_inbox {
  struct igpu_listener listener;
  struct igpu_stream stream;
  size_t metrics_announced, metrics_received;
  uint32_t answered; /* the serial number of the last whole answer */
  bool ended;
  int code; /* with which it ended; `error` goes with a negative one */
  struct igpu_error error;
};

/* `bytes` are aligned for 64 bits. A message that makes no sense ends the
 * inbox with -EPROTO. */
void igpu_inbox_take(struct igpu_inbox *inbox, const void *bytes,
                     size_t length);

void igpu_inbox_release(struct igpu_inbox *inbox);

#endif
