// One thread's access to a range of bytes, in pieces as large as its alignment allows.
#pragma once

#include "cpu/decode/decoder.h"
#include "cpu/memory/access.h"

enum { PIECE_SIZES = 8, CARGO_UNIT = 16 }; // pieces have 1 to 128 bytes

// One address of an instruction.
typedef struct {
    AccessSite *sites[PIECE_SIZES]; // by the logarithm of their size
    int64_t offset;
} Port;

void port_decode(Port *port, Decoder *decoder, Op *op, unsigned nth, PtxSpace space, bool writes);
uint64_t port_address(const Port *port, const Worker *worker, unsigned lane);

// Bytes on their way. The last two arrays count only if it is tainted.
typedef struct {
    uint8_t *values, *undefined;
    Taint *taints; // for each unit
    uint32_t size; // a multiple of the unit
    bool is_tainted;
} Cargo;

// Takes `size` bytes from a lane's part of a parcel.
void cargo_take(Cargo *cargo, uint32_t offset, const Parcel *parcel, unsigned lane, unsigned size);

// Bytes of memory, and where they are in a cargo.
typedef struct {
    uint64_t address;
    uint32_t offset, length;
} Range;

// What a write does in place of storing.
typedef struct {
    PtxModifier operation;
    PtxType type; // PTX_NO_TYPE for a plain store
} Reduction;

typedef struct {
    Place place;
    unsigned lane;
    const Knowledge *issued; // see Access
    Reduction reduction;
} Mover;

// Reports a range that is not wholly in one object of global or shared memory, or is misaligned.
bool range_check(Worker *worker, const Port *port, const Mover *mover, uint64_t address,
                 uint64_t length, unsigned alignment);

// Reads or writes, as the port says. False if the launch has failed.
bool range_move(Worker *worker, const Port *port, const Mover *mover, Range range, Cargo *cargo);

// Ends the launch with a finding at the mover's place. Returns false.
bool mover_stop(Worker *worker, const Mover *mover, FindingKind kind, const char *message,
                const char *help);
