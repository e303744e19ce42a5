// SPDX-License-Identifier: MIT
/* Printing names, which are any bytes that anybody chose. */
#include <string.h>

#include "print.h"

/* Decode the character at @text. Returns its length, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t i, length;

	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code >= 0xf8)
		return 0;

	length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
	*code &= 0x7f >> length;
	for (i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < lowest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Whether a character controls a terminal, ends a line, or reorders the text after it. */
bool is_unsafe(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Escape the first character of @text as the shell's $'...' does. Returns the rest of @text. */
const char *escape_character(const char *text, char escaped[ESCAPED_SIZE])
{
	uint32_t code;
	size_t length = utf8_decode(text, &code);

	if (*text == '\\' || *text == '\n') {
		strcpy(escaped, *text == '\n' ? "\\n" : "\\\\");
		return text + 1;
	}
	if (!length || is_unsafe(code)) {
		/* The rest of an unsafe character is invalid alone, so it follows suit. */
		snprintf(escaped, ESCAPED_SIZE, "\\x%02x", (unsigned char)*text);
		return text + 1;
	}
	memcpy(escaped, text, length);
	escaped[length] = '\0';
	return text + length;
}

void print_safely(FILE *stream, const char *text)
{
	char escaped[ESCAPED_SIZE];

	while (*text) {
		text = escape_character(text, escaped);
		fputs(escaped, stream);
	}
}
