/* SPDX-License-Identifier: MIT */
/* Output for people and for programs, which mkfs and fsck use too. */
#ifndef MORSEL_CLI_PRINT_H
#define MORSEL_CLI_PRINT_H

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

#include <morsel.h>

#define PRINTF(text, args)	__attribute__((format(printf, text, args)))

/* Valid until the end of the enclosing block. */
#define size_text(bytes)	morsel_format_size(bytes, (char [MORSEL_SIZE_TEXT_SIZE]) { 0 })

/* Each program defines its own. */
_Noreturn PRINTF(1, 2) void usage_error(const char *format, ...);

/* reject.c */
_Noreturn void reject_option(char **argv, const struct option *options);

/* streams.c */
bool hold_closed_streams(void);

/* text.c */
#define ESCAPED_SIZE	5

size_t utf8_decode(const char *text, uint32_t *code);
bool is_unsafe(uint32_t code);
const char *escape_character(const char *text, char escaped[ESCAPED_SIZE]);
void print_safely(FILE *stream, const char *text);

/* json.c. @key is NULL for the document itself and for the elements of an array. */
void json_open(const char *key, char bracket);
void json_close(char bracket);
void json_string(const char *key, const char *text);
void json_number(const char *key, uint64_t number);
void json_real(const char *key, double number);
void json_ratio(const char *key, uint64_t part, uint64_t all);
void json_bool(const char *key, bool value);
void json_address(const char *key, uint64_t address);

#endif /* MORSEL_CLI_PRINT_H */
