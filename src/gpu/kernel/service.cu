// The engine's own kernels, which it puts into the program's streams: before a launch, to say whose
// turn it is, and before a copy or a fill, to do to the shadows what that does to memory.
#include "gpu/kernel/races.cuh"

enum { HOLE_WORDS = 4 }; // a shorter hole may be a struct's padding

// The fence is for a launch that may start before this one has quite ended.
extern "C" __global__ void announce(Announcement announcement)
{
    shadows()->current = announcement;
    __threadfence();
}

HELPER uint64_t row_start(const Transfer &transfer, const TransferSide &side, uint64_t row)
{
    if (!row || !side.start)
        return side.start;
    return side.start + row / transfer.height * side.slice_pitch +
           row % transfer.height * side.pitch;
}

// Of the word that holds `address`, or NULL.
HELPER uint8_t *written_at(uint64_t address)
{
    uint64_t written = table_entry(shadows()->written, address);
    return written ? in_global<uint8_t>(written + address / WORD) : nullptr;
}

// One word of one row of one side. A word at either end may lie partly outside the row.
struct Spot {
    uint64_t address, row_start, row_end;

    __device__ Spot(const Transfer &transfer, const TransferSide &side, uint64_t row, uint64_t word)
    {
        row_start = ::row_start(transfer, side, row);
        row_end = side.start ? row_start + transfer.width : 0;
        address = (row_start / WORD + word) * WORD;
    }

    __device__ bool is_touched() const
    {
        return address < row_end;
    }

    __device__ bool covers(unsigned words) const
    {
        return address >= row_start && address + words * WORD <= row_end;
    }
};

template <bool WRITES> HELPER void record(const Announcement &announcement, const Spot &spot)
{
    uint64_t cells = announcement.turn ? table_entry(shadows()->cells, spot.address) : 0;
    if (!cells || !spot.covers(1))
        return;
    Visit visit = {(uint64_t)announcement.turn << RECORD_TURN_SHIFT | Fields<false>::WEAK |
                       WHOLE_WORD << RECORD_BYTES_SHIFT | VALUE_UNKNOWN,
                   spot.address, 0, announcement.unordered};
    (WRITES
         ? record_write<false>
         : record_read<false>)(in_global<Cell>(cells + spot.address / WORD * sizeof(Cell)), visit);
}

// Returns whether the word is unwritten.
HELPER bool look_for_hole(const Spot &from)
{
    const uint8_t *written = written_at(from.address);
    if (!written || *written)
        return false;
    if (from.covers(HOLE_WORDS) && !(written[1] | written[2] | written[3]) &&
        load_afresh(&shadows()->first_hole) < ~from.address)
        atomicMax((Word *)&shadows()->first_hole, ~from.address);
    return true;
}

HELPER uint64_t words_in_row(const Transfer &transfer)
{
    return transfer.width / WORD + 2;
}

extern "C" __global__ void follow_transfer(Transfer transfer)
{
    uint64_t row_words = words_in_row(transfer), rows = transfer.height * transfer.depth;
    uint64_t unwritten = 0;
    for (uint64_t at = blockIdx.x * blockDim.x + threadIdx.x; at < row_words * rows;
         at += gridDim.x * blockDim.x) {
        uint64_t row = rows > 1 ? at / row_words : 0, word = at - row * row_words;
        Spot to(transfer, transfer.to, row, word), from(transfer, transfer.from, row, word);
        if (from.is_touched()) {
            record<false>(transfer.announcement, from);
            unwritten += transfer.is_to_host && look_for_hole(from);
        }
        if (!to.is_touched())
            continue;
        record<true>(transfer.announcement, to);
        bool is_in_step =
            to.covers(1) && from.covers(1) && (to.row_start - from.row_start) % WORD == 0;
        const uint8_t *source = is_in_step ? written_at(from.address) : nullptr;
        if (uint8_t *written = written_at(to.address))
            *written = !source || *source;
    }
    if (unwritten)
        atomicAdd((Word *)&shadows()->unwritten_words, unwritten);
}

// One block, after follow_transfer for a copy to the host.
extern "C" __global__ void report_holes(Transfer transfer)
{
    uint64_t words = shadows()->unwritten_words, hole = ~shadows()->first_hole;
    uint64_t rows = transfer.height * transfer.depth, start = transfer.from.start;
    __shared__ Word end;
    if (!threadIdx.x)
        end = 0;
    __syncthreads();
    shadows()->unwritten_words = shadows()->first_hole = 0;
    bool is_all = rows == 1 && words == (start + transfer.width - 1) / WORD - start / WORD + 1;
    if (!is_all && hole == UINT64_MAX)
        return;
    if (is_all)
        hole = start;
    for (uint64_t row = threadIdx.x; row < rows; row += blockDim.x)
        if (hole - row_start(transfer, transfer.from, row) < transfer.width)
            end = row_start(transfer, transfer.from, row) + transfer.width;
    __syncthreads();
    for (uint64_t at = hole + threadIdx.x * WORD; !is_all && at < load_afresh(&end);
         at += blockDim.x * WORD)
        if (const uint8_t *written = written_at(at); !written || *written)
            atomicMin(&end, at);
    __syncthreads();
    if (!threadIdx.x)
        tell(TOPIC_HOLES, 0, transfer.announcement.turn, hole, end - hole,
             max(min(words * WORD, rows * transfer.width), (uint64_t)end - hole),
             transfer.announcement.turn);
}
