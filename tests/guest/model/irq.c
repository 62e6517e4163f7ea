/*
 * Interrupts. The drivers ask each pending bit for its identity and assume
 * nothing from its position, so sources get bits in order of appearance. Masks
 * are ignored: a spare one is harmless.
 */
#include "gpu.h"

enum {
  TILE_MASTER = 0x190008,
  MASTER = 0x190010,
  PENDING = 0x190018,
  IDENTITY = 0x190060,
  SELECTOR = 0x190070,
};
#define ENABLE 0x80000000U
#define VALID 0x80000000U

static struct {
  u32 identity;
  u16 causes;
} sources[16];
static u32 selected;
static bool enabled;

static u32 pending(void) {
  u32 bits = 0;
  for (size_t i = 0; i < COUNT(sources); i++)
    bits |= sources[i].causes ? 1U << i : 0;
  return bits;
}

void irq_raise(enum engine_class class, u32 instance, u16 causes) {
  const u32 identity = VALID | instance << 20 | (u32) class << 16;
  size_t i = 0;
  while (sources[i].identity && sources[i].identity != identity)
    i++;
  sources[i].identity = identity;
  sources[i].causes |= causes;
  if (enabled)
    vfio_send_msi();
}

bool irq_read(u32 reg, u32 *value) {
  if (reg == TILE_MASTER || reg == MASTER)
    *value = pending() != 0; /* the first tile; the first bank */
  else if (reg == PENDING)
    *value = pending();
  else if (reg == IDENTITY)
    *value = selected;
  else
    return false;
  return true;
}

bool irq_write(u32 reg, u32 value) {
  if (reg == (card->graphics_version > 1200 ? TILE_MASTER : MASTER)) {
    enabled = value & ENABLE;
    if (enabled && pending())
      vfio_send_msi();
  } else if (reg == SELECTOR && (u16)value) {
    int i = __builtin_ctz(value);
    selected = sources[i].identity | sources[i].causes;
    sources[i].causes = 0;
  } else {
    return false;
  }
  return true;
}
