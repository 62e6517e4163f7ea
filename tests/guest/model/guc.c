/*
 * Stands in for the GuC firmware. The driver uploads the real one, which is
 * never run. Messages come through four registers at first, then through a ring
 * in each direction. Unknown ones succeed.
 */
#include "gpu.h"

enum {
  STATUS = 0xc000,
  WOPCM_SIZE = 0xc050,
  HUC_STATUS = 0xc1dc,
  DMA_CONTROL = 0xc314,
  WOPCM_OFFSET = 0xc340,
};
static const u32 doorbell[GTS] = {0x1901f0, 0x190304},
                 mailbox[GTS] = {0x190240, 0x190310};
static const u32 interrupt_instance[GTS] = {0, 16};

enum action {
  SELF_CONFIGURE = 0x0508,
  SET_POLICIES = 0x0509,
  POWER_REQUEST = 0x3003,
  AUTHENTICATE_HUC = 0x4000,
  GET_HARDWARE_TABLE = 0x4100,
  CONTROL_RINGS = 0x4509,
  SOFT_RESET = 0x5507,
  INVALIDATE = 0x7000,
  INVALIDATE_DONE = 0x7001,
  INVALIDATE_ALL = 0x7002,
};
#define IN_RESET 1U
#define READY 0x8000f0ecU
#define UPLOAD_GUC 0x11U
#define EVENT 0x90000000U
#define SUCCESS 0xf0000000U

/* Configured by six keys in this order: to the GuC, then from it. */
enum { FIRST_RING_KEY = 0x902, HEAD = 0, TAIL = 4 };
struct ring {
  u32 data, descriptor, bytes;
};

static struct guc {
  bool loaded, huc_verified, rings_enabled;
  u32 mail[4];
  union {
    u32 settings[6];
    struct {
      struct ring in, out;
    };
  };
  u32 min_mhz, max_mhz;
} gucs[GTS];
static u32 wopcm[GTS][2];

void guc_reset(int gt) {
  gucs[gt] = (struct guc){0};
  gt_set_range(gt, 0, 0);
  guc_scheduler_reset(gt);
}

static u32 ring_next(const struct ring *r, u32 *index) {
  u32 address = r->data + 4 * *index;
  *index = (*index + 1) % (r->bytes / 4);
  return address;
}

/* There is always room: the driver reserves it before it asks. */
static void send(int gt, u32 fence, u32 header, const u32 *data, u32 count) {
  const struct ring *r = &gucs[gt].out;
  if (!gucs[gt].rings_enabled)
    return;
  u32 tail = load(GGTT, r->descriptor + TAIL);
  store(GGTT, ring_next(r, &tail), fence << 16 | (count + 1));
  store(GGTT, ring_next(r, &tail), header);
  for (u32 i = 0; i < count; i++)
    store(GGTT, ring_next(r, &tail), data[i]);
  store(GGTT, r->descriptor + TAIL, tail);
  irq_raise(OTHER, interrupt_instance[gt], BIT(15));
}

void guc_send_event(int gt, u16 action, const u32 *data, u32 count) {
  send(gt, 0, EVENT | action, data, count);
}

static void power_request(int gt, const u32 *data) {
  enum { START = 0, QUERY = 5, SET = 6, MIN_CLOCK = 6, MAX_CLOCK = 7 };
  enum { STATE_AT = 4, RUNNING = 3, CLOCKS_AT = 132 };
  struct guc *g = &gucs[gt];
  u32 event = data[0] >> 8;
  if (event == START) {
    g->min_mhz = card->min_mhz;
    g->max_mhz = card->max_mhz;
    store(GGTT, data[1] + STATE_AT, RUNNING);
  } else if (event == QUERY) {
    store(GGTT, data[1] + CLOCKS_AT,
          (g->min_mhz * 3 + 25) / 50 << 8 | (g->max_mhz * 3 + 25) / 50);
  } else if (event == SET && data[1] == MIN_CLOCK) {
    g->min_mhz = data[2];
  } else if (event == SET && data[1] == MAX_CLOCK) {
    g->max_mhz = data[2];
  }
  gt_set_range(gt, g->min_mhz, g->max_mhz);
}

