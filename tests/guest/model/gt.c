/* A GT is in C6 exactly when no engine works and the driver holds no forcewake.
 */
#include "gpu.h"

enum {
  STATUS_XE2 = 0xc60,
  RESET = 0x941c,
  REQUESTED_CLOCK = 0xa008,
  OLD_PERFORMANCE_STATUS = 0xa01c, /* which i915 reads before Linux 6.2 */
  TIMESTAMP = 0xa500,
  FLR_CONTROL = 0x101010,
  FLR_STATUS = 0x101018,
  MEDIA_C6_RESIDENCY = 0x138048,
  CORE_STATUS = 0x138060,
  C6_RESIDENCY = 0x138108,
  PERFORMANCE_STATUS = 0x1381b4,
};
enum {
  RESET_ALL = 1 << 0,
  RESET_GUC = 1 << 3,
  STATE_C6 = 3,
  RESIDENCY_UNIT_NS = 1280
};

static const struct {
  u32 request, answer;
} domains[] = {
    {0xa188, 0x130044}, {0xa188, 0xdfc}, {0xa278, 0xd84}, {0xa618, 0xdf8},
    {0xa540, 0xd50},    {0xa548, 0xd58}, {0xa560, 0xd70}, {0xa564, 0xd74},
    {0xa544, 0xd54},    {0xa54c, 0xd5c},
};

static struct gt {
  u16 forcewake[COUNT(domains)];
  u64 c6_ns;
  u32 host_ratio;       /* what the driver asked for, in thirds of 50 MHz */
  u32 min_mhz, max_mhz; /* 0 unless the firmware picks the clock */
} gts[GTS];
static bool flr_done;

bool gt_busy(int gt) {
  for_each_engine(e) {
    if (e->context && engine_gt(e) == gt)
      return true;
  }
  return false;
}

static bool awake(int gt) {
  for (size_t i = 0; i < COUNT(domains); i++) {
    if (gts[gt].forcewake[i])
      return true;
  }
  return gt_busy(gt);
}

void gt_pass_time(u64 ns) {
  for (int gt = 0; gt < GTS; gt++)
    gts[gt].c6_ns += awake(gt) ? 0 : ns;
}

void gt_set_range(int gt, u32 min_mhz, u32 max_mhz) {
  gts[gt].min_mhz = min_mhz;
  gts[gt].max_mhz = max_mhz;
}

static u32 requested_ratio(int gt) {
  if (!gts[gt].max_mhz)
    return gts[gt].host_ratio;
  return (gt_busy(gt) ? gts[gt].max_mhz : gts[gt].min_mhz) * 3 / 50;
}

static u32 actual_ratio(int gt) { return awake(gt) ? requested_ratio(gt) : 0; }

int gt_split(u32 *reg) {
  if (!has_media_gt() || *reg - MEDIA_GT_OFFSET >= 0x40000)
    return 0;
  *reg -= MEDIA_GT_OFFSET;
  return 1;
}

bool gt_read(u32 reg, u32 *value) {
  const u32 volts_0_8 = 320;
  int gt = gt_split(&reg);
  for (size_t i = 0; i < COUNT(domains); i++) {
    if (reg == domains[i].answer) {
      *value = gts[gt].forcewake[i];
      return true;
    }
  }
  if (reg == C6_RESIDENCY || reg == MEDIA_C6_RESIDENCY)
    *value = (u32)(gts[reg == MEDIA_C6_RESIDENCY].c6_ns / RESIDENCY_UNIT_NS);
  else if (reg == REQUESTED_CLOCK)
    *value = requested_ratio(gt) << 23;
  else if (reg == PERFORMANCE_STATUS)
    *value = actual_ratio(gt) << 11 | volts_0_8;
  else if (reg == OLD_PERFORMANCE_STATUS)
    *value = actual_ratio(gt) << 23;
  else if (reg == STATUS_XE2)
    *value = (awake(gt) ? 0 : STATE_C6 << 9) | actual_ratio(gt);
  else if (reg == CORE_STATUS)
    *value = awake(gt) ? 0 : STATE_C6;
  else if ((reg & ~4U) == TIMESTAMP) /* at 38.4 MHz */
    *value = (u32)(2 * ticks(now_ns) >> (reg - TIMESTAMP) * 8);
  else if (reg == FLR_STATUS)
    *value = flr_done ? BIT(31) : 0;
  else
    return false;
  return true;
}

static void reset(int gt, u32 units) {
  if (units & (RESET_ALL | RESET_GUC))
    guc_reset(gt);
  for_each_engine(e) {
    if (engine_gt(e) == gt && units & (RESET_ALL | BIT(e->reset_bit))) {
      e->context = 0;
      execlists_reset(e);
    }
  }
}

bool gt_write(u32 reg, u32 value) {
  int gt = gt_split(&reg);
  const bool was_awake = awake(gt);
  bool forcewake = false;
  for (size_t i = 0; i < COUNT(domains); i++) {
    if (reg == domains[i].request) {
      /* The upper half says which bits to change. */
      const u32 mask = value >> 16;
      u16 *bits = &gts[gt].forcewake[i];
      *bits = (u16)((*bits & ~mask) | (value & mask));
      forcewake = true;
    }
  }
  if (!was_awake && awake(gt))
    trace("wake  GT %d", gt);
  if (reg == REQUESTED_CLOCK)
    gts[gt].host_ratio = value >> 23;
  else if (reg == RESET)
    reset(gt, value);
  else if (reg == FLR_CONTROL || reg == FLR_STATUS)
    flr_done = reg == FLR_CONTROL && value & BIT(31);
  else
    return forcewake;
  return true;
}
