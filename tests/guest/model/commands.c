/*
 * Runs the few commands that the drivers depend on: jumps, stores, waits and
 * interrupts. All others, copies and clears included, are skipped. A no-op with
 * an identification number stands for real work, and takes that many times 10
 * microseconds; nothing else takes time.
 */
#include "gpu.h"

enum {
  NO_OP = 0x00,
  USER_INTERRUPT = 0x02,
  ARBITRATION = 0x08,
  BATCH_END = 0x0a,
  SEMAPHORE_WAIT = 0x1c,
  STORE_DATA = 0x20,
  UPDATE_GLOBAL_TABLE = 0x23,
  STORE_REGISTER = 0x24,
  FLUSH = 0x26,
  BATCH_START = 0x31,
  PIPE_CONTROL = 0x7a00, /* by its upper 16 bits */
};
enum { WORK_UNIT_NS = 10000, POLL_NS = MS, COMMANDS_PER_TURN = 100000 };

static u32 word(const struct engine *e, u32 index) {
  if (e->at.depth)
    return load(e->at.batch_root, e->at.batch[e->at.depth - 1] + 4ULL * index);
  return load(GGTT, e->ring_start + (e->at.head + 4 * index) % e->ring_bytes);
}

static u64 address(const struct engine *e, u32 index) {
  return (u64)word(e, index + 1) << 32 | (word(e, index) & ~3U);
}

static u64 root(const struct engine *e, bool global) {
  return global ? GGTT : e->page_table;
}

static u32 length(u32 header) {
  /* With the type, which is 0 for the commands named above. */
  u32 opcode = header >> 23;
  if (opcode < 0x10 || header >> 27 == 0xd)
    return 1;
  if (opcode == STORE_DATA || opcode == UPDATE_GLOBAL_TABLE)
    return (header & 0x3ff) + 2;
  return (header & (opcode == FLUSH ? 0x3f : 0xff)) + 2;
}

static void step_over(struct engine *e, u32 words) {
  if (e->at.depth)
    e->at.batch[e->at.depth - 1] += 4ULL * words;
  else
    e->at.head = (e->at.head + 4 * words) % e->ring_bytes;
}

static bool semaphore_passes(const struct engine *e, u32 header) {
  if (header &
      BIT(16)) /* on a register: an invalidation, which is done at once */
    return true;
  u32 have = load(root(e, header & BIT(22)), address(e, 2)), want = word(e, 1);
  const bool results[8] = {have > want,  have >= want, have < want,
                           have <= want, have == want, have != want};
  return results[header >> 12 & 7];
}

static void start_batch(struct engine *e, u32 header) {
  u64 target = address(e, 1);
  step_over(e, length(header));
  if (!e->at.depth || (header & BIT(22) && e->at.depth < COUNT(e->at.batch)))
    e->at.depth++;
  e->at.batch[e->at.depth - 1] = target;
  e->at.batch_root = root(e, !(header & BIT(8)));
}

/* Returns false if the engine has to wait at this command. */
static bool execute(struct engine *e) {
  if (e->at.depth &&
      !memory_at(e->at.batch_root, e->at.batch[e->at.depth - 1])) {
    complain("%s: a batch runs into unmapped memory", e->name);
    e->at.depth = 0;
    return true;
  }
  u32 header = word(e, 0), words = length(header);
  switch (header >> 16 == PIPE_CONTROL ? PIPE_CONTROL : header >> 23) {
  case NO_OP:
    if (header & BIT(22))
      e->at.work_left_ns = (header & (BIT(22) - 1)) * WORK_UNIT_NS;
    break;
  case USER_INTERRUPT:
    irq_raise(e->class, e->instance, BIT(0));
    break;
  case ARBITRATION:
    e->unpreemptible = !(header & 1);
    break;
  case SEMAPHORE_WAIT:
    if (!semaphore_passes(e, header))
      return false;
    break;
  case STORE_DATA:
    for (u32 i = 3; i < words; i++)
      store(root(e, header & BIT(22)), address(e, 1) + 4ULL * (i - 3),
            word(e, i));
    break;
  case UPDATE_GLOBAL_TABLE:
    for (u32 i = 2; i < words; i += 2)
      memory_set_global_entry(word(e, 1) + (i / 2 - 1) * 4096,
                              (u64)word(e, i + 1) << 32 | word(e, i));
    break;
  case STORE_REGISTER:
    store(root(e, header & BIT(22)), address(e, 2),
          mmio_read((word(e, 1) + (header & BIT(19) ? e->base : 0)) %
                    GGTT_OFFSET));
    break;
  /* These two may end with a store; one by index is only to scratch space. */
  case FLUSH:
    if ((header >> 14 & 3) == 1 && !(header & BIT(21)))
      store(root(e, word(e, 1) & BIT(2)), address(e, 1) & ~7ULL, word(e, 3));
    break;
  case PIPE_CONTROL:
    if ((word(e, 1) >> 14 & 3) == 1 && !(word(e, 1) & BIT(21))) {
      store(root(e, word(e, 1) & BIT(24)), address(e, 2) + 4, word(e, 5));
      store(root(e, word(e, 1) & BIT(24)), address(e, 2), word(e, 4));
    }
    break;
  case BATCH_START:
    /* A conditional jump is never taken, which ends i915's delay loops. */
    if (header & BIT(15))
      break;
    start_batch(e, header);
    return true;
  case BATCH_END:
    if (!e->at.depth)
      break;
    e->at.depth--;
    return true;
  }
  step_over(e, words);
  return true;
}

bool engine_run(struct engine *e) {
  u64 passed = now_ns - e->ran_ns;
  e->at.work_left_ns -=
      passed < e->at.work_left_ns ? passed : e->at.work_left_ns;
  e->ran_ns = now_ns;
  for (int i = 0; i < COMMANDS_PER_TURN && !e->at.work_left_ns; i++) {
    if (!e->at.depth && e->at.head == engine_tail(e))
      return false;
    if (!execute(e))
      break;
  }
  e->deadline_ns = now_ns + (e->at.work_left_ns ? e->at.work_left_ns : POLL_NS);
  return true;
}

void engine_run_batch(struct engine *e, u32 batch) {
  e->at = (struct cursor){.batch = {batch}, .batch_root = GGTT, .depth = 1};
  for (int i = 0; i < COMMANDS_PER_TURN && e->at.depth && execute(e); i++)
    ;
}
