#include "linux/folder_watch.h"

#include "base/thread.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

/* An event without a name may stand for others that were lost. */
static bool has_news(const struct igpu_folder_watch *watch) {
  _Alignas(struct inotify_event) char events[4096];
  const ssize_t length = read(watch->events_fd, events, sizeof events);
  for (ssize_t at = 0; at < length;) {
    const struct inotify_event *event = (const void *)(events + at);
    if (!watch->name || !event->len || strcmp(event->name, watch->name) == 0)
      return true;
    at += (ssize_t)(sizeof *event + event->len);
  }
  return false;
}

static void *serve(void *argument) {
  const struct igpu_folder_watch *watch = argument;
  pthread_setname_np(pthread_self(), "intel_gpu_watch");
  struct pollfd fds[] = {{watch->stop_fd, POLLIN, 0},
                         {watch->events_fd, POLLIN, 0}};
  while (poll(fds, IGPU_COUNT(fds), -1) < 0 || !fds[0].revents)
    if (has_news(watch))
      watch->run(watch->context);
  return NULL;
}

static void close_fds(const struct igpu_folder_watch *watch) {
  if (watch->events_fd >= 0)
    close(watch->events_fd);
  if (watch->stop_fd >= 0)
    close(watch->stop_fd);
}

void igpu_folder_watch_renew(struct igpu_folder_watch *watch) {
  if (!watch->has_thread) {
    watch->events_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    watch->stop_fd = eventfd(0, EFD_CLOEXEC);
    watch->has_thread = watch->events_fd >= 0 && watch->stop_fd >= 0 &&
                        igpu_thread_start(&watch->thread, serve, watch) == 0;
  }
  if (watch->has_thread)
    inotify_add_watch(watch->events_fd, watch->folder,
                      IN_ATTRIB | (watch->name ? IN_CREATE | IN_MOVED_TO : 0));
  else
    close_fds(watch);
}

void igpu_folder_watch_release(struct igpu_folder_watch *watch) {
  if (!watch->has_thread)
    return;
  eventfd_write(watch->stop_fd, 1);
  pthread_join(watch->thread, NULL);
  close_fds(watch);
}
