/* The server side of the vfio-user protocol, as far as QEMU's vfio-user-pci
 * uses it. */
#include "gpu.h"

#include <err.h>
#include <errno.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum command {
  VERSION = 1,
  DMA_MAP = 2,
  DMA_UNMAP = 3,
  DEVICE_INFO = 4,
  REGION_INFO = 5,
  IRQ_INFO = 7,
  SET_IRQS = 8,
  REGION_READ = 9,
  REGION_WRITE = 10,
};
enum { IS_REPLY = 1, WANTS_NO_REPLY = 1 << 4, IS_ERROR = 1 << 5 };

struct header {
  u16 id, command;
  u32 size, flags, error;
};

struct access {
  u64 offset;
  u32 region, count;
  u8 data[CONFIG_SIZE];
};

struct region {
  struct vfio_region_info info;
  struct vfio_info_cap_header sparse;
  u32 area_count, reserved;
  struct vfio_region_sparse_mmap_area area;
};

/* A request, which is turned into its reply in place. */
struct message {
  struct header header;
  union {
    struct {
      u16 major, minor;
      char json[128];
    } version;
    struct {
      u32 argsz, flags;
      u64 offset, address, size;
    } map;
    struct {
      u32 argsz, flags;
      u64 address, size;
    } unmap;
    struct {
      u32 argsz, flags, regions, irqs;
    } device;
    struct region region;
    struct vfio_irq_info irq;
    struct {
      u32 argsz, flags, index, start, count;
    } set_irqs;
    struct access access;
  };
  int fd_in, fd_out;
};

union control {
  struct cmsghdr header;
  char space[CMSG_SPACE(sizeof(int))];
};

static int msi_fd = -1;

void vfio_send_msi(void) {
  if (msi_fd >= 0)
    eventfd_write(msi_fd, 1);
}

int vfio_accept(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path)
    errx(1, "%s: too long for a socket", path);
  stpcpy(address.sun_path, path);
  int listener = socket(AF_UNIX, SOCK_STREAM, 0), connection;
  if (listener < 0 ||
      bind(listener, (struct sockaddr *)&address, sizeof address) ||
      listen(listener, 1) || (connection = accept(listener, NULL, NULL)) < 0)
    err(1, "%s", path);
  close(listener);
  return connection;
}

static bool receive(int connection, struct message *m) {
  union control control;
  struct iovec part = {&m->header, sizeof m->header};
  struct msghdr envelope = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
  if (recvmsg(connection, &envelope, MSG_WAITALL) != sizeof m->header)
    return false;
  m->fd_in = m->fd_out = -1;
  if (CMSG_FIRSTHDR(&envelope))
    memcpy(&m->fd_in, CMSG_DATA(&control.header), sizeof(int));
  size_t rest = m->header.size - sizeof m->header;
  if (rest > sizeof m->access)
    errx(1, "a message of %u bytes", m->header.size);
  return !rest ||
         recv(connection, &m->access, rest, MSG_WAITALL) == (ssize_t)rest;
}

