/* intel-gpu-metrics: finds the command, reads its options and runs it. */
#include "cli/command.h"
#include "cli/ui/characters.h"
#include "cli/ui/sudo.h"
#include "device/guard.h"
#include "igpu_config.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct igpu_command *const commands[] = {
    &igpu_list_command,     &igpu_watch_command, &igpu_record_command,
    &igpu_report_command,   &igpu_usage_command, &igpu_export_command,
    &igpu_doctor_command,   &igpu_pause_command, &igpu_release_command,
    &igpu_selftest_command,
};

int igpu_say(const char *format, ...) {
  char text[PATH_MAX + IGPU_ERROR_SIZE];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  igpu_sudo_offer(text);
  fflush(stdout);
  igpu_text_complain(IGPU_PROGRAM, text);
  return IGPU_EXIT_FAILED;
}

static void stop(int number) {
  const int saved_errno = errno;
  igpu_guard_suspend();
  struct sigaction own;
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &own);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  raise(number);
  sigaction(number, &own, NULL);
  igpu_guard_resume();
  errno = saved_errno;
}

/* A stopped process cannot answer for its guard, so every unbind would wait for
 * it. So Ctrl-Z first closes what is guarded. */
static void drop_guard_at_stop(void) {
  struct sigaction before;
  if (sigaction(SIGTSTP, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
    sigaction(SIGTSTP,
              &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART},
              NULL);
}

static void print_overview(FILE *out) {
  fputs("Usage: " IGPU_PROGRAM " <command> [OPTION]...\n"
        "Reads Intel GPUs as collectd's intel_gpu plugin does, without a "
        "daemon.\n\nCommands:\n",
        out);
  for (size_t i = 0; i < IGPU_COUNT(commands); i++)
    fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
  fputs("\nSee '" IGPU_PROGRAM " <command> --help' and 'man " IGPU_PROGRAM
        "'.\n",
        out);
}

static int print_help(const struct igpu_command *command) {
  static const char *const tails[] = {"", " [-- COMMAND [ARGUMENT]...]",
                                      " -- COMMAND [ARGUMENT]...",
                                      " FILE [FILE]", " [LEDGER]..."};
  printf("Usage: " IGPU_PROGRAM " %s [OPTION]...%s\n%s\nOptions:\n",
         command->name, tails[command->child], command->description);
  igpu_options_print(command->options);
  return IGPU_EXIT_OK;
}

static int check_child(const struct igpu_command *command,
                       const struct igpu_options *options,
                       struct igpu_error *error) {
  if (options->child && command->child == IGPU_NO_CHILD)
    return igpu_fail(error, -EINVAL, "%s runs no command", command->name);
  if (!options->child && command->child == IGPU_MUST_RUN_CHILD)
    return igpu_fail(error, -EINVAL, "%s needs a command to run, after --",
                     command->name);
  if (command->child == IGPU_TAKES_FILES &&
      (options->files.count < 1 || options->files.count > 2))
    return igpu_fail(error, -EINVAL, "%s takes one file, or two to compare",
                     command->name);
  return 0;
}

static void refuse_usage(const struct igpu_command *command,
                         const struct igpu_error *error) {
  igpu_say("%s", error->text);
  fprintf(stderr, "See '" IGPU_PROGRAM " %s --help'.\n", command->name);
}

static int run(const struct igpu_command *command, int count, char **words) {
  struct igpu_options options;
  struct igpu_error error;
  int status = IGPU_EXIT_USAGE;
  const bool takes_files = command->child == IGPU_TAKES_FILES ||
                           command->child == IGPU_TAKES_LEDGERS;
  const int code = igpu_options_parse(&options, command->options, takes_files,
                                      count, words, &error);
  if (code == 0 && options.help)
    status = print_help(command);
  else if (code == 0 && check_child(command, &options, &error) == 0)
    status = command->run(&options);
  else
    refuse_usage(command, &error);
  igpu_options_release(&options);
  return status;
}

static int dispatch(int count, char **words) {
  if (count < 2) {
    print_overview(stderr);
    return IGPU_EXIT_USAGE;
  }
  const bool help = strcmp(words[1], "--help") == 0 ||
                    strcmp(words[1], "-h") == 0 ||
                    strcmp(words[1], "help") == 0;
  if (help && count == 2) {
    print_overview(stdout);
    return IGPU_EXIT_OK;
  }
  if (strcmp(words[1], "--version") == 0) {
    puts(IGPU_PROGRAM " " IGPU_VERSION);
    return IGPU_EXIT_OK;
  }
  const char *name = words[help ? 2 : 1];
  for (size_t i = 0; i < IGPU_COUNT(commands); i++)
    if (strcmp(name, commands[i]->name) == 0)
      return help ? print_help(commands[i])
                  : run(commands[i], count - 1, words + 1);
  igpu_say("'%s' is not a command", name);
  print_overview(stderr);
  return IGPU_EXIT_USAGE;
}

/* Else what is opened next would take a closed one's number, and its output. */
static void block_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
      return;
}

int main(int count, char **words) {
  block_closed_streams();
  drop_guard_at_stop();
  const int status = dispatch(count, words);
  if (fflush(stdout) == 0 && !ferror(stdout))
    return status;
  igpu_say("cannot write to standard output: %s", strerror(errno));
  return status == IGPU_EXIT_OK ? IGPU_EXIT_FAILED : status;
}
