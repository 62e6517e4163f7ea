/*
 * The unit behind hardware counters, which writes timer reports into a ring.
 * Every counter counts the cycles in which the first GT worked, so only metrics
 * of time, clock and load mean anything.
 */
#include "gpu.h"

#include <string.h>

enum {
  TIMER = 0x2b28,
  CONTROL = 0xdaf4,
  DEBUG = 0xdaf8,
  STATUS = 0xdafc,
  HEAD = 0xdb00,
  TAIL = 0xdb04,
  BUFFER = 0xdb08,
};
enum {
  ENABLED = 1 << 0,
  TIMER_ENABLED = 1 << 1,
  OVERFLOWED = 1 << 1,
  LARGE_BUFFER = 1 << 12
};
enum { BY_TIMER = 1 << 19 };

static u32 timer, control, status, head, tail, buffer;
static bool large_buffer;
static u64 busy_ns;

/* On Arc A and Meteor Lake this clock is the crystal's, and not halved. */
static u64 stamp(u64 ns) {
  return ticks(ns) * (card->graphics_version > 1200 && !is_xe2() ? 2 : 1);
}

static u64 cycles(u64 ns) { return ns * card->max_mhz / 1000; }

/* The usual format of each generation. Both return the number of words. */
static u32 narrow_report(u32 *words, u64 at, u64 busy) {
  words[0] = BY_TIMER;
  words[1] = (u32)stamp(at);
  words[3] = (u32)cycles(at);
  for (int i = 4; i < 64; i++)
    words[i] = (u32)cycles(busy);
  /* In the middle are the fifth bytes of the first 32 counters. */
  memset(words + 40, (u8)(cycles(busy) >> 32), 32);
  return 64;
}

static u32 wide_report(u32 *words, u64 at, u64 busy) {
  u64 fields[72] = {BY_TIMER, stamp(at), 0, cycles(at)};
  for (int i = 4; i < 68; i++)
    fields[i] = cycles(busy);
  memcpy(words, fields, sizeof fields);
  return 144;
}

static void report(u64 at, u64 busy) {
  u32 words[144] = {0};
  u32 count =
      is_xe2() ? wide_report(words, at, busy) : narrow_report(words, at, busy);
  u32 base = buffer & ~0x3fU;
  u32 size = 1U << (17 + (buffer >> 3 & 7) + 3 * large_buffer);
  size -= size % (4 * count);
  for (u32 i = 0; i < count; i++)
    store(GGTT, tail + 4 * i, words[i]);
  tail = base + (tail - base + 4 * count) % size;
  if (tail == head)
    status |= OVERFLOWED;
}

/* Reports are written late, but before the driver can see the tail, which is
 * all that matters. */
void oa_pass_time(u64 ns) {
  bool busy = gt_busy(0);
  if (control & ENABLED && timer & TIMER_ENABLED) {
    u64 period = (2ULL << (timer >> 2 & 0x1f)) * 1000 * MS / stamp(1000 * MS);
    for (u64 at = (now_ns / period + 1) * period; at <= now_ns + ns;
         at += period)
      report(at, busy_ns + (busy ? at - now_ns : 0));
  }
  busy_ns += busy ? ns : 0;
}

static u32 *find(u32 reg) {
  switch (reg) {
  case TIMER:
    return &timer;
  case CONTROL:
    return &control;
  case STATUS:
    return &status;
  case HEAD:
    return &head;
  case TAIL:
    return &tail;
  case BUFFER:
    return &buffer;
  default:
    return NULL;
  }
}

bool oa_read(u32 reg, u32 *value) {
  const u32 *place = find(reg);
  if (place)
    *value = *place;
  return place;
}

bool oa_write(u32 reg, u32 value) {
  u32 *place = find(reg);
  if (place)
    *place = value;
  /* The upper half says which bits to change. */
  if (reg == DEBUG && value >> 16 & LARGE_BUFFER)
    large_buffer = value & LARGE_BUFFER;
  return place;
}
