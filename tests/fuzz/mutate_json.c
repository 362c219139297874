// Mutates JSON by values, so that the results are JSON too.
#include <jansson.h>
#include <string.h>

#include "fuzz.h"

// A member of an object, or an item of a list.
typedef struct {
    json_t *parent, *value;
    const char *key;
    size_t index;
} Member;

typedef struct {
    uint64_t random, seen;
    Member chosen;
} Choice;

static void consider(Choice *choice, Member member)
{
    choice->seen++;
    if (member.parent && scramble(choice->random + choice->seen) % (choice->seen - 1) == 0)
        choice->chosen = member;
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach(member.value, key, value)
        consider(choice, (Member){member.value, value, key});
    json_array_foreach(member.value, index, value)
        consider(choice, (Member){member.value, value, NULL, index});
}

static Member any_member(json_t *root, uint64_t random)
{
    Choice choice = {random};
    consider(&choice, (Member){.value = root});
    return choice.chosen;
}

// NULL removes the value.
static json_t *changed(json_t *root, const json_t *value, uint64_t random)
{
    static const json_int_t numbers[] = {0,         1,          -1,        33,       1025,
                                         INT32_MAX, UINT32_MAX, INT64_MAX, INT64_MIN};
    if (random % 8 == 0)
        return NULL;
    if (random % 8 > 1 && json_is_integer(value))
        return json_integer(numbers[random / 8 % COUNT_OF(numbers)]);
    if (random % 8 > 1 && json_is_string(value)) {
        char text[512];
        size_t length = LESSER(json_string_length(value), sizeof text);
        memcpy(text, json_string_value(value), length);
        return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, length, sizeof text));
    }
    return json_deep_copy(random % 2 ? any_member(root, random).value : value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    json_t *root = seed % 16 ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    Member member = any_member(root, scramble(seed));
    if (!member.parent) {
        json_decref(root);
        return LLVMFuzzerMutate(data, size, most);
    }
    json_t *value = changed(root, member.value, scramble(~seed));
    if (member.key && value)
        json_object_set_new(member.parent, member.key, value);
    else if (member.key)
        json_object_del(member.parent, member.key);
    else if (!value)
        json_array_remove(member.parent, member.index);
    else
        json_array_insert_new(member.parent, member.index, value);
    size = json_dumpb(root, (char *)data, most, JSON_COMPACT);
    json_decref(root);
    return LESSER(size, most);
}
