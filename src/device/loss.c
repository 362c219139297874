// Remembers a loss until no work runs.
#include "device/loss.h"

#include "memory/allocation.h"
#include "report/channel.h"

static atomic_bool has_loss;

void loss_note(void)
{
    has_loss = true;
}

void loss_note_launch(const char *kernel)
{
    report_unchecked_launch(kernel);
    loss_note();
}

static void define(Allocation *allocation, void *unused)
{
    (void)unused;
    byte_set_add(&allocation->defined, 0, allocation->size);
    byte_set_settle(&allocation->defined);
}

void loss_forgive(void)
{
    if (has_loss && atomic_exchange(&has_loss, false))
        allocation_visit(define, NULL);
}
