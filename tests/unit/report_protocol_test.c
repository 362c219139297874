// A message arrives as it was sent, and damaged bytes are refused or read within their bounds.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "report/host_stack.h"
#include "report/protocol.h"

static Bytes encoded_finding(void)
{
    Finding *finding = finding_new(FINDING_RACE);
    finding->message = "a race";
    finding->count = UINT64_C(1) << 40;
    finding->subject = (Subject){"an array", 400, -4, 4};
    Site *site = finding_add_site(finding, "read");
    site->has_thread = true;
    site->thread = (Dim3){1, 2, 3};
    site_add_frame(finding, site, (StackFrame){"inner", "a.cu", 7, 2});
    site_add_frame(finding, site, (StackFrame){"outer"});
    finding_add_host_site(finding, "launched", host_stack_here());
    finding_add_note(finding, "note %d", 1);
    finding_add_note(finding, "%s", "");

    Bytes bytes = {0};
    message_encode(&(Message){.type = MESSAGE_FINDING, .finding = finding}, &bytes);
    finding_free(finding);
    return bytes;
}

static void finding_round_trips(void **state)
{
    (void)state;
    Bytes bytes = encoded_finding();
    Message message;
    assert_true(message_decode(&bytes, &message));
    const Finding *finding = message.finding;
    assert_int_equal(finding->kind, FINDING_RACE);
    assert_string_equal(finding->message, "a race");
    assert_null(finding->help);
    assert_int_equal(finding->count, UINT64_C(1) << 40);
    assert_int_equal(finding->subject.offset, -4);
    assert_int_equal(finding->sites->thread.z, 3);
    assert_int_equal(finding->sites->stack->line, 7);
    assert_string_equal(finding->sites->stack->outer->function, "outer");
    assert_null(finding->sites->stack->outer->file);
    assert_non_null(strstr(finding->sites->next->host->frames[0].module, "report_protocol_test"));
    assert_string_equal(finding->notes->text, "note 1");
    assert_string_equal(finding->notes->next->text, "");
    finding_free(message.finding);
    LIST_FREE(&bytes);
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    Bytes bytes = encoded_finding();
    Message message;
    while (bytes.count-- > 0)
        assert_false(message_decode(&bytes, &message));
    LIST_FREE(&bytes);
}

static void damage_is_refused_or_harmless(void **state)
{
    (void)state;
    Bytes bytes = encoded_finding();
    size_t refused = 0;
    for (size_t at = 0; at < bytes.count; at++) {
        bytes.items[at] ^= 0xff;
        Message message;
        if (message_decode(&bytes, &message)) {
            Bytes again = {0};
            message_encode(&message, &again); // reads every string
            assert_in_range(again.count, 1, bytes.count);
            LIST_FREE(&again);
            finding_free(message.finding);
        } else {
            refused++;
        }
        bytes.items[at] ^= 0xff;
    }
    assert_true(refused > 0);
    LIST_FREE(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finding_round_trips),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
