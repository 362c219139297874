// Keeps users' text harmless: valid UTF-8 for JSON, and no control characters for people.
#pragma once

#include <jansson.h>
#include <stdio.h>

// Bytes that are not UTF-8 become U+FFFD. JSON's null for NULL.
json_t *json_text(const char *bytes);

// Control characters, those that reorder text, and bytes that are not UTF-8 become escapes such as
// \x1b. A tab becomes spaces.
void put_visible(FILE *out, const char *text, size_t length);

// The same, with the characters that mean something in HTML escaped.
void put_html(FILE *out, const char *text);
