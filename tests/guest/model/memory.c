/* Turns a GPU address into a pointer, through the page tables that the driver
 * wrote. */
#include "gpu.h"

#include <err.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRESENT BIT(0)
#define GLOBAL_IN_VRAM BIT(1)
#define COMPACT_TABLE BIT(6) /* 32 entries of 64 KiB */
#define LARGE_PAGE BIT(7)
#define IN_VRAM BIT(11)
#define ADDRESS_BITS (BIT(46) - BIT(12))

int bar0_fd, bar2_fd = -1;
static u64 *global_table;
static u8 *vram;
static struct range {
  u64 address, size;
  u8 *data;
} ram[32];

static void *map(int fd, u64 offset, u64 size) {
  void *data =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
  if (data == MAP_FAILED)
    err(1, "mmap");
  return data;
}

/* Only the pages that are touched take memory, so 16 GiB of VRAM costs little.
 */
static int create(u64 size) {
  int fd = memfd_create("gpu-model", 0);
  if (fd < 0 || ftruncate(fd, (off_t)size))
    err(1, "memfd");
  return fd;
}

void memory_init(void) {
  bar0_fd = create(BAR0_SIZE);
  global_table = map(bar0_fd, GGTT_OFFSET, BAR0_SIZE - GGTT_OFFSET);
  if (card->graphics_version > 1200) {
    bar2_fd = create(card->bar2_bytes);
    vram = map(bar2_fd, 0, card->bar2_bytes);
  }
}

void memory_map(u64 address, u64 size, int fd, u64 offset) {
  for (struct range *r = ram; r < ram + COUNT(ram); r++) {
    if (!r->data) {
      *r = (struct range){address, size, map(fd, offset, size)};
      return;
    }
  }
  errx(1, "too many ranges of guest memory");
}

void memory_unmap(u64 address, u64 size) {
  for (struct range *r = ram; r < ram + COUNT(ram); r++) {
    if (r->data && r->address - address < size) {
      munmap(r->data, r->size);
      *r = (struct range){0};
    }
  }
}

void memory_set_global_entry(u32 address, u64 entry) {
  global_table[address >> 12] = entry;
}

static void *physical(u64 address, bool in_vram) {
  if (in_vram && vram)
    return address < card->bar2_bytes ? vram + address : NULL;
  for (const struct range *r = ram; r < ram + COUNT(ram); r++) {
    if (address - r->address < r->size)
      return r->data + (address - r->address);
  }
  return NULL;
}

static void *in_page(u64 entry, int page_bits, u64 address, bool in_vram) {
  u64 inside = BIT(page_bits) - 1;
  return physical((entry & ADDRESS_BITS & ~inside) | (address & inside),
                  in_vram);
}

static void *walk(u64 entry, u64 address) {
  address &= BIT(48) - 1;
  for (int shift = is_xe2() ? 48 : 39;; shift -= 9) {
    u64 index = address >> shift & 511;
    if (shift == 12 && entry & COMPACT_TABLE && card->vram_bytes) {
      shift = 16;
      index >>= 4;
    }
    const u64 *slot =
        physical((entry & ADDRESS_BITS) + 8 * index, card->vram_bytes);
    if (!slot || !((entry = *slot) & PRESENT))
      return NULL;
    if (shift <= 16 || (shift <= 30 && entry & LARGE_PAGE))
      return in_page(entry, shift, address, entry & IN_VRAM);
  }
}

void *memory_at(u64 root, u64 address) {
  if (root != GGTT)
    return walk(root, address);
  u64 entry = global_table[(u32)address >> 12];
  return entry & PRESENT ? in_page(entry, 12, address, entry & GLOBAL_IN_VRAM)
                         : NULL;
}

static u32 *word_at(u64 root, u64 address) {
  u32 *word = memory_at(root, address & ~3ULL);
  if (!word)
    complain("no page at %s address %#" PRIx64,
             root == GGTT ? "global" : "private", address);
  return word;
}

/* The guest runs meanwhile, and relies on the order of our accesses. */
u32 load(u64 root, u64 address) {
  const u32 *word = word_at(root, address);
  return word ? __atomic_load_n(word, __ATOMIC_ACQUIRE) : 0;
}

void store(u64 root, u64 address, u32 value) {
  u32 *word = word_at(root, address);
  if (word)
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}
