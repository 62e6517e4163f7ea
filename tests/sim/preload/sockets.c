/* Uevent sockets, and the names of unix sockets that lie in the tree.
 *
 * A uevent socket is a packet connection to uevents.py. Each packet starts with
 * the sender's port id, or with OVERFLOW. */
#include "preload.h"

#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/un.h>

#define OVERFLOW (-1)
#define MAX_PARTS 8

HOOK int socket(int domain, int type, int protocol) {
  if (domain != AF_NETLINK || protocol != NETLINK_KOBJECT_UEVENT ||
      sim_root[0] == '\0')
    return REAL(socket)(domain, type, protocol);
  const int64_t verdict = SIM_CALL("uevent.socket", 0);
  if (verdict < 0)
    return (int)libc_result(verdict);
  const int options = type & (SOCK_CLOEXEC | SOCK_NONBLOCK);
  return fd_track(REAL(socket)(AF_UNIX, SOCK_SEQPACKET | options, 0),
                  FD_UEVENT);
}

static int subscribe(int fd, const struct sockaddr_nl *wish) {
  struct sockaddr_un model = {.sun_family = AF_UNIX};
  snprintf(model.sun_path, sizeof model.sun_path, "%s/uevents", sim_root);
  if (REAL(connect)(fd, (struct sockaddr *)&model, sizeof model) != 0)
    return -1;
  return (int)libc_result(SIM_CALL("uevent.bind", wish->nl_groups));
}

static const struct sockaddr *in_tree(const struct sockaddr *address,
                                      socklen_t *size,
                                      struct sockaddr_un *moved) {
  if (address->sa_family != AF_UNIX || *size > sizeof *moved)
    return address;
  *moved = (struct sockaddr_un){0};
  memcpy(moved, address, *size);
  moved->sun_path[sizeof moved->sun_path - 1] = '\0';
  const char *actual = PATH(moved->sun_path);
  if (actual == moved->sun_path || strlen(actual) >= sizeof moved->sun_path)
    return address;
  memcpy(moved->sun_path, actual, strlen(actual) + 1);
  *size = sizeof *moved;
  return (const struct sockaddr *)moved;
}

HOOK int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (fd_kind(fd) == FD_UEVENT)
    return subscribe(fd, (const void *)address.__sockaddr__);
  struct sockaddr_un moved;
  const struct sockaddr *actual = in_tree(address.__sockaddr__, &size, &moved);
  return REAL(bind)(fd, actual, size);
}

HOOK int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  struct sockaddr_un moved;
  const struct sockaddr *actual = in_tree(address.__sockaddr__, &size, &moved);
  return REAL(connect)(fd, actual, size);
}

/* With SO_PASSCRED the credentials are the sender's too. */
static void set_credentials(struct msghdr *message, int32_t sender) {
  struct cmsghdr *control = CMSG_FIRSTHDR(message);
  const struct ucred credentials = {.pid = sender};
  if (control != NULL && control->cmsg_type == SCM_CREDENTIALS &&
      control->cmsg_len >= CMSG_LEN(sizeof credentials))
    memcpy(CMSG_DATA(control), &credentials, sizeof credentials);
}

HOOK ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
  if (fd_kind(fd) != FD_UEVENT)
    return REAL(recvmsg)(fd, message, flags);

  int32_t sender = 0;
  struct iovec parts[1 + MAX_PARTS] = {{&sender, sizeof sender}};
  memcpy(parts + 1, message->msg_iov,
         fitting(message->msg_iovlen, MAX_PARTS) * sizeof *parts);
  struct msghdr packet = {.msg_iov = parts,
                          .msg_iovlen = 1 + message->msg_iovlen,
                          .msg_control = message->msg_control,
                          .msg_controllen = message->msg_controllen};
  const ssize_t size = REAL(recvmsg)(fd, &packet, flags);
  if (size <= 0)
    return size;
  if (sender == OVERFLOW)
    return libc_result(-ENOBUFS);

  const struct sockaddr_nl name = {
      .nl_family = AF_NETLINK, .nl_pid = (uint32_t)sender, .nl_groups = 1};
  if (message->msg_name != NULL) {
    memcpy(message->msg_name, &name,
           message->msg_namelen < sizeof name ? message->msg_namelen
                                              : sizeof name);
    message->msg_namelen = sizeof name;
  }
  message->msg_flags = packet.msg_flags;
  message->msg_controllen = packet.msg_controllen;
  set_credentials(message, sender);
  return size - (ssize_t)sizeof sender;
}

HOOK ssize_t recvfrom(int fd, void *buffer, size_t size, int flags,
                      __SOCKADDR_ARG address, socklen_t *address_size) {
  if (fd_kind(fd) != FD_UEVENT)
    return REAL(recvfrom)(fd, buffer, size, flags, address, address_size);
  struct msghdr message = {.msg_name = address.__sockaddr__,
                           .msg_namelen = address_size ? *address_size : 0,
                           .msg_iov = &(struct iovec){buffer, size},
                           .msg_iovlen = 1};
  const ssize_t result = recvmsg(fd, &message, flags);
  if (result >= 0 && address_size != NULL)
    *address_size = message.msg_namelen;
  return result;
}

HOOK ssize_t recv(int fd, void *buffer, size_t size, int flags) {
  return recvfrom(fd, buffer, size, flags, (struct sockaddr *)NULL, NULL);
}

ssize_t uevent_read(int fd, void *buffer, size_t size) {
  return recv(fd, buffer, size, 0);
}

FORTIFIED(ssize_t, __recv_chk,
          (int fd, void *buffer, size_t size, size_t room, int flags),
          recv(fd, buffer, fitting(size, room), flags))
FORTIFIED(ssize_t, __recvfrom_chk,
          (int fd, void *buffer, size_t size, size_t room, int flags,
           struct sockaddr *address, socklen_t *address_size),
          recvfrom(fd, buffer, fitting(size, room), flags, address,
                   address_size))
