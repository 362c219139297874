// Reading images: the choice of an entry, compression, wrappers, cubins and damage.
#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include "image/image.h"
#include "support/ptx_text.h"

enum { PTX = 1, CUBIN = 2, LZ4 = 0x2000, ZSTD = 0x8000, ONLY_THIS = 0x100000, FAMILY = 0x200000 };

typedef struct {
    char bytes[2048];
    size_t size;
} Fatbin;

static void put(Fatbin *fatbin, size_t offset, uint64_t value, size_t size)
{
    memcpy(fatbin->bytes + offset, &value, size);
}

static void add(Fatbin *fatbin, int kind, int architecture, int flags, const void *data,
                size_t size)
{
    size_t entry = GREATER(fatbin->size, 16), packed = size;
    char *payload = fatbin->bytes + entry + 64;
    if (flags == ZSTD)
        packed = ZSTD_compress(payload, 512, data, size, 1);
    else if (flags == LZ4)
        packed = (size_t)LZ4_compress_default(data, payload, (int)size, 512);
    else
        memcpy(payload, data, size);
    fatbin->size = entry + 64 + packed;
    const uint64_t fields[][3] = {
        {0, kind, 2},          {4, 64, 4},     {8, packed, 8}, {16, packed, 4},
        {28, architecture, 4}, {40, flags, 8}, {56, size, 8}};
    for (size_t at = 0; at < COUNT_OF(fields); at++)
        put(fatbin, entry + fields[at][0], fields[at][1], fields[at][2]);
    put(fatbin, 0, 0x00100001ba55ed50, 8);
    put(fatbin, 8, fatbin->size - 16, 8);
}

static Fatbin three_versions(void)
{
    Fatbin fatbin = {0};
    add(&fatbin, PTX, 80, LZ4, "middle", 7);
    add(&fatbin, PTX, 120, ZSTD, "new", 4);
    add(&fatbin, PTX, 75, 0, "old", 4);
    return fatbin;
}

static void expect_text(Image image, const char *text)
{
    assert_int_equal(image.unit_count, 1);
    assert_int_equal(image.units->size, strlen(text));
    assert_memory_equal(image.units->text, text, strlen(text));
    image_release(&image);
}

static void expect_failure(Image image, ImageStatus status, const char *part)
{
    assert_int_equal(image.status, status);
    assert_non_null(strstr(image.message, part));
    image_release(&image);
}

static void the_best_text_is_chosen(void **state)
{
    (void)state;
    Fatbin fatbin = three_versions();
    expect_text(image_read(fatbin.bytes, IMAGE_UNKNOWN_SIZE, 90), "middle");
    expect_text(image_read(fatbin.bytes, fatbin.size, 120), "new");
    expect_text(image_read(fatbin.bytes, fatbin.size, 50), "old");
    expect_text(image_read(HEADER, IMAGE_UNKNOWN_SIZE, 90), HEADER);
}

static void specialized_text_is_chosen_where_it_runs(void **state)
{
    (void)state;
    Fatbin fatbin = {0};
    add(&fatbin, PTX, 90, 0, "90", 3);
    add(&fatbin, PTX, 90, ONLY_THIS, "90a", 4);
    add(&fatbin, PTX, 100, ONLY_THIS, "100a", 5);
    add(&fatbin, PTX, 100, FAMILY, "100f", 5);
    expect_text(image_read(fatbin.bytes, fatbin.size, 80), "90");
    expect_text(image_read(fatbin.bytes, fatbin.size, 90), "90a");
    expect_text(image_read(fatbin.bytes, fatbin.size, 100), "100a");
    expect_text(image_read(fatbin.bytes, fatbin.size, 103), "100f");
    expect_text(image_read(fatbin.bytes, fatbin.size, 120), "90");
}

static void a_wrapper_gives_every_linked_unit(void **state)
{
    (void)state;
    Fatbin fatbin = three_versions();
    const void *units[] = {fatbin.bytes, fatbin.bytes, NULL};
    const uintptr_t wrapper[] = {0x2466243b1, (uintptr_t)fatbin.bytes, (uintptr_t)units};
    Image image = image_read(wrapper, IMAGE_UNKNOWN_SIZE, 90);
    assert_int_equal(image.unit_count, 2);
    assert_int_equal(image.size, fatbin.size);
    image_release(&image);
}

static void damage_is_reported_with_its_place(void **state)
{
    (void)state;
    Fatbin fatbin = three_versions();
    for (size_t size = 0; size < fatbin.size; size++)
        expect_failure(image_read(fatbin.bytes, size, 90), IMAGE_DAMAGED, "the ");
    put(&fatbin, 16 + 56, 6, 8);
    expect_failure(image_read(fatbin.bytes, fatbin.size, 90), IMAGE_DAMAGED, "16 does not decomp");
    put(&fatbin, 16 + 56, UINT64_MAX, 8);
    expect_failure(image_read(fatbin.bytes, fatbin.size, 90), IMAGE_TOO_LARGE, "than 1 GiB");
    put(&fatbin, 16 + 8, UINT64_MAX, 8);
    expect_failure(image_read(fatbin.bytes, fatbin.size, 90), IMAGE_DAMAGED, "16 does not fit");
}

static void a_cubin_may_hold_its_ptx(void **state)
{
    (void)state;
    typedef struct {
        Elf64_Ehdr header;
        char names[24], text[8];
        Elf64_Shdr sections[3];
    } File;
    File file = {
        .header = {.e_ident = ELFMAG "\2",
                   .e_machine = EM_CUDA,
                   .e_flags = 86,
                   .e_shoff = offsetof(File, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .names = "\0.nv_debug_ptx_txt.7",
        .text = "a\0b",
        .sections = {
            [1] = {.sh_type = SHT_STRTAB, .sh_offset = offsetof(File, names), .sh_size = 24},
            {1, SHT_PROGBITS, .sh_offset = offsetof(File, text), .sh_size = 4}}};
    expect_text(image_read(&file, IMAGE_UNKNOWN_SIZE, 90), "a\nb\n");
    expect_failure(image_read(&file, sizeof file - 1, 90), IMAGE_DAMAGED, "section table");
    file.sections[2].sh_name = 0;
    Fatbin fatbin = {0};
    add(&fatbin, CUBIN, 86, ZSTD, &file, sizeof file);
    add(&fatbin, CUBIN, 100, 0, &file, sizeof file);
    expect_failure(image_read(fatbin.bytes, fatbin.size, 90), IMAGE_WITHOUT_PTX, "sm_86, sm_100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_text_is_chosen),
        cmocka_unit_test(specialized_text_is_chosen_where_it_runs),
        cmocka_unit_test(a_wrapper_gives_every_linked_unit),
        cmocka_unit_test(damage_is_reported_with_its_place),
        cmocka_unit_test(a_cubin_may_hold_its_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
