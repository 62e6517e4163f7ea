/* Prints an owner's name, which can be any bytes but NUL. No two names print
 * alike, and none can drive a terminal or a spreadsheet.
 *
 * A byte that cannot stand as it is becomes \xNN, in capitals. So does the
 * backslash of a text that would be read as such an escape. Other backslashes
 * stay, such as that of systemd's \x2d. */
#ifndef IGPU_CLI_USAGE_NAME_TEXT_H
#define IGPU_CLI_USAGE_NAME_TEXT_H

enum igpu_name_form {
  IGPU_NAME_JSON,
  IGPU_NAME_CSV,
  IGPU_NAME_UTF8, /* for people, as is the next */
  IGPU_NAME_ASCII
};

/* To standard output, with the quotes that the form needs. */
void igpu_name_print(const char *name, enum igpu_name_form form);

#endif