static u32 hardware_table(u32 address, u32 room) {
  const u32 units = is_xe2() ? 8 : 16;
  /* A key, a length, and the most that the design can have. Level Zero needs
   * more than the kernel. */
  const u32 table[][3] = {
      {1, 1, 8},      /* slices */
      {2, 1, 32},     /* subslices, by their old key */
      {70, 1, 32},    /* and by their new one */
      {3, 1, units},  /* execution units in a subslice, by their old key */
      {71, 1, units}, /* and by their new one */
      {15, 1, 8},     /* threads in a unit */
      {10, 1, 12},    /* memory channels */
      {11, 1, 4},     /* GDDR6 */
      {62, 1, 64},    /* MiB to save a preempted kernel in */
      {64, 1, 512},   /* KiB in a cache bank */
      {73, 1, 128},   /* KiB of shared local memory */
  };
  for (u32 i = 0; i < 3 * COUNT(table) && 4 * i < room; i++)
    store(GGTT, address + 4 * i, table[i / 3][i % 3]);
  return sizeof table;
}

/* Returns the number that goes into the answer. */
static u32 handle(int gt, u16 action, const u32 *data) {
  struct guc *g = &gucs[gt];
  trace("guc%d action %#x %#x %#x", gt, action, data[0], data[1]);
  switch (action) {
  case SELF_CONFIGURE:
    if ((data[0] >> 16) - FIRST_RING_KEY < COUNT(g->settings))
      g->settings[(data[0] >> 16) - FIRST_RING_KEY] = data[1];
    return 1;
  case SET_POLICIES: /* i915 sets one, and counts. */
    return 1;
  case CONTROL_RINGS:
    g->rings_enabled = data[0] && g->in.bytes && g->out.bytes;
    return 0;
  case GET_HARDWARE_TABLE:
    return hardware_table(data[0], data[2]);
  case POWER_REQUEST:
    power_request(gt, data);
    return 0;
  case AUTHENTICATE_HUC:
    g->huc_verified = true;
    return 0;
  case SOFT_RESET:
    g->rings_enabled = false;
    guc_scheduler_reset(gt);
    return 0;
  case INVALIDATE:
  case INVALIDATE_ALL:
    guc_send_event(gt, INVALIDATE_DONE, data, 1);
    return 0;
  default:
    guc_scheduler_handle(gt, action, data);
    return 0;
  }
}

static void drain_ring(int gt) {
  const struct ring *r = &gucs[gt].in;
  u32 head = load(GGTT, r->descriptor + HEAD);
  while (head != load(GGTT, r->descriptor + TAIL)) {
    u32 envelope = load(GGTT, ring_next(r, &head)), count = envelope & 0xff,
        words[256] = {0};
    for (u32 i = 0; i < count; i++)
      words[i] = load(GGTT, ring_next(r, &head));
    store(GGTT, r->descriptor + HEAD, head);
    if (!count) /* padding */
      continue;
    u32 result = handle(gt, (u16)words[0], words + 1);
    if (words[0] >> 28 == 0) /* Other types want no answer. */
      send(gt, envelope >> 16, SUCCESS | result, NULL, 0);
  }
}

static void ring_doorbell(int gt) {
  struct guc *g = &gucs[gt];
  if (!g->loaded)
    return;
  /* The mailbox may hold our own last answer, or the 0 that i915 writes as a
   * barrier. */
  if (g->mail[0] && g->mail[0] < EVENT)
    g->mail[0] = SUCCESS | handle(gt, (u16)g->mail[0], g->mail + 1);
  else if (g->rings_enabled)
    drain_ring(gt);
}

bool guc_read(u32 reg, u32 *value) {
  for (int gt = 0; gt < GTS; gt++) {
    const struct guc *g = &gucs[gt];
    u32 local = reg - (u32)gt * MEDIA_GT_OFFSET;
    if (reg - mailbox[gt] < sizeof g->mail)
      *value = g->mail[(reg - mailbox[gt]) / 4];
    else if (local == STATUS)
      *value = g->loaded ? READY : IN_RESET;
    else if (local == HUC_STATUS)
      *value = g->huc_verified;
    else if (local == WOPCM_SIZE || local == WOPCM_OFFSET)
      *value = wopcm[gt][local == WOPCM_OFFSET];
    else
      continue;
    return true;
  }
  return false;
}

bool guc_write(u32 reg, u32 value) {
  for (int gt = 0; gt < GTS; gt++) {
    struct guc *g = &gucs[gt];
    u32 local = reg - (u32)gt * MEDIA_GT_OFFSET;
    if (reg - mailbox[gt] < sizeof g->mail)
      g->mail[(reg - mailbox[gt]) / 4] = value;
    else if (reg == doorbell[gt])
      ring_doorbell(gt);
    else if (local == DMA_CONTROL)
      g->loaded |= (value & UPLOAD_GUC) == UPLOAD_GUC;
    else if (local == WOPCM_SIZE || local == WOPCM_OFFSET)
      wopcm[gt][local == WOPCM_OFFSET] = value | 1; /* now locked */
    else
      continue;
    return true;
  }
  return false;
}
