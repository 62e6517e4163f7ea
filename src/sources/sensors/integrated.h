/* Tells the processor's own GPU from a card, without waking either. */
#ifndef IGPU_SENSORS_INTEGRATED_H
#define IGPU_SENSORS_INTEGRATED_H

#include "device/device.h"

#include <string.h>

/* A virtual machine can put a card at the integrated GPU's address, so the
 * families of cards are ruled out by the high byte of their ids: Max, DG1, Arc
 * A with Flex (two ranges) and Arc B. An integrated GPU that was passed to
 * another address is not recognised, and has no RAPL there anyway. */
static inline bool igpu_is_integrated(const struct igpu_device *device) {
  static const uint8_t cards[] = {0x0b, 0x49, 0x4f, 0x56, 0xe2};
  return strcmp(device->address, "0000:00:02.0") == 0 &&
         !memchr(cards, device->device_id >> 8, sizeof cards);
}

#endif
