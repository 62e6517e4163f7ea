/* PCI configuration space. QEMU takes care of BAR addresses and of MSI
 * delivery. */
#include "gpu.h"

#include <linux/pci_regs.h>
#include <string.h>

enum {
  GRAPHICS_CONTROL = 0x50,
  EXPRESS = 0x70,
  MSI = 0xac,
  POWER = 0xd0,
  AER = 0x100
};

/* Not on real cards: a test writes a register's offset and a value here, and
 * the register then reads as that value. */
enum { PIN_REGISTER = 0xf00, PIN_VALUE = 0xf04 };

static u8 config[CONFIG_SIZE], writable[CONFIG_SIZE];

static void define(u32 offset, u32 value, u32 writable_bits) {
  memcpy(config + offset, &value, 4);
  memcpy(writable + offset, &writable_bits, 4);
}

static u32 field(u32 offset) {
  u32 value;
  memcpy(&value, config + offset, 4);
  return value;
}

void pci_init(void) {
  const u32 intel = 0x8086, vga_class = 0x030000, ggtt_of_8_mib = 3 << 6;
  define(PCI_VENDOR_ID, (u32)card->device_id << 16 | intel, 0);
  define(PCI_COMMAND, PCI_STATUS_CAP_LIST << 16, 0x0547);
  define(PCI_CLASS_REVISION, vga_class << 8 | card->revision, 0);
  define(PCI_BASE_ADDRESS_0, PCI_BASE_ADDRESS_MEM_TYPE_64, 0);
  define(PCI_BASE_ADDRESS_2,
         PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, 0);
  define(PCI_SUBSYSTEM_VENDOR_ID, 0x1100 << 16 | intel, 0);
  define(PCI_CAPABILITY_LIST, EXPRESS, 0);
  define(PCI_INTERRUPT_LINE, 1 << 8, 0xff);
  define(GRAPHICS_CONTROL, ggtt_of_8_mib, 0);

  u32 type = card->vram_bytes ? PCI_EXP_TYPE_ENDPOINT : PCI_EXP_TYPE_RC_END;
  define(EXPRESS, (type << 4 | 2) << 16 | MSI << 8 | PCI_CAP_ID_EXP, 0);
  define(EXPRESS + PCI_EXP_DEVCTL, 0, 0x7fff);
  define(MSI, PCI_MSI_FLAGS_64BIT << 16 | POWER << 8 | PCI_CAP_ID_MSI,
         PCI_MSI_FLAGS_ENABLE << 16);
  define(POWER, 3 << 16 | PCI_CAP_ID_PM, 0);
  define(POWER + PCI_PM_CTRL, PCI_PM_CTRL_NO_SOFT_RESET,
         PCI_PM_CTRL_STATE_MASK);
  if (card->vram_bytes) {
    /* Behind the card's own switch, the GPU always claims one lane at 2.5 GT/s.
     */
    const u32 link = 1 << 4 | 1;
    define(EXPRESS + PCI_EXP_LNKCAP, link, 0);
    define(EXPRESS + PCI_EXP_LNKCTL, link << 16, 0xffff);
    define(AER, 1 << 16 | PCI_EXT_CAP_ID_ERR, 0);
  }
  define(PIN_REGISTER, 0, ~0U);
  define(PIN_VALUE, 0, ~0U);
}

void pci_access(u32 offset, u8 *data, u32 size, bool write) {
  if (!write) {
    memcpy(data, config + offset, size);
    return;
  }
  for (u32 i = 0, at = offset; i < size; i++, at++)
    config[at] = (config[at] & ~writable[at]) | (data[i] & writable[at]);
  if (offset + size == PIN_VALUE + 4)
    mmio_pin(field(PIN_REGISTER), field(PIN_VALUE));
}
