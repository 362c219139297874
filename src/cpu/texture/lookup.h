// A decoded texture or surface instruction, and what the files of this folder share.
#pragma once

#include "cpu/memory/parcel.h"
#include "memory/texture.h"

typedef struct {
    unsigned dimensions; // of the coordinates, of which a cube has 3
    bool is_layered, is_cube;
} Geometry;

enum { TEXEL_SIZES = 5 }; // 1 to 16 bytes

typedef struct Lookup Lookup;

// Serves the active lanes, which all name `texture`. False if the launch has failed.
typedef bool Server(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture);

struct Lookup {
    Server *serve;
    bool needs_surface;
    Geometry geometry;
    bool has_whole_coordinates;
    const Operand *handle, *coordinates;
    const Operand *layer, *level, *slopes[2], *offsets, *is_resident; // each may be NULL
    Elements data;
    PtxModifier choice; // what is gathered or queried, or how a surface is reduced
    const AccessSite *sites[TEXEL_SIZES]; // by the logarithm of their size
};

Server serve_fetch, serve_gather, serve_surface, serve_query;

// The op's extra is its lookup.
Handler look_up;

// A request without lanes or addresses.
void lookup_request(Request *request, const Worker *worker, const Op *op, unsigned size);

// Ends the launch. Returns the finding to be worded and submitted, or NULL if it had failed before.
Finding *lookup_fail(Worker *worker, const Op *op, unsigned lane, FindingKind kind,
                     LaunchOutcome outcome);