/* SIZE is that of the payload, or an error number with a minus sign. */
static bool reply(int connection, struct message *m, ssize_t size) {
  m->header.flags = size < 0 ? IS_REPLY | IS_ERROR : IS_REPLY;
  m->header.error = size < 0 ? (u32)-size : 0;
  m->header.size = (u32)(sizeof m->header + (size < 0 ? 0 : (size_t)size));
  struct iovec part = {m, m->header.size};
  struct msghdr envelope = {.msg_iov = &part, .msg_iovlen = 1};
  union control control = {
      .header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  if (m->fd_out >= 0) {
    memcpy(CMSG_DATA(&control.header), &m->fd_out, sizeof(int));
    envelope.msg_control = &control;
    envelope.msg_controllen = sizeof control;
  }
  return sendmsg(connection, &envelope, MSG_NOSIGNAL) == m->header.size;
}

static ssize_t describe_region(struct message *m) {
  const u32 read_write =
      VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
  struct region *r = &m->region;
  u32 room = r->info.argsz;
  r->info = (struct vfio_region_info){.argsz = sizeof r->info,
                                      .index = r->info.index};
  switch (r->info.index) {
  case VFIO_PCI_BAR0_REGION_INDEX:
    r->info.size = BAR0_SIZE;
    r->info.flags = read_write | VFIO_REGION_INFO_FLAG_MMAP;
    r->info.argsz = sizeof *r;
    m->fd_out = bar0_fd;
    if (room < sizeof *r)
      break; /* The client asks again, with room for argsz. */
    r->info.flags |= VFIO_REGION_INFO_FLAG_CAPS;
    r->info.cap_offset = sizeof r->info;
    r->sparse =
        (struct vfio_info_cap_header){VFIO_REGION_INFO_CAP_SPARSE_MMAP, 1, 0};
    r->area_count = 1;
    r->area = (struct vfio_region_sparse_mmap_area){GGTT_OFFSET,
                                                    BAR0_SIZE - GGTT_OFFSET};
    return sizeof *r;
  case VFIO_PCI_BAR2_REGION_INDEX:
    r->info.size = card->bar2_bytes;
    r->info.flags =
        read_write | (bar2_fd >= 0 ? VFIO_REGION_INFO_FLAG_MMAP : 0);
    m->fd_out = bar2_fd;
    break;
  case VFIO_PCI_CONFIG_REGION_INDEX:
    r->info.size = CONFIG_SIZE;
    r->info.flags = read_write;
    break;
  }
  return sizeof r->info;
}

/* Registers are 32 bits wide. A wider access is several; a narrower write is
 * dropped. */
static void access_registers(struct access *a, bool write) {
  if (write) {
    for (u32 done = 0, value; done + 4 <= a->count; done += 4) {
      memcpy(&value, a->data + done, 4);
      mmio_write((u32)a->offset + done, value);
    }
    return;
  }
  for (u32 done = 0; done < a->count; done += 4) {
    u32 value = mmio_read(((u32)a->offset + done) & ~3U) >> a->offset % 4 * 8;
    memcpy(a->data + done, &value, 4);
  }
}

/* Where BAR 2 is not memory, it is a window through the global page table. */
static void access_aperture(struct access *a, bool write) {
  for (u32 i = 0; i < a->count; i++) {
    u8 *byte = memory_at(GGTT, a->offset + i);
    if (!write)
      a->data[i] = byte ? *byte : 0;
    else if (byte)
      *byte = a->data[i];
  }
}

static ssize_t access_region(struct access *a, bool write) {
  if (a->count > sizeof a->data)
    return -EINVAL;
  if (a->region == VFIO_PCI_CONFIG_REGION_INDEX &&
      a->offset + a->count <= CONFIG_SIZE)
    pci_access((u32)a->offset, a->data, a->count, write);
  else if (a->region == VFIO_PCI_BAR0_REGION_INDEX &&
           a->offset + a->count <= GGTT_OFFSET)
    access_registers(a, write);
  else if (a->region == VFIO_PCI_BAR2_REGION_INDEX)
    access_aperture(a, write);
  else
    return -EINVAL;
  return (ssize_t)(offsetof(struct access, data) + (write ? 0 : a->count));
}

static ssize_t handle(struct message *m) {
  switch (m->header.command) {
  case VERSION:
    strcpy(
        m->version.json,
        "{\"capabilities\":{\"max_msg_fds\":1,\"max_data_xfer_size\":4096}}");
    return (ssize_t)(2 * sizeof(u16) + strlen(m->version.json) + 1);
  case DMA_MAP:
    if (m->fd_in >= 0)
      memory_map(m->map.address, m->map.size, m->fd_in, m->map.offset);
    return 0;
  case DMA_UNMAP:
    memory_unmap(m->unmap.address, m->unmap.size);
    return sizeof m->unmap;
  case DEVICE_INFO:
    m->device.flags = VFIO_DEVICE_FLAGS_PCI;
    m->device.regions = VFIO_PCI_NUM_REGIONS;
    m->device.irqs = VFIO_PCI_NUM_IRQS;
    return sizeof m->device;
  case REGION_INFO:
    return describe_region(m);
  case IRQ_INFO:
    m->irq.flags = VFIO_IRQ_INFO_EVENTFD;
    m->irq.count = m->irq.index != VFIO_PCI_MSIX_IRQ_INDEX;
    return sizeof m->irq;
  case SET_IRQS:
    if (m->set_irqs.index == VFIO_PCI_MSI_IRQ_INDEX) {
      if (msi_fd >= 0)
        close(msi_fd);
      msi_fd = m->fd_in;
      m->fd_in = -1;
    }
    return 0;
  case REGION_READ:
  case REGION_WRITE:
    return access_region(&m->access, m->header.command == REGION_WRITE);
  default:
    return -ENOTSUP;
  }
}

/* Answers one message. Returns false once QEMU has gone. */
bool vfio_serve(int connection) {
  static struct message m;
  if (!receive(connection, &m))
    return false;
  ssize_t size = handle(&m);
  if (m.fd_in >= 0)
    close(m.fd_in);
  return m.header.flags & WANTS_NO_REPLY || reply(connection, &m, size);
}
