/* The power controller: its mailbox, and the counters behind hwmon. Figures are
 * round, to check. */
#include "gpu.h"

/* Each busy engine adds its own share, so that the mean power follows from the
 * loads however they overlap. cards.py has the same figures. */
enum { IDLE_WATTS = 10, ENGINE_WATTS = 50, BOARD_WATTS = 15, FAN_RPM = 1200 };

enum {
  PACKAGE_ENERGY_BMG = 0x138120,
  MAILBOX = 0x138124,
  DATA0 = 0x138128,
  DATA1 = 0x13812c,
  FAN1 = 0x138140,
  FAN2 = 0x138170,
  CARD_ENERGY_BMG = 0x138458,
  PACKAGE_ENERGY_DG2 = 0x14593c,
  PACKAGE_ENERGY_TELEMETRY = 0x360230,
  CARD_ENERGY_TELEMETRY = 0x360234,
};

#define LIMIT(watts) (1 << 15 | (watts)*8)
#define BYTES(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* By command, with its first parameter in the second byte. Any other succeeds
 * and returns 0. */
static const struct {
  u16 request;
  u32 data[2];
} answers[] = {
    {0x0007, {1}},     /* the display clock may change */
    {0x000d, {0x120}}, /* DDR4 in two channels, at one speed */
    {0x0025, {BYTES(125, 100, 105, 60), 95}}, /* temperature limits */
    {0x0125, {5}},                     /* the number of thermal sensors */
    {0x0225, {BYTES(48, 48, 46, 46)}}, /* their values */
    {0x047c, {BIT(31) | 380 << 6}},    /* the critical limit, in watts */
    {0x067c, {0, LIMIT(190)}}, /* the card's sustained and burst limits */
    {0x047d, {2}},             /* the number of fans */
    {0x007e, {1}},             /* initialisation is complete */
};

static u32 data[2];
static double package_joules;

void pcode_pass_time(u64 ns) {
  u32 watts = IDLE_WATTS;
  for_each_engine(e) watts += e->context ? ENGINE_WATTS : 0;
  package_joules += watts * (double)ns / 1e9;
}

static u32 energy(double joules) { return (u32)(u64)(joules * (1 << 14)); }

bool pcode_read(u32 reg, u32 *value) {
  double seconds = (double)now_ns / 1e9;
  switch (reg) {
  case DATA0:
  case DATA1:
    *value = data[reg == DATA1];
    return true;
  case PACKAGE_ENERGY_DG2:
  case PACKAGE_ENERGY_BMG:
  case PACKAGE_ENERGY_TELEMETRY:
    *value = energy(package_joules);
    return true;
  case CARD_ENERGY_BMG:
  case CARD_ENERGY_TELEMETRY:
    *value = energy(package_joules + BOARD_WATTS * seconds);
    return true;
  case FAN1:
  case FAN2: /* two pulses a turn */
    *value = (u32)(seconds * FAN_RPM / 30);
    return true;
  default:
    return false;
  }
}

bool pcode_write(u32 reg, u32 value) {
  if (reg == DATA0 || reg == DATA1) {
    data[reg == DATA1] = value;
    return true;
  }
  if (reg != MAILBOX)
    return false;
  data[0] = data[1] = 0;
  for (size_t i = 0; i < COUNT(answers); i++) {
    if (answers[i].request == (u16)value) {
      data[0] = answers[i].data[0];
      data[1] = answers[i].data[1];
    }
  }
  return true;
}
