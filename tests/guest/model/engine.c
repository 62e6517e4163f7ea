/* Loads and saves contexts, and keeps the run time in their images, from which
 * fdinfo comes. */
#include "gpu.h"

#include <string.h>

/* Offsets into a context's image. Its registers are on the second page, as
 * offset and value. */
#define STATE 0x1000
#define SLOT(index) (4 * ((index) + 1))
enum {
  CONTROL = STATE + SLOT(0x02),
  RESTORE_BATCH = STATE + SLOT(0x12),
  RUN_TICKS = STATE + SLOT(0x22),
  RUN_TICKS_HIGH = STATE + SLOT(0x24),
  RING_PAGE = STATE + SLOT(0x26),
  PAGE_TABLE_HIGH = STATE + SLOT(0x30),
  PAGE_TABLE = STATE + SLOT(0x32),
  /* Our own choice, in a part that the drivers never interpret. */
  CURSOR = STATE + 0xf00,
};
/* From the head's slot, whether that is in the image or on a page of its own.
 */
enum { RING_HEAD = 0, RING_TAIL = 8, RING_START = 16 };
enum { HAS_RING_PAGE = 1 << 4, RING_OFFSET_BITS = 0x1ffffc };

enum {
  IDLE_COUNT = 0x54,
  ENGINE_ID = 0x8c,
  MODE = 0x9c,
  TIMESTAMP = 0x358,
  CONTEXT_TIMESTAMP = 0x3a8,
};

enum { STOPPED = 1 << 9 };

struct engine engines[ENGINES] = {
    [RCS0] = {"rcs0", RENDER, 0, .base = 0x2000, .reset_bit = 1},
    [BCS0] = {"bcs0", COPY, 0, .base = 0x22000, .reset_bit = 2},
    [BCS8] = {"bcs8", COPY, 8, .base = 0x3ee000, .reset_bit = 31},
    [VCS0] = {"vcs0", VIDEO, 0, .base = 0x1c0000, .reset_bit = 5},
    [VCS2] = {"vcs2", VIDEO, 2, .base = 0x1d0000, .reset_bit = 7},
    [VECS0] = {"vecs0", ENHANCE, 0, .base = 0x1c8000, .reset_bit = 13},
    [VECS1] = {"vecs1", ENHANCE, 1, .base = 0x1d8000, .reset_bit = 14},
    [CCS0] = {"ccs0", COMPUTE, 0, .base = 0x1a000, .reset_bit = 1},
    [CCS1] = {"ccs1", COMPUTE, 1, .base = 0x1c000, .reset_bit = 1},
    [CCS2] = {"ccs2", COMPUTE, 2, .base = 0x1e000, .reset_bit = 1},
    [CCS3] = {"ccs3", COMPUTE, 3, .base = 0x26000, .reset_bit = 1},
};

int engine_gt(const struct engine *e) {
  return has_media_gt() && (e->class == VIDEO || e->class == ENHANCE);
}

static u64 run_ticks(const struct engine *e) {
  return e->earlier_ticks +
         (e->context ? ticks(now_ns) - ticks(e->loaded_ns) : 0);
}

static void find_ring(struct engine *e) {
  u32 page = e->context + STATE;
  e->ring_state = page + SLOT(0x04);
  if (is_xe2() && load(GGTT, e->context + CONTROL) & HAS_RING_PAGE) {
    page = load(GGTT, e->context + RING_PAGE);
    e->ring_state = page + SLOT(0x02);
  }
  e->ring_start = load(GGTT, e->ring_state + RING_START);
  e->ring_bytes = (load(GGTT, page + SLOT(0x0a)) & 0x1ff000) + 0x1000;
}

void engine_load(struct engine *e, u32 context) {
  trace("%s loads %#x", e->name, context);
  e->context = context;
  e->loaded_ns = e->ran_ns = e->deadline_ns = now_ns;
  e->unpreemptible = false;
  e->page_table = (u64)load(GGTT, context + PAGE_TABLE_HIGH) << 32 |
                  load(GGTT, context + PAGE_TABLE);
  e->earlier_ticks = load(GGTT, context + RUN_TICKS);
  if (is_xe2())
    e->earlier_ticks |= (u64)load(GGTT, context + RUN_TICKS_HIGH) << 32;
  find_ring(e);

  /* With this batch xe marks the image as running, so that fdinfo reads the
   * engine instead. */
  u32 batch = load(GGTT, context + RESTORE_BATCH);
  if (batch & 1)
    engine_run_batch(e, batch & ~0x3fU);

  /* If the driver moved the head, as after a reset, the batch that we were in
   * is over. */
  u32 head = load(GGTT, e->ring_state + RING_HEAD) & RING_OFFSET_BITS;
  const struct cursor *saved = memory_at(GGTT, context + CURSOR);
  bool resumes =
      saved && saved->head == head && saved->depth <= COUNT(saved->batch);
  e->at = resumes ? *saved : (struct cursor){.head = head};
}

void engine_save(struct engine *e) {
  trace("%s saves %#x", e->name, e->context);
  void *saved = memory_at(GGTT, e->context + CURSOR);
  if (saved)
    memcpy(saved, &e->at, sizeof e->at);
  store(GGTT, e->ring_state + RING_HEAD, e->at.head);
  e->earlier_ticks = run_ticks(e);
  if (is_xe2())
    store(GGTT, e->context + RUN_TICKS_HIGH, (u32)(e->earlier_ticks >> 32));
  store(GGTT, e->context + RUN_TICKS, (u32)e->earlier_ticks);
  e->context = 0;
}

u32 engine_tail(const struct engine *e) {
  return load(GGTT, e->ring_state + RING_TAIL) & RING_OFFSET_BITS;
}

bool engine_read(u32 reg, u32 *value) {
  for_each_engine(e) {
    u32 offset = reg - e->base, shift = offset & 4 ? 32 : 0;
    if (offset == ENGINE_ID)
      *value = e->instance << 4 | e->class;
    else if (offset == IDLE_COUNT)
      *value = 10; /* xe warns of a value that is too small */
    else if (offset == MODE)
      *value = STOPPED; /* which is all that a driver ever waits for here */
    else if ((offset & ~4U) == TIMESTAMP)
      *value = (u32)(ticks(now_ns) >> shift);
    else if ((offset & ~4U) == CONTEXT_TIMESTAMP)
      *value = (u32)(run_ticks(e) >> shift);
    else
      continue;
    return true;
  }
  return false;
}
